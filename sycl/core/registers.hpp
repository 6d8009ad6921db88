// An array stays in registers only while all its subscripts are known at compile time.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// Gives item_at(wanted), for a number under `Count`, by going through them all.
template <u32 Count, class ItemAt>
DPSORT_INLINE auto pick_register(u32 wanted, ItemAt item_at) {
  auto picked = item_at(0);
  DPSORT_ALWAYS_UNROLL
  for (u32 item = 1; item < Count; ++item) picked = item == wanted ? item_at(item) : picked;
  return picked;
}

}  // namespace dpsort
