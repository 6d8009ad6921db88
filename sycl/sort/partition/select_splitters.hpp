// Selects each segment's splitters from a sample, or leaves the segment to onesweep if that looks quicker. Where
// segments are few, several groups share each. The first records the verdict, and each sets some splitters.
#pragma once

#include "core/fill.hpp"
#include "core/key_range.hpp"
#include "sort/partition/nested_clusters.hpp"
#include "sort/partition/sample_part.hpp"
#include "sort/partition/splitter_rules.hpp"

namespace dpsort {

template <class Order, u32 Bits, u32 Threads, u32 Items>
class SelectSplitters {
  static constexpr u32 kDigits = 1 << Bits;

 public:
  using RadixKey = typename Order::RadixKey;
  using Params = SplitterParams<Order, Bits>;
  using Part = SamplePart<RadixKey, Threads, Items>;
  struct Local {
    RadixKey radix_keys[Threads * Items];
    u32 counts[kDigits];
    GroupRange<RadixKey, Threads> range;
    typename Part::Local part;
    u32 varying_passes;
    u32 lopsided;
  };

  static void run(const Params& p, Local& local) {
    const auto& tables = p.partition.tables;
    const u32 parts = p.groups_per_segment, part = group_id() % parts;
    for (u32 index = group_id() / parts; index < tables.segment_count(); index += group_count() / parts) {
      const Segment segment =
          part == 0 ? p.rows.template describe_or_read<Threads>(tables, index) : p.rows.read(tables, index);
      const bool is_accepted = SelectSplitters(p, local, segment).select(p.partition.classifiers[index], part);
      if (part == 0 && is_accepted) {
        if (thread_id() == 0) p.partition.accept(index);
        fill<Threads>(tables.counts_of(index, 0), kDigits);
      }
      barrier();
    }
  }

 private:
  const Params& p_;
  Local& local_;
  const SegmentSample<Order, Bits, Threads * Items> sample_;
  RadixKey radix_keys_[Items] = {};

  DPSORT_INLINE SelectSplitters(const Params& p, Local& local, const Segment& segment)
      : p_(p), local_(local), sample_(p, segment) {}

  DPSORT_INLINE bool select(Classifier<RadixKey, Bits>& classifier, u32 part) {
    const KeyRange<RadixKey> range = take_sample();
    const u32 passes = p_.may_decline ? varying_passes(range.low) : 0;
    if (sample_.is_quicker_by_onesweep(passes)) return false;
    const auto line = DigitLine<RadixKey>::through(range.low, range.high, kDigits);
    const bool needs_tree = overfills(line);
    if (needs_tree && part == 0 && sample_.needs_two_passes() &&
        sample_.is_quicker_by_onesweep(passes, kNestedClustersCost) &&
        has_nested_clusters<Threads>(local_.radix_keys, sample_.size(), &local_.lopsided))
      return false;
    if (thread_id() == 0 && part == 0) {
      classifier.line = line;
      classifier.has_tree = needs_tree;
      classifier.has_settled = false;
    }
    if (!needs_tree) return true;

    const Part sorted(local_.part, local_.radix_keys, radix_keys_, sample_.size(), part, p_.groups_per_segment);
    for (u32 bucket = thread_id(); bucket < kDigits; bucket += Threads) {
      if (!sorted.holds(sample_.end_of(bucket) - 1)) continue;
      classifier.tree.set_splitter(bucket, [&](u32 share) { return sorted[sample_.end_of(share) - 1]; });
    }
    return true;
  }

  DPSORT_INLINE KeyRange<RadixKey> take_sample() {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item * Threads < sample_.size()) radix_keys_[item] = sample_.key(item * Threads + thread_id());
    }
    fill<Threads>(local_.counts, kDigits);
    if (thread_id() == 0) local_.varying_passes = local_.lopsided = 0;
    KeyRange<RadixKey> own;
    for_each_item([&](u32 item) {
      own.include(local_.radix_keys[item * Threads + thread_id()] = radix_keys_[item] =
                      p_.order.radix_key(radix_keys_[item]));
    });
    return local_.range.join(own);
  }

  template <class Visit>
  DPSORT_INLINE void for_each_item(Visit visit) const {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item * Threads + thread_id() < sample_.size()) visit(item);
    }
  }

  DPSORT_INLINE u32 varying_passes(RadixKey any_key) {
    RadixKey varying_bits = 0;
    for_each_item([&](u32 item) { varying_bits |= radix_keys_[item] ^ any_key; });
    const u32 passes = subgroup_or(sample_.passes_for(varying_bits));
    if (lane_id() == 0) local_or(&local_.varying_passes, passes);
    barrier();
    return local_.varying_passes;
  }

  DPSORT_INLINE bool overfills(const DigitLine<RadixKey>& line) {
    for_each_item([&](u32 item) { local_add(local_.counts + line.digit(radix_keys_[item]), 1); });
    barrier();
    bool has_overfull = false;
    for (u32 digit = thread_id(); digit < kDigits; digit += Threads)
      has_overfull |= sample_.is_overfull(local_.counts[digit]);
    return barrier_and_any(has_overfull);
  }
};

}  // namespace dpsort
