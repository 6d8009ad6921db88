// Group operations for a block that may be a CPU's lone work-item, which needs no atomics and has no sub-group.
#pragma once

#include "core/indexed_key.hpp"
#include "core/key_range.hpp"

namespace dpsort {

template <u32 Threads>
struct Block {
  static constexpr u32 kWidth = min(Threads, kLanes), kSubgroups = Threads / kWidth;

  static u32 lane() { return Threads == 1 ? 0 : lane_id(); }

  static u32 votes(bool vote) {
    if constexpr (Threads > 1) return ballot(vote);
    return vote;
  }

  // To local memory. Returns what it found.
  static u32 add(u32& counter, u32 amount) {
    if constexpr (Threads > 1) return local_add(&counter, amount);
    return (counter += amount) - amount;
  }

  // The same for a whole sub-group, with one atomic.
  static DPSORT_INLINE void add_all(u32& counter, u32 amount) {
    if constexpr (Threads > 1) amount = subgroup_sum(amount);
    if (lane() == 0 && amount) add(counter, amount);
  }

  // Of a sub-group's items.
  template <class Key, class Index>
  static DPSORT_INLINE IndexedKey<Key, Index> earliest(IndexedKey<Key, Index> own) {
    if constexpr (Threads == 1) return own;
    const Key key = subgroup_min(own.key);
    return {subgroup_min(own.key == key ? own.index : ~Index(0)), key};
  }
};

}  // namespace dpsort
