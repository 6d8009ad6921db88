// One work-item of a CPU sorts each run, which stays in its cache: radix passes over the leading bits of the keys'
// range, then insertion, which has little left to do. If it has much, radix passes over all the bits take its place.
#pragma once

#include "core/debug.hpp"
#include "core/key_range.hpp"
#include "sort/runs/run_source.hpp"

namespace dpsort {

template <class Order, class Value>
class SerialSort {
 public:
  using Params = RunParams<Order>;
  struct Local {};

  static void run(const Params& params, Local&) {
    const Params p = params;  // A private copy, which no store can be suspected of changing.
    for (u64 number = group_id(); number < p.runs.count(); number += group_count()) {
      SerialSort(p.order, p.runs.at(number)).sort(p.runs.columns.widens_values());
    }
  }

 private:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  static constexpr bool kHasValues = !kIsNothing<Value>;
  static constexpr u32 kLongestForInsertion = 24;
  static constexpr u32 kSparseBits = 4;  // Beyond those that number the keys.
  static constexpr u32 kWidestDigit = 12;
  static constexpr u32 kShiftsPerKey = 4;

  struct Items {
    u64 keys;
    u64 values;

    Key& key(u32 place) const { return global_pointer<Key>(keys)[place]; }
    Value& value(u32 place) const { return global_pointer<Value>(values)[place]; }
  };

  const Order order_;
  const Segment run_;
  const u32 size_;
  Items at_;
  RadixKey low_ = 0;

  SerialSort(const Order& order, const Segment& run)
      : order_(order), run_(run), size_(run.length), at_{run.keys.source, run.values.source} {}

  DPSORT_INLINE void sort(bool widens) {
    if (size_ <= kLongestForInsertion) {
      move([](u32 place, Key) { return place; });
      insert(~0u);
    } else {
      const u32 bits = bit_width(find_span() | 1), widest = clamped(bit_width(size_) - 4, kDigitBits, kWidestDigit);
      const u32 leading = divide_up(bit_width(size_) + kSparseBits, widest) * widest;
      for (u32 lowest = bits - min(bits, leading);; lowest = 0) {
        order_by_bits(lowest, bits, divide_up(bits - lowest, divide_up(bits - lowest, widest)));
        if (lowest == 0 || insert(kShiftsPerKey * size_)) break;
      }
    }
    if (widens && !is_in_alternate()) move([](u32 place, Key) { return place; });
    if (!is_in_alternate()) return;
    for (u32 place = 0; place < size_; ++place) {
      global_pointer<Key>(run_.keys.output)[place] = at_.key(place);
      if constexpr (kHasValues) deliver_value(run_.values.output, place, at_.value(place), widens);
    }
  }

  bool is_in_alternate() const { return at_.keys == run_.keys.alternate; }

  DPSORT_INLINE RadixKey find_span() {
    KeyRange<RadixKey> range;
    for (u32 place = 0; place < size_; ++place) range.include(order_.radix_key(at_.key(place)));
    low_ = range.low;
    return range.high - range.low;
  }

  // From the source or home to the spare, or from the spare to home.
  template <class Target>
  DPSORT_INLINE void move(Target target) {
    const Items from = at_;
    at_ = is_in_alternate() ? Items{run_.keys.output, run_.values.output}
                            : Items{run_.keys.alternate, run_.values.alternate};
    for (u32 place = 0; place < size_; ++place) {
      const Key key = from.key(place);
      const u32 slot = target(place, key);
      DPSORT_ASSERT(slot < size_);
      at_.key(slot) = key;
      if constexpr (kHasValues) at_.value(slot) = value_at<Value>(from.values, run_.first_index, place);
    }
  }

  // Each pass counts the next one's digits on the way.
  DPSORT_INLINE void order_by_bits(u32 lowest, u32 end, u32 digit_bits) {
    const u32 last_digit = (1 << digit_bits) - 1;
    u32 counts[1 << kWidestDigit], cursors[1 << kWidestDigit];
    for (u32 digit = 0; digit <= last_digit; ++digit) counts[digit] = 0;
    for (u32 place = 0; place < size_; ++place)
      ++counts[(order_.radix_key(at_.key(place)) - low_) >> lowest & last_digit];
    for (u32 shift = lowest; shift < end; shift += digit_bits) {
      for (u32 digit = 0, start = 0; digit <= last_digit; ++digit) {
        cursors[digit] = start;
        start += counts[digit];
        counts[digit] = 0;
      }
      const bool is_last = shift + digit_bits >= end;
      move([&](u32, Key key) {
        const RadixKey rest = (order_.radix_key(key) - low_) >> shift;
        if (!is_last) ++counts[rest >> digit_bits & last_digit];
        return cursors[rest & last_digit]++;
      });
    }
  }

  // Returns false if it gives up, after so many shifts. Equal keys are in their order either way.
  DPSORT_INLINE bool insert(u32 most_shifts) {
    RadixKey highest = order_.radix_key(at_.key(0));
    for (u32 place = 1, shifts = 0; place < size_; ++place) {
      const Key key = at_.key(place);
      const RadixKey radix_key = order_.radix_key(key);
      if (radix_key >= highest) {
        highest = radix_key;
        continue;
      }
      Value value;
      if constexpr (kHasValues) value = at_.value(place);
      u32 slot = place;
      for (; slot > 0 && order_.radix_key(at_.key(slot - 1)) > radix_key; --slot) {
        at_.key(slot) = at_.key(slot - 1);
        if constexpr (kHasValues) at_.value(slot) = at_.value(slot - 1);
      }
      at_.key(slot) = key;
      if constexpr (kHasValues) at_.value(slot) = value;
      if ((shifts += place - slot) > most_shifts) return false;
    }
    return true;
  }
};

}  // namespace dpsort
