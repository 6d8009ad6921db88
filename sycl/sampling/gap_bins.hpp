// The first histogram of a search by mass. Its bins are even in a token's gap, its distance under the best logit
// (tokens.hpp). Bins that were even in radix keys would mostly be spent on logits near zero.
#pragma once

#include "sampling/columns.hpp"

namespace dpsort {

class GapBins {
 public:
  // The bin of the tokens that min_p drops.
  static constexpr u32 kUnlikely = kHistogramBins - 1;

  GapBins(float worst_gap, float widest_gap)
      : per_gap_((kUnlikely - 1) * reciprocal(clamped(worst_gap, kLeastSpread, Weights::kWeightlessGap))),
        widest_gap_(widest_gap) {}

  // Rounds to the nearest bin: adding 2^23 leaves its number in the float's last bits.
  u32 bin_of(float gap) const {
    constexpr float kWhole = 0x1p23f;
    const float nearest = minimum(multiply_add(gap, per_gap_, kWhole), kWhole + kUnlikely - 1);
    return bits_of_float(gap > widest_gap_ ? kWhole + kUnlikely : nearest) - bits_of_float(kWhole);
  }

  // Less than any gap of the bin.
  float gap_before(u32 bin) const { return (max(bin, 1u) - 1) * reciprocal(per_gap_); }

  // The bin's tokens among `all`. Each half of a sub-group finds one end, by probing 16 radix keys at a time.
  template <class Key, class GapOf>
  DPSORT_INLINE Interval<Key> interval_of(u32 bin, Interval<Key> all, u32 length, GapOf gap_of) const {
    constexpr u32 kHalf = kLanes / 2;
    const u32 half = lane_id() / kHalf;
    u32 low = all.first.key, high = all.last.key + 1;
    while (any_lane(low < high)) {
      const u32 step = divide_up(high - low, kHalf), probe = low + (lane_id() % kHalf + 1) * step - 1;
      const u32 lanes_before = ballot(low < high && probe < high && bin_of(gap_of(probe)) < bin + half);
      low += step * popcount(lanes_before >> half * kHalf & 0xFFFF);
      if (step > 0) high = min(high, low + step - 1);
    }
    return Interval<Key>{{0, shuffle(low, 0)}, {length - 1, shuffle(low, kHalf) - 1}}.within(all);
  }

 private:
  static constexpr float kLeastSpread = 0x1p-100f;

  float per_gap_;
  float widest_gap_;
};

// Several copies of a histogram of masses, which the lanes take in turn. Without them, a row of equal logits would
// make all 32 lanes wait for one address.
template <class Cluster, u32 Bytes>
class ReplicatedBins {
  static constexpr u32 kCopies = min(8u, 1u << log2_of(Bytes / (kHistogramBins * sizeof(u64))));
  static constexpr u32 kHalves = kHistogramBins * kCopies;

 public:
  explicit ReplicatedBins(void* memory) : halves_(static_cast<u32*>(memory)) {}

  // A barrier must follow.
  DPSORT_INLINE void clear() const {
    for (u32 vector = Cluster::thread(); vector < 2 * kHalves / kKeysPerVector<u32>; vector += Cluster::kThreads)
      reinterpret_cast<Bytes16*>(halves_)[vector] = {};
  }

  DPSORT_INLINE void add(u32 bin, u64 mass) const {
    u32* low = halves_ + bin * kCopies + lane_id() % kCopies;
    local_add_wide(low, low + kHalves, mass);
  }

  // After a barrier.
  DPSORT_INLINE void sum_into(u64* bins) const {
    for (u32 bin = Cluster::thread(); bin < kHistogramBins; bin += Cluster::kThreads) {
      u64 sum = 0;
      DPSORT_ALWAYS_UNROLL
      for (u32 copy = 0; copy < kCopies; ++copy)
        sum += u64(halves_[kHalves + bin * kCopies + copy]) << 32 | halves_[bin * kCopies + copy];
      bins[bin] = sum;
    }
  }

 private:
  u32* halves_;
};

}  // namespace dpsort
