// What `unique` gives for each set of equal keys, however the sets are found.
#pragma once

#include "core/items.hpp"
#include "core/places.hpp"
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
    if (group_id() == 0 && thread_id() == 0) total.row(0).store(0, sets);
    if (!pads || sets >= size) return;
    for_each_place<Threads>(1, size - sets, [&](u64, u64 padding) {
      if (values.present()) store_item(values.address(0), sets + padding, key_size, {});
      if (firsts.present()) firsts.row(0).store(sets + padding, -1);
      if (counts.present()) counts.row(0).store(sets + padding, 0);
    });
  }
};

}  // namespace dpsort
