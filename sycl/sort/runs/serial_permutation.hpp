// The order of a run's keys, as a list of their positions, which one work-item of a CPU sorts in its cache.
//
// A stretch of the list is sorted by a prefix of its keys: the leading bits of their range, as one or two digits of an
// LSD radix sort. The high digit shares a 32-bit word with the position, so a pass moves four bytes for each key,
// whatever the widths of keys and values. If a prefix tells all of a key, and the keys carry nothing, the low digit
// takes the position's place. The sorted keys are then rebuilt from the words, which spares a gather.
#pragma once

#include "core/debug.hpp"
#include "core/key_range.hpp"
#include "sort/serial_loops.hpp"

namespace dpsort {

template <class RadixKey>
struct KeyPrefix {
  RadixKey low = 0;
  u32 shift = 0;
  u32 bits = 0;  // 0 where the keys needed no radix pass.
  u32 low_digit_bits = 0;
  bool is_whole = true;  // Whether keys that share it are equal.
  bool replaces_positions = false;

  u32 of(RadixKey key) const { return (key - low) >> shift; }
};

template <class Order, u32 Capacity, bool HasValues>
class SerialPermutation {
 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  using Prefix = KeyPrefix<RadixKey>;
  static constexpr u32 kShortestPrefix = 16;  // In bits, of one that is not whole.

  DPSORT_INLINE void reset(u32 size) {
    DPSORT_ASSERT(size <= Capacity);
    for (u32 place = 0; place < size; ++place) words_[place] = place;
  }

  u32 position_at(u64 place) const { return words_[place] & kPositionMask; }

  // For a stretch whose prefix replaces positions.
  Key key_at(const Order& order, const Prefix& prefix, u64 place) const {
    const u32 digits = words_[place] >> kPositionBits << prefix.low_digit_bits | (words_[place] & kPositionMask);
    return order.key_of(prefix.low + (RadixKey(digits) << prefix.shift));
  }

  // Sorts `size` places from `begin` on, stably, by the prefix that it returns. `keys` holds those places' keys.
  DPSORT_INLINE Prefix sort(const Order order, const Key* keys, u32 begin, u32 size) {
    if (size <= kLongestForRanking) {
      sort_by_ranking(order, keys, words_ + begin, size);
      return {};
    }
    const Prefix prefix = choose_prefix(order, keys, size);
    if (prefix.bits > 0) sort_by_prefix(order, prefix, keys, words_ + begin, size);
    return prefix;
  }

 private:
  static constexpr u32 kLongestForRanking = 32;
  static constexpr u32 kPositionBits = 17;
  static constexpr u32 kPositionMask = (1 << kPositionBits) - 1;
  static_assert(Capacity <= 1 << kPositionBits);

  // A prefix has about 10 bits more than it takes to number the keys, so that few keys share one.
  static constexpr u32 digit_bits_for(u32 size_bits) { return clamped((size_bits + 10) / 2, kShortestPrefix / 2, 12u); }
  static constexpr u32 kMostDigits = 2 << digit_bits_for(log2_of(Capacity) + 1);

  // A key's slot is the number of lesser keys, plus that of earlier equal ones. It takes no branch to mispredict.
  static DPSORT_INLINE void sort_by_ranking(const Order order, const Key* keys, u32* words, u32 size) {
    RadixKey radix_keys[kLongestForRanking];
    u32 unsorted[kLongestForRanking], ranks[kLongestForRanking];
    u8 equal_keys[kLongestForRanking] = {};
    for (u32 place = 0; place < kLongestForRanking; ++place) radix_keys[place] = ~RadixKey(0);
    for (u32 place = 0; place < size; ++place) {
      radix_keys[place] = order.radix_key(keys[place]);
      unsorted[place] = words[place];
    }
    for (u32 place = 0; place < size; ++place) {
      u32 rank = 0;
      DPSORT_ALWAYS_UNROLL  // The outer loop is then the one that is vectorised.
      for (u32 other = 0; other < kLongestForRanking; ++other) rank += radix_keys[other] < radix_keys[place];
      ranks[place] = rank;
    }
    for (u32 place = 0; place < size; ++place) words[ranks[place] + equal_keys[ranks[place]]++] = unsorted[place];
  }

  static DPSORT_INLINE Prefix choose_prefix(const Order order, const Key* keys, u32 size) {
    const RadixKey first = order.radix_key(keys[0]);
    KeyRange<RadixKey> range;
    RadixKey varying = 0;
    for (u64 place = 0; place < size; ++place) {
      const RadixKey key = order.radix_key(keys[place]);
      range.include(key);
      varying |= key ^ first;
    }
    if (varying == 0) return {};

    // Each digit takes one bit more than usual if the prefix is then whole.
    const u32 end = bit_width(range.high - range.low), all_bits = end - trailing_zeros(varying);
    const u32 usual = digit_bits_for(bit_width(size));
    Prefix prefix{range.low};
    prefix.is_whole = all_bits <= 2 * (usual + 1);
    prefix.bits = prefix.is_whole ? all_bits : 2 * usual;
    prefix.shift = end - prefix.bits;
    prefix.low_digit_bits = prefix.bits > usual + 1 ? prefix.bits / 2 : 0;
    if constexpr (!HasValues && Order::kInvertible) {
      prefix.replaces_positions = prefix.is_whole && order.is_one_to_one(range.low, range.high);
    }
    return prefix;
  }

  static DPSORT_INLINE void sort_by_prefix(const Order order, const Prefix prefix, const Key* keys, u32* words,
                                           u32 size) {
    alignas(kCpuLineBytes) u32 alternate[Capacity];
    alignas(kCpuLineBytes) u16 low_digits[Capacity];
    const u32 low_bits = prefix.low_digit_bits;
    for (u64 place = 0; place < size; ++place) {
      const u32 digits = prefix.of(order.radix_key(keys[place])), low_digit = digits & ((1 << low_bits) - 1);
      const u32 position = words[place] & kPositionMask;
      low_digits[place] = low_digit;
      words[place] = digits >> low_bits << kPositionBits | (prefix.replaces_positions ? low_digit : position);
    }
    if (low_bits > 0) {
      radix_pass(words, alternate, size, low_bits, [&](u64 place) { return low_digits[place]; });
    } else {
      for (u64 place = 0; place < size; ++place) alternate[place] = words[place];
    }
    radix_pass(alternate, words, size, prefix.bits - low_bits,
               [&](u64 place) { return alternate[place] >> kPositionBits; });
  }

  template <class DigitAt>
  static DPSORT_INLINE void radix_pass(const u32* from, u32* to, u32 size, u32 bits, DigitAt digit_at) {
    const u32 digits = 1 << bits;
    DPSORT_ASSERT(digits <= kMostDigits);
    alignas(kCpuLineBytes) u32 cursors[kMostDigits];
    for (u32 digit = 0; digit < digits; ++digit) cursors[digit] = 0;
    DPSORT_UNROLL_BY_4
    for (u64 place = 0; place < size; ++place) ++cursors[digit_at(place)];
    DPSORT_UNROLL_BY_4
    for (u32 digit = 0, start = 0; digit < digits; ++digit) {
      const u32 count = cursors[digit];
      cursors[digit] = start;
      start += count;
    }
    DPSORT_UNROLL_BY_4
    for (u64 place = 0; place < size; ++place) {
      const u32 word = from[place];
      to[cursors[digit_at(place)]++] = word;
    }
  }

  alignas(kCpuLineBytes) u32 words_[Capacity];
};

}  // namespace dpsort
