// Fits a digit map to a sample of each segment, or leaves the segment to onesweep if that looks quicker.
// Nothing here affects the result.
#pragma once

#include "core/fill.hpp"
#include "core/key_order.hpp"
#include "core/rank_range.hpp"
#include "core/sample.hpp"
#include "core/scan.hpp"
#include "sort/partition/round.hpp"

namespace dpsort {

template <class Order, u32 Threads, u32 Items>
class FitDigits {
  static_assert(Threads >= kDigitValues, "a thread looks after each digit");
  static_assert(Threads * Items <= 1 << 16, "a count times DigitBends::kScale fits a word");

 public:
  using Rank = typename Order::Rank;

  // In sweeps over the segment.
  struct Costs {
    float round;
    float finish;
    float histogram;
    float crowded_pass;  // Of onesweep, over keys that partitions failed to part.
  };
  struct Params {
    Round<Rank> round;
    Order order;
    Costs costs;
    u32 first_bit;
    u32 merged_length;  // Buckets up to this are as good as even.
    u64 one_round_length;
  };
  struct Local {
    DigitBends bends;
    u32 counts[kDigitValues];
    u32 claims[kDigitValues];
    Rank members[kDigitValues];
    GroupRange<Rank, Threads> range;
    GroupScan<u32, kDigitValues> scan;
    u32 varying_passes;
    u32 strays;
  };

  static void run(const Params& p, Local& local) {
    for (u32 index = group_id(); index < p.round.tables.segment_count(); index += group_count()) {
      if (FitDigits(p, local, index).fit()) {
        if (thread_id() == 0) p.round.accept(index);
        fill<Threads>(p.round.tables.counts_of(index, 0), kDigitValues);
      } else {
        p.round.leave_to_onesweep(index);
      }
      barrier();
    }
  }

 private:
  static constexpr u32 kSamples = Threads * Items;
  static constexpr u32 kFairShare = kSamples / kDigitValues;
  static constexpr u32 kNoise = 5 << log2_of(kFairShare) / 2;

  const Params& p_;
  Local& local_;
  const Segment& segment_;
  Split<Rank>& split_;
  Rank ranks_[Items];
  u32 places_[Items];

  DPSORT_INLINE FitDigits(const Params& p, Local& local, u32 index)
      : p_(p), local_(local), segment_(p.round.tables.segments[index]), split_(p.round.splits[index]) {}

  DPSORT_INLINE bool fit() {
    const RankRange<Rank> range = take_sample();
    const float passes = count_varying_passes(range.low);
    const float rounds = segment_.length > p_.one_round_length ? 2 : 1;
    const float partition =
        rounds * p_.costs.round + p_.costs.finish + (rounds - !!p_.round.stride) * p_.costs.histogram;
    const float saving = passes + p_.costs.histogram - partition;
    if (saving <= 0) return false;

    const auto line = DigitLine<Rank>::through(range.low, range.high);
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) places_[item] = line.place(ranks_[item]);
    const bool is_bent = count_digits(kFairShare + kFairShare / 2 + kNoise, p_.merged_length);
    if (thread_id() == 0) {
      split_.line = line;
      split_.is_bent = is_bent;
    }
    if (!is_bent) return true;

    bool is_crowded = true;
    DPSORT_NO_UNROLL
    for (u32 number = 0; number < DigitBends::kBends; ++number) {
      bend(number);
      is_crowded = count_digits(4 * kFairShare, p_.round.longest_run);
    }
    return !is_crowded || count_strays() * passes * p_.costs.crowded_pass < saving * kSamples;
  }

  DPSORT_INLINE RankRange<Rank> take_sample() {
    const auto* keys = global_pointer<const typename Order::Key>(segment_.keys.source);
    const SamplePlaces<u32, kSamples> place_of{u32(segment_.length)};
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) ranks_[item] = keys[place_of(item * Threads + thread_id())];
    RankRange<Rank> own;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) own.include(ranks_[item] = p_.order.rank(ranks_[item]));
    if (thread_id() == 0) local_.varying_passes = local_.strays = 0;
    return local_.range.join(own);
  }

  DPSORT_INLINE u32 count_varying_passes(Rank any_rank) {
    Rank varying_bits = 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) varying_bits |= ranks_[item] ^ any_rank;
    const u32 passes = subgroup_or(nonzero_digits<kDigitBits>(varying_bits >> p_.first_bit));
    if (lane_id() == 0) local_or(&local_.varying_passes, passes);
    barrier();
    return count_ones(local_.varying_passes);
  }

  bool exceeds(u32 digit, u32 samples, u32 keys) const {
    return local_.counts[digit] > samples && local_.counts[digit] * segment_.length > u64(keys) * kSamples;
  }

  // Returns whether some digit has more than so many samples, and so many keys.
  DPSORT_INLINE bool count_digits(u32 samples, u32 keys) {
    fill<Threads>(local_.counts, kDigitValues);
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) local_add(local_.counts + DigitBends::digit(places_[item]), 1);
    barrier();
    return barrier_and_any(thread_id() < kDigitValues && exceeds(thread_id(), samples, keys));
  }

  DPSORT_INLINE void bend(u32 number) {
    const u32 count = thread_id() < kDigitValues ? local_.counts[thread_id()] : 0;
    const u32 before = local_.scan.exclusive_sum(count);
    if (thread_id() < kDigitValues) {
      const u32 start = before * DigitBends::kScale / kSamples, end = (before + count) * DigitBends::kScale / kSamples;
      split_.bends.cells[number][thread_id()] = local_.bends.cells[number][thread_id()] = DigitBends::cell(start, end);
    }
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) places_[item] = local_.bends.bend(number, places_[item]);
  }

  // Samples in crowded digits that differ from a member taken at random. A crowd of equal keys costs little.
  DPSORT_INLINE u32 count_strays() {
    fill<Threads>(local_.claims, kDigitValues);
    fill<Threads>(local_.members, kDigitValues);
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 digit = DigitBends::digit(places_[item]);
      if ((thread_id() + item) % 8 == 0 && local_add(local_.claims + digit, 1) == 0)
        local_.members[digit] = ranks_[item];
    }
    barrier();
    u32 strays = 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 digit = DigitBends::digit(places_[item]);
      strays += exceeds(digit, 4 * kFairShare, p_.round.longest_run) && ranks_[item] != local_.members[digit];
    }
    strays = subgroup_sum(strays);
    if (lane_id() == 0) local_add(&local_.strays, strays);
    barrier();
    return local_.strays;
  }
};

}  // namespace dpsort
