// Bins of counts or of weights, and the search for the bin in which their running sum reaches an amount.
//
// The search has two steps: among the sums of 32 bins each, and then among one such group's bins. So in a cluster it
// reads only 64 words of each block, as in SGLang's top-k. Those also tell a block how many winners the earlier blocks
// have, so it knows where to write its own with no atomic.
#pragma once

#include "core/block.hpp"
#include "core/cluster.hpp"
#include "core/scan.hpp"

namespace dpsort {

inline constexpr u32 kHistogramBins = kLanes * kLanes;
// A histogram's words are its bins, the groups' sums, and one for any other sum over the same blocks.
inline constexpr u32 kExtraWord = kHistogramBins + kLanes;

template <class Weight>
struct Histogram {
  Weight words[kExtraWord + 1];

  // The last bin is left out, so it can take whatever is not to be counted. The whole block calls it.
  template <u32 Threads>
  DPSORT_INLINE void sum_groups(u32 thread) {
    DPSORT_UNROLL
    for (u32 first = 0; first < kHistogramBins; first += max(Threads, kLanes)) {
      const u32 bin = first + thread;
      Weight sum = 0;
      if constexpr (Threads == 1) {
        for (u32 each = 0; each < kLanes; ++each) sum += bin + each < kHistogramBins - 1 ? words[bin + each] : 0;
      } else {
        sum = sum_of_lanes(bin < kHistogramBins - 1 ? words[bin] : 0);
      }
      if (bin % kLanes == 0) words[kHistogramBins + bin / kLanes] = sum;
    }
  }
};

// A sum over all blocks, and over those before this one.
template <class Weight>
struct Tally {
  Weight all;
  Weight earlier;
};

template <class Weight>
struct Crossing {
  u32 bin;               // The last, if all the others fall short. Its weight is then the most that could be.
  Tally<Weight> before;  // Of the earlier bins.
  Tally<Weight> inside;

  Weight through() const { return before.all + inside.all; }
};

// read(word) gives a `Tally`. A whole sub-group calls it.
template <u32 Threads, class Weight, class Read>
DPSORT_INLINE Crossing<Weight> find_crossing(Weight wanted, Read read) {
  Crossing<Weight> found{};
  DPSORT_UNROLL
  for (u32 step = 0; step < 2; ++step) {
    const u32 first_word = step == 0 ? kHistogramBins : found.bin * kLanes;
    // Moves past those of 32 words that end short of `wanted`.
    u32 passed = 0;
    if constexpr (Threads == 1) {
      for (; passed < kLanes; ++passed) {
        found.inside = read(first_word + passed);
        if (found.through() >= wanted) break;
        found.before.all += found.inside.all;
      }
    } else {
      const Tally<Weight> own = read(first_word + lane_id());
      const Weight through = found.before.all + subgroup_inclusive_sum(own.all);
      passed = popcount(ballot(through < wanted));
      found.inside = {shuffle(own.all, passed % kLanes), shuffle(own.earlier, passed % kLanes)};
      found.before.all = shuffle(passed < kLanes ? through - own.all : through, min(passed, kLanes - 1));
      found.before.earlier += sum_of_lanes(through < wanted ? own.earlier : 0);
    }
    if (passed == kLanes) return {kHistogramBins - 1, found.before, {~found.before.all, 0}};
    found.bin = found.bin * kLanes + passed;
  }
  return found;
}

// In two halves, since 64-bit atomics in local memory are slow or missing. Small amounts seldom touch the high one.
DPSORT_INLINE void local_add_wide(u32* low_half, u32* high_half, u64 amount) {
  const u32 low = amount, high = (amount >> 32) + (local_add(low_half, low) + low < low);
  if (high) local_add(high_half, high);
}
DPSORT_INLINE void local_add(u64* sum, u64 amount) {
  local_add_wide(reinterpret_cast<u32*>(sum), reinterpret_cast<u32*>(sum) + 1, amount);
}

// A histogram that each block of a cluster fills with its own items. The whole cluster calls all but `bins`.
template <class Weight, class Cluster>
struct ClusterHistogram {
  typename Cluster::template Distributed<Histogram<Weight>> blocks;

  Weight* bins() { return blocks.own().words; }

  // A barrier must follow, and a sync must have come since the last read.
  DPSORT_INLINE void clear() {
    DPSORT_UNROLL
    for (u32 first = 0; first < kHistogramBins; first += Cluster::kThreads) bins()[first + Cluster::thread()] = 0;
    if (Cluster::thread() == 0) bins()[kExtraWord] = 0;
  }

  // Ends the filling.
  DPSORT_INLINE void publish() {
    Cluster::barrier_if(true);
    blocks.own().template sum_groups<Cluster::kThreads>(Cluster::thread());
    Cluster::sync();
  }
};

// Sums a word for each lane over a cluster's blocks. A sub-group reads each block's. The whole cluster calls it.
template <class Weight, class Cluster>
class AllReduce {
 public:
  // Uses take turns over three sets of sums, so that each needs just one barrier.
  struct Sums {
    Weight of_lanes[3][kLanes][2];  // Over the other blocks, and over the earlier ones.
  };
  using Memory = typename Cluster::template Distributed<Sums>;

  // A barrier must follow.
  DPSORT_INLINE explicit AllReduce(Memory& memory) : sums_(memory.own()) { clear(0); }

  DPSORT_INLINE Tally<Weight> operator()(ClusterHistogram<Weight, Cluster>& histogram, u32 word) {
    if constexpr (Cluster::kMostBlocks == 1) return {histogram.bins()[word], 0};
    Weight* sum = sums_.of_lanes[turn_][lane_id()];
    clear(turn_ = turn_ == 2 ? 0 : turn_ + 1);
    DPSORT_UNROLL
    for (u32 first = 0; first < Cluster::kMostBlocks; first += Block<Cluster::kThreads>::kSubgroups) {
      const u32 block = first + Cluster::subgroup();
      if (block >= Cluster::size()) break;
      const Weight weight = histogram.blocks.read(block, histogram.bins()[word]);
      local_add(&sum[block < Cluster::block()], weight);
    }
    barrier();
    return {sum[0] + sum[1], sum[1]};
  }

 private:
  DPSORT_INLINE void clear(u32 turn) {
    if (Cluster::kMostBlocks > 1 && Cluster::thread() < 2 * kLanes)
      sums_.of_lanes[turn][lane_id()][Cluster::subgroup()] = 0;
  }

  Sums& sums_;
  u32 turn_ = 0;
};

// The first sub-group works out a result, and the whole block gets it through `slot`. A barrier must lie between two
// uses.
template <class Cluster, class Result, class WorkOut>
DPSORT_INLINE Result from_first_subgroup(Result& slot, WorkOut work_out) {
  if (Cluster::subgroup() == 0) {
    const Result result = work_out();
    if (Cluster::thread() == 0) slot = result;
  }
  Cluster::barrier_if(true);
  return slot;
}

}  // namespace dpsort
