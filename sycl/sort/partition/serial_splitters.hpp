// One work-item of a CPU selects each segment's splitters from a sample, or leaves the segment to onesweep.
#pragma once

#include "core/key_range.hpp"
#include "sort/partition/splitter_rules.hpp"

namespace dpsort {

template <class Order, u32 Samples>
class SerialSplitters {
 public:
  using RadixKey = typename Order::RadixKey;
  using Params = SplitterParams<Order, kDigitBits>;
  struct Local {
    RadixKey radix_keys[Samples];
  };

  static void run(const Params& p, Local& local) {
    for (u32 index = group_id(); index < p.partition.tables.segment_count(); index += group_count()) {
      const Segment segment = p.rows.template describe_or_read<1>(p.partition.tables, index);
      if (select(p, Sample(p, segment), local.radix_keys, p.partition.classifiers[index])) {
        p.partition.accept(index);
        fill<1>(p.partition.tables.counts_of(index, 0), kDigitValues);
      }
    }
  }

 private:
  using Sample = SegmentSample<Order, kDigitBits, Samples>;

  static bool select(const Params& p, const Sample& sample, RadixKey* radix_keys,
                     Classifier<RadixKey, kDigitBits>& classifier) {
    KeyRange<RadixKey> range;
    RadixKey varying_bits = 0;
    for (u32 slot = 0; slot < sample.size(); ++slot) {
      range.include(radix_keys[slot] = p.order.radix_key(sample.key(slot)));
      varying_bits |= radix_keys[slot] ^ radix_keys[0];
    }
    if (sample.is_quicker_by_onesweep(sample.passes_for(varying_bits))) return false;

    classifier.line = DigitLine<RadixKey>::through(range.low, range.high, kDigitValues);
    classifier.has_settled = false;
    u32 counts[kDigitValues] = {}, most = 0;
    for (u32 slot = 0; slot < sample.size(); ++slot)
      most = max(most, ++counts[classifier.line.digit(radix_keys[slot])]);
    classifier.has_tree = sample.is_overfull(most);
    if (!classifier.has_tree) return true;

    shell_sort(radix_keys, sample.size());
    for (u32 bucket = 0; bucket < kDigitValues; ++bucket) {
      classifier.tree.set_splitter(bucket, [&](u32 share) { return radix_keys[sample.end_of(share) - 1]; });
    }
    return true;
  }

  static void shell_sort(RadixKey* radix_keys, u32 count) {
    for (u32 gap = count; gap > 1;) {
      gap = gap * 4 / 11 | 1;
      for (u32 next = gap; next < count; ++next) {
        const RadixKey radix_key = radix_keys[next];
        u32 slot = next;
        for (; slot >= gap && radix_keys[slot - gap] > radix_key; slot -= gap)
          radix_keys[slot] = radix_keys[slot - gap];
        radix_keys[slot] = radix_key;
      }
    }
  }
};

}  // namespace dpsort
