// What both forms of splitter selection share: where they sample a segment, and what they conclude. None of it affects
// the result.
#pragma once

#include "core/key_order.hpp"
#include "core/sample.hpp"
#include "sort/describe_rows.hpp"
#include "sort/partition/partition_pass.hpp"

namespace dpsort {

// In sweeps over a segment.
struct PartitionCosts {
  float scatter;
  float bucket_sort;
  float histogram;
};

template <class Order, u32 Bits>
struct SplitterParams {
  PartitionPass<typename Order::RadixKey, Bits> partition;
  Order order;
  RowsToDescribe rows;  // Where this is the sort's first launch.
  PartitionCosts costs;
  u32 uncounted_passes;
  u32 groups_per_segment;
  bool may_decline;  // Whether a segment may be left to onesweep just because that looks quicker.
  u32 first_bit;
  u32 harmless_length;  // Buckets up to this are as good as even.
  u32 keys_per_sample;
  u64 one_pass_length;
};

// Up to `Most` keys, one from a hashed place in each of equal strata. Pairs of neighbours would load more quickly, but
// where neighbours are alike they tell no more than one key, and buckets overflow.
template <class Order, u32 Bits, u32 Most>
class SegmentSample {
  static_assert(Most >= 2 << Bits, "each digit gets two keys");

 public:
  using RadixKey = typename Order::RadixKey;

  SegmentSample(const SplitterParams<Order, Bits>& p, const Segment& segment)
      : p_(p),
        keys_(global_pointer<const typename Order::Key>(segment.keys.source)),
        length_(segment.length),
        per_digit_(clamped(length_ / p.keys_per_sample >> Bits, 2u, Most >> Bits)),
        stratum_(~0u / size()),
        salt_(salt_of(keys_, p.partition.salts_samples)) {}

  u32 end_of(u32 share) const { return (share + 1) * per_digit_; }
  u32 size() const { return per_digit_ << Bits; }

  RadixKey key(u32 slot) const {
    const u32 fraction = slot * stratum_ + multiply_high(jitter(slot + salt_), stratum_);
    return keys_[multiply_high(fraction, length_)];
  }

  // A bit for each pass that onesweep would need to tell such keys apart.
  u32 passes_for(RadixKey varying_bits) const { return nonzero_digits<kDigitBits>(varying_bits >> p_.first_bit); }

  bool needs_two_passes() const { return length_ > p_.one_pass_length; }

  bool is_quicker_by_onesweep(u32 passes, float bucket_sorts = 1) const {
    const PartitionCosts& costs = p_.costs;
    const float partitions = needs_two_passes() ? 2 : 1, counts = max(partitions - p_.uncounted_passes, 0.f);
    const float cost = partitions * costs.scatter + counts * costs.histogram + bucket_sorts * costs.bucket_sort;
    return p_.may_decline && popcount(passes) + costs.histogram <= cost;
  }

  // Whether so many samples in one of a line's digits are more than chance, in a bucket long enough to matter. It takes
  // 5.7 standard deviations, or 4.9 if the bucket might not fit on chip.
  bool is_overfull(u32 samples) const {
    const u32 excess = max(samples, per_digit_) - per_digit_;
    const auto holds_over = [&](u64 keys) { return u64(samples) * length_ > keys * size(); };
    const u32 variances = holds_over(p_.partition.longest_run / 3 * 2) ? 24 : 32;
    return excess * excess > variances * per_digit_ && holds_over(p_.harmless_length);
  }

 private:
  const SplitterParams<Order, Bits>& p_;
  const typename Order::Key* keys_;
  u32 length_;
  u32 per_digit_;
  u32 stratum_;  // In units of 2^-32 of the segment.
  u32 salt_;
};

}  // namespace dpsort
