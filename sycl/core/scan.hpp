// Prefix sums across a work-group.
#pragma once

#include "core/group.hpp"

namespace dpsort {

inline u32 sum_of_lanes(u32 value) { return subgroup_sum(value); }
inline u64 sum_of_lanes(u64 value) { return shuffle(subgroup_inclusive_sum(value), kLanes - 1); }

// Lives in local memory. Two uses of one GroupScan need a barrier between them.
template <class T, u32 Threads>
struct GroupScan {
  static_assert(kIsWholeSubgroups<Threads>);

  static constexpr u32 kSubgroups = Threads / kLanes;

  T subgroup_totals[kSubgroups];

  // Sums over the first `Threads` threads. The whole group calls it, since it holds a barrier.
  T exclusive_sum(T value) {
    const bool takes_part = subgroup_id() < kSubgroups;
    T inclusive = 0;
    if (takes_part) {
      inclusive = subgroup_inclusive_sum(value);
      if (lane_id() == kLanes - 1) subgroup_totals[subgroup_id()] = inclusive;
    }
    barrier();
    if (takes_part) inclusive += sum_of_first(subgroup_id());
    return inclusive - value;
  }

  // The sum of all the values given to exclusive_sum.
  T total() const { return sum_of_first(kSubgroups); }

 private:
  T sum_of_first(u32 subgroups) const { return sum_of_lanes(lane_id() < subgroups ? subgroup_totals[lane_id()] : 0); }
};

}  // namespace dpsort
