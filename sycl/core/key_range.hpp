// The least and the greatest of some radix keys, in a thread, a sub-group or a work-group.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <class RadixKey>
struct KeyRange {
  RadixKey low = ~RadixKey(0);
  RadixKey high = 0;

  void include(RadixKey key) {
    low = min(low, key);
    high = max(high, key);
  }
};

template <class T>
u32 bit_width(T value) {
  return kBitsIn<T> - leading_zeros(value);
}

inline u64 subgroup_min(u64 value) {
  const u32 high = subgroup_min(u32(value >> 32));
  return u64(high) << 32 | subgroup_min(u32(value >> 32) == high ? u32(value) : ~0u);
}
inline u64 subgroup_max(u64 value) { return ~subgroup_min(~value); }

// Lives in local memory.
template <class RadixKey, u32 Threads>
class GroupRange {
  static_assert(kIsWholeSubgroups<Threads>);

 public:
  // The range that covers every thread's own. Holds a barrier, and another must come before its next use.
  DPSORT_INLINE KeyRange<RadixKey> join(KeyRange<RadixKey> own) {
    const RadixKey low = subgroup_min(own.low), high = subgroup_max(own.high);
    if (lane_id() == 0) {
      lows_[subgroup_id()] = low;
      highs_[subgroup_id()] = high;
    }
    barrier();
    const u32 subgroup = lane_id() % kSubgroups;
    return {subgroup_min(lows_[subgroup]), subgroup_max(highs_[subgroup])};
  }

 private:
  static constexpr u32 kSubgroups = Threads / kLanes;

  RadixKey lows_[kSubgroups];
  RadixKey highs_[kSubgroups];
};

}  // namespace dpsort
