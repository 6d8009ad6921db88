// What `unique` gives for each set of equal keys, however the sets are found.
#pragma once

#include "core/grid.hpp"
#include "core/items.hpp"
#include "core/rows.hpp"

namespace dpsort {

struct UniqueResults {
  u64 size;  // Of all but the inverse. Later sets are left out.
  bool pads;
  Rows values;
  IndexRows firsts;
  IndexRows inverse;
  IndexRows counts;
  IndexRows total;  // It may lie in host memory that the host polls, so it is written once, and never read.

  // Writes the number of sets, and the padding after them. All threads of a launch call it, as early as they can.
  template <u32 Threads>
  DPSORT_INLINE void write_total_and_padding(u64 sets, u32 key_size) const {
    constexpr u32 kRun = Threads == 1 ? 1024 : 1;  // A CPU's work-item keeps to whole cache lines.
    if (group_id() == 0 && thread_id() == 0) total.row(0).store(0, sets);
    if (!pads || sets >= size) return;
    for_each_item<Threads>(divide_up<u64>(size - sets, kRun), [&](u64 run) {
      const u64 end = min(sets + (run + 1) * kRun, size);
      for (u64 set = sets + run * kRun; set < end; ++set) {
        store_item(values.address(0), set, key_size, {});
        if (firsts.present()) firsts.row(0).store(set, -1);
        if (counts.present()) counts.row(0).store(set, 0);
      }
    });
  }
};

}  // namespace dpsort
