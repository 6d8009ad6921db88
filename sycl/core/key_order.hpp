// The one definition of order: a map from a key's bits to an unsigned radix key, lowest first. Equal keys get equal
// radix keys. Keys are never rewritten, so zeros keep their signs and NaNs their payloads, with no float arithmetic.
//
// `radix_keys` takes one word, or an ESIMD vector of them. Orders with `kInvertible` have two more functions: where
// `is_one_to_one(low, high)`, no two bit patterns share a radix key in that range, and `key_of` undoes `radix_key`.
#pragma once

#include "core/types.hpp"

namespace dpsort {

template <class T>
T pick(bool condition, T then, T otherwise) {
  return condition ? then : otherwise;
}

// The keys whose radix key is at most `last`. Each order's up_to(last) gives such a set, in its quickest form.
template <class Order>
struct KeysUpTo {
  Order order;
  typename Order::RadixKey last;

  bool holds(typename Order::RadixKey key) const { return order.radix_key(key) <= last; }
};

// For floats it is two runs of bit patterns, which may wrap around. Testing those takes half the steps of a radix key.
template <class Key>
struct KeyRuns {
  struct Run {
    WordFor<Key> first;
    WordFor<Key> count;
  };
  Run one;
  Run other;

  bool holds(WordFor<Key> key) const {
    return (Key(key - one.first) < one.count) | (Key(key - other.first) < other.count);
  }
};

template <class Bits>
struct IntegerOrder {
  using Key = Bits;
  using RadixKey = WordFor<Key>;
  static constexpr bool kInvertible = true;

  RadixKey flip;  // The sign bit of a signed type, and all bits again when descending.
  RadixKey mask;  // The bits that take part.

  RadixKey radix_key(RadixKey key) const { return radix_keys(key); }

  template <class Words>
  Words radix_keys(Words keys) const {
    return (keys ^ flip) & mask;
  }

  bool is_one_to_one(RadixKey, RadixKey) const { return Key(~mask) == 0; }
  Key key_of(RadixKey radix) const { return radix ^ flip; }

  KeysUpTo<IntegerOrder> up_to(RadixKey last) const { return {*this, last}; }
};

template <class Bits>
struct FloatOrder {
  using Key = Bits;
  using RadixKey = WordFor<Key>;
  static constexpr bool kInvertible = true;
  static constexpr RadixKey kSign = RadixKey(1) << (kBitsIn<Key> - 1);

  RadixKey flip;  // As for a signed integer.
  RadixKey infinity;
  RadixKey nan_key;

  RadixKey radix_key(RadixKey key) const { return radix_keys(key); }

  // Negating the magnitude, where inverting it is usual, gives both zeros one radix key and keeps low zero bits zero.
  template <class Words>
  Words radix_keys(Words keys) const {
    const Words magnitude = keys & (kSign - 1);
    const Words as_integer = pick((keys & kSign) != 0, Words(kSign - keys), keys);
    return pick(magnitude > infinity, Words(nan_key), Words((as_integer ^ flip) & (2 * kSign - 1)));
  }

  bool is_one_to_one(RadixKey low, RadixKey high) const {
    return (flip - low > high - low) & (low != nan_key) & (high != nan_key);
  }
  Key key_of(RadixKey radix) const { return (radix ^ flip) & kSign ? kSign - (radix ^ flip) : radix ^ flip; }

  // Zero has the radix key `flip`. Numbers of the leading sign come before it, and the others after it, by their
  // magnitude.
  KeyRuns<Key> up_to(RadixKey last) const {
    const RadixKey leading = flip & 1 ? 0 : kSign, trailing = leading ^ kSign, numbers = infinity + 1;
    const RadixKey nans = nan_key <= last ? kSign - numbers : 0;  // Of each sign.
    if (last < flip) {
      const RadixKey least = min(flip - last, numbers);
      return {{leading + least, numbers - least + nans}, {trailing + numbers, nans}};
    }
    return {{leading - nans, numbers + 2 * nans}, {trailing, min(last - flip, infinity) + 1}};
  }
};

// Complex numbers order by the real part and then the imaginary one. Those with a NaN follow in three classes,
// R+NaNj, NaN+Rj and NaN+NaNj, which take the three radix keys nearest NaN's, and order by what number they have.
template <class Part>
struct ComplexOrder {
  struct Words {
    Part major;
    Part minor;
  };

  FloatOrder<Part> parts;

  Words words(Part real, Part imaginary) const {
    const Part first = parts.radix_key(real), second = parts.radix_key(imaginary), nan = parts.nan_key;
    if (first == nan) return {Part(nan ^ (second != nan)), second};
    return second == nan ? Words{Part(nan ^ 2), first} : Words{first, second};
  }
};

struct Complex64Order : ComplexOrder<u32> {
  using Key = u64;
  using RadixKey = u64;
  static constexpr bool kInvertible = false;

  RadixKey radix_key(RadixKey key) const {
    const Words both = words(key, key >> 32);
    return RadixKey(both.major) << 32 | both.minor;
  }

  KeysUpTo<Complex64Order> up_to(RadixKey last) const { return {*this, last}; }
};

inline constexpr u64 kNotATime = u64(1) << 63;

// NumPy's datetime64 and timedelta64. NaT is the lowest integer, so a shift of 1 wraps it around to the highest.
struct TimeOrder {
  using Key = u64;
  using RadixKey = u64;
  static constexpr bool kInvertible = true;

  RadixKey flip;
  RadixKey shift;

  RadixKey radix_key(RadixKey key) const { return radix_keys(key); }

  template <class Words>
  Words radix_keys(Words keys) const {
    return (keys - shift) ^ flip;
  }

  bool is_one_to_one(RadixKey, RadixKey) const { return true; }
  Key key_of(RadixKey radix) const { return (radix ^ flip) + shift; }

  KeysUpTo<TimeOrder> up_to(RadixKey last) const { return {*this, last}; }
};

struct BoolOrder {
  using Key = u8;
  using RadixKey = u32;
  static constexpr bool kInvertible = false;

  RadixKey flip;  // 1 when descending.

  RadixKey radix_key(RadixKey key) const { return radix_keys(key); }

  template <class Words>
  Words radix_keys(Words keys) const {
    return pick(keys != 0, Words(1), Words(0)) ^ flip;
  }

  KeysUpTo<BoolOrder> up_to(RadixKey last) const { return {*this, last}; }
};

template <class Order>
inline constexpr bool kIsFloatOrder = false;
template <class Bits>
inline constexpr bool kIsFloatOrder<FloatOrder<Bits>> = true;

template <class Order>
inline constexpr bool kIsTimeOrder = false;
template <>
inline constexpr bool kIsTimeOrder<TimeOrder> = true;

template <class Order>
bool is_nan_key(const Order& order, typename Order::RadixKey radix) {
  if constexpr (kIsFloatOrder<Order>) return radix == order.nan_key;
  return false;
}
inline bool is_nan_key(const TimeOrder& order, u64 radix) { return order.key_of(radix) == kNotATime; }

}  // namespace dpsort
