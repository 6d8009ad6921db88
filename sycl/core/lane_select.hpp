// One lane selects from a row of a few keys in its own registers, by taking the best that is left, again and again.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <class RadixKey, u32 Items>
struct LaneRow {
  static_assert(Items <= kBitsIn<u32>, "one word has a bit for each item");

  u32 left;  // A bit for each item that is in the row and not yet taken.
  RadixKey keys[Items];

  explicit LaneRow(u32 length) : left((u64(1) << length) - 1) {}

  // Gives its index, the lowest among equals. At least one item must be left.
  DPSORT_INLINE u32 take_best() {
    RadixKey best = ~RadixKey(0);
    u32 index = 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 step = 1; step <= Items; ++step) {
      const u32 item = Items - step;
      const bool leads = ((left >> item & 1) != 0) & (keys[item] <= best);
      best = leads ? keys[item] : best;
      index = leads ? item : index;
    }
    left ^= 1u << index;
    return index;
  }
};

}  // namespace dpsort
