// For kernels whose threads work alone, each on one place of one row at a time.
#pragma once

#include "core/grid.hpp"

namespace dpsort {

// Calls visit(row, place) for each place of each row. All threads of the launch stride over them together.
template <u32 Threads, class Visit>
DPSORT_INLINE void for_each_place(u64 rows, u64 length, Visit visit) {
  constexpr u32 kRun = Threads == 1 ? 1024 : 1;  // A CPU's work-item keeps to whole cache lines.
  for_each_item<Threads>(divide_up<u64>(rows * length, kRun), [&](u64 run) {
    u64 row = rows == 1 ? 0 : run * kRun / length, place = run * kRun - row * length;
    for (u32 left = min<u64>(rows * length - run * kRun, kRun); left > 0; --left) {
      visit(row, place);
      if (++place == length) place = 0, ++row;
    }
  });
}

}  // namespace dpsort
