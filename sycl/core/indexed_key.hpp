// The one record of a selection: a radix key and its index in the row. Such items order as the stable sort does, and no
// two of a row are equal. So an item also serves as a cutoff, even inside a run of equal keys.
#pragma once

#include "core/types.hpp"

namespace dpsort {

template <class RadixKey>
inline constexpr RadixKey kWorstKey = ~RadixKey(0);
inline constexpr u32 kLastIndex = ~0u;

template <class RadixKey, class Index = u32>
struct alignas(8) IndexedKey {
  Index index;
  RadixKey key;

  static IndexedKey last() { return {~Index(0), kWorstKey<RadixKey>}; }

  bool precedes(const IndexedKey& other) const {
    if constexpr (sizeof(IndexedKey) == sizeof(u64)) {
      return (u64(key) << 32 | index) < (u64(other.key) << 32 | other.index);
    } else {
      return key < other.key || (key == other.key && index < other.index);
    }
  }
};

}  // namespace dpsort
