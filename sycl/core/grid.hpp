// For kernels whose threads work alone, each on one item of some rows at a time.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// Calls visit(item) for each of `count`. All threads of the launch stride over them together.
template <u32 Threads, class Visit>
DPSORT_INLINE void for_each_item(u64 count, Visit visit) {
  const u64 stride = u64(group_count()) * Threads;
  for (u64 item = u64(group_id()) * Threads + thread_id(); item < count; item += stride) visit(item);
}

}  // namespace dpsort
