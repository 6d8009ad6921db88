// Small sets, as a bit for each member.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// From the highest down.
template <class Visit>
DPSORT_INLINE void for_each_set_bit(u32 bits, Visit visit) {
  DPSORT_NO_UNROLL
  while (bits != 0) {
    const u32 bit = kBitsIn<u32> - 1 - leading_zeros(bits);
    visit(bit);
    bits ^= 1u << bit;
  }
}

}  // namespace dpsort
