// A work-group shrinks a bracket, 11 bits a round. All threads count the bracket's items into bins, each thread sums a
// few neighbouring bins, and the one sub-group whose bins hold the wanted item scans them to name it.
#pragma once

#include "core/debug.hpp"
#include "core/scan.hpp"
#include "core/subgroup_select.hpp"
#include "select/bracket.hpp"

namespace dpsort {

inline constexpr u32 kSearchBinBits = 11;
inline constexpr u32 kSearchBins = 1 << kSearchBinBits;

// Lives in local memory. The whole group calls each function.
template <class RadixKey, class Index, u32 Threads>
class GroupSearch {
  static_assert(kIsWholeSubgroups<Threads>, "a lane reads each sub-group's total");
  static_assert(kSearchBins % Threads == 0, "the threads share the bins evenly");

 public:
  using Range = Bracket<RadixKey, Index, kSearchBinBits>;

  // Once before the first round, with a barrier to follow. Rounds leave the bins empty.
  void clear() {
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) bins_[own * Threads + thread_id()] = 0;
  }

  DPSORT_INLINE KeyRange<RadixKey> join(KeyRange<RadixKey> own) { return range_.join(own); }

  // If the bracket holds fewer items than the goal asks for, it comes back whole, with their number in `through`.
  template <class Source>
  DPSORT_INLINE Range shrink(const Source& source, Range bracket, const Goal<Index>& goal) {
    while (!bracket.meets(goal)) {
      count(source, bracket);
      barrier();
      step(bracket, goal, [&](u32 bin) { return take(bin); });
    }
    return bracket;
  }

  template <class Source>
  DPSORT_INLINE void count(const Source& source, const Range& bracket) {
    bracket.bin_items(source, [bins = bins_](bool is_inside, u32 bin) {
      DPSORT_ASSERT(!is_inside || bin < kSearchBins);
      local_count_if(is_inside, bins, bin, kSearchBins);
    });
  }

  // Once the search is over, these serve to order the winners.
  u32* bins() { return bins_; }
  GroupScan<u32, Threads>& scan() { return scan_; }

  // Turns the counts into starts, and says whether none is over `crowd`.
  DPSORT_INLINE bool open_bins(u32 crowd) {
    u32 counts[kBinsPerThread], total = 0, most = 0;
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) {
      total += counts[own] = bins_[first_bin() + own];
      most = greater(most, counts[own]);
    }
    u32 start = scan_.exclusive_sum(total);
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) {
      bins_[first_bin() + own] = start;
      start += counts[own];
    }
    return !barrier_and_any(most > crowd);
  }

  u32 take(u32 bin) {
    const u32 count = bins_[bin];
    bins_[bin] = 0;
    return count;
  }

  // Shrinks the bracket to the bin that holds the goal's item.
  template <class CountOf>
  DPSORT_INLINE void step(Range& bracket, const Goal<Index>& goal, CountOf count_of) {
    Index counts[kBinsPerThread], own_total = 0;
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) own_total += counts[own] = count_of(first_bin() + own);
    const Index subgroup_total = sum_of_lanes(own_total);
    if (lane_id() == 0) subgroup_totals_[subgroup_id()] = subgroup_total;
    barrier();

    // Only the sub-group that holds the item needs a scan.
    const Index earlier = sum_of_lanes(lane_id() < subgroup_id() ? subgroup_totals_[lane_id()] : 0);
    const Index wanted = goal.fewest - bracket.before;
    if (earlier < wanted && wanted <= earlier + subgroup_total) {
      Index before = earlier + subgroup_inclusive_sum(own_total) - own_total;
      DPSORT_UNROLL
      for (u32 own = 0; own < kBinsPerThread; ++own) {
        if (before < wanted && wanted <= before + counts[own])
          crossing_ = {first_bin() + own, before, before + counts[own]};
        before += counts[own];
      }
    } else if (thread_id() == Threads - 1 && earlier < wanted) {
      crossing_ = {kNoBin, 0, earlier + subgroup_total};
    }
    barrier();
    if (crossing_.bin == kNoBin) {
      bracket.through = crossing_.through;
    } else {
      DPSORT_ASSERT(crossing_.before < wanted && wanted <= crossing_.through);
      bracket.shrink_to(crossing_);
    }
  }

 private:
  static constexpr u32 kSubgroups = Threads / kLanes;
  static constexpr u32 kBinsPerThread = kSearchBins / Threads;
  static constexpr u32 kNoBin = ~0u;

  static u32 first_bin() { return thread_id() * kBinsPerThread; }

  alignas(16) u32 bins_[kSearchBins + 1];
  Index subgroup_totals_[kSubgroups];
  Crossing<Index> crossing_;
  GroupScan<u32, Threads> scan_;
  GroupRange<RadixKey, Threads> range_;
};

}  // namespace dpsort
