// The one definition of order: a map from a key's bits to an unsigned rank, lowest first. Equal keys get equal ranks.
// Keys are never rewritten, so zeros keep their signs and NaNs their payloads, and no float arithmetic is needed.
// `rank_each` takes one Rank, or an ESIMD vector of them.
// Orders with `kInvertible` have two more functions. Where `is_one_to_one(low, high)`, no two bit patterns share a rank
// in that range, and `key_of` undoes `rank`.
#pragma once

#include "core/types.hpp"

namespace dpsort {

template <class T>
T pick(bool condition, T then, T otherwise) {
  return condition ? then : otherwise;
}

// The keys whose rank is at most `last`. Each order's up_to(last) gives such a set, in its quickest form.
template <class Order>
struct KeysUpTo {
  Order order;
  typename Order::Rank last;

  bool holds(typename Order::Rank key) const { return order.rank(key) <= last; }
};

// For floats it is two runs of bit patterns, which may wrap around. Testing those takes half the steps of a rank.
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
  using Rank = WordFor<Key>;
  static constexpr bool kInvertible = true;

  Rank flip;  // The sign bit of a signed type, and all bits again when descending.
  Rank mask;  // The bits that take part.

  Rank rank(Rank key) const { return rank_each(key); }

  template <class Ranks>
  Ranks rank_each(Ranks keys) const {
    return (keys ^ flip) & mask;
  }

  bool is_one_to_one(Rank, Rank) const { return Key(~mask) == 0; }
  Key key_of(Rank rank) const { return rank ^ flip; }

  KeysUpTo<IntegerOrder> up_to(Rank last) const { return {*this, last}; }
};

template <class Bits>
struct FloatOrder {
  using Key = Bits;
  using Rank = WordFor<Key>;
  static constexpr bool kInvertible = true;
  static constexpr Rank kSign = Rank(1) << (kBitsIn<Key> - 1);

  Rank flip;  // As for a signed integer.
  Rank infinity;
  Rank nan_rank;

  Rank rank(Rank key) const { return rank_each(key); }

  // Negating the magnitude, where inverting it is usual, gives both zeros one rank and keeps low zero bits zero.
  template <class Ranks>
  Ranks rank_each(Ranks keys) const {
    const Ranks magnitude = keys & (kSign - 1);
    const Ranks as_integer = pick((keys & kSign) != 0, Ranks(kSign - keys), keys);
    return pick(magnitude > infinity, Ranks(nan_rank), Ranks((as_integer ^ flip) & (2 * kSign - 1)));
  }

  bool is_one_to_one(Rank low, Rank high) const {
    return (flip - low > high - low) & (low != nan_rank) & (high != nan_rank);
  }
  Key key_of(Rank rank) const { return (rank ^ flip) & kSign ? kSign - (rank ^ flip) : rank ^ flip; }

  // Zero has the rank `flip`. Numbers of the leading sign come before it, and the others after it, by their magnitude.
  KeyRuns<Key> up_to(Rank last) const {
    const Rank leading = flip & 1 ? 0 : kSign, trailing = leading ^ kSign, numbers = infinity + 1;
    const Rank nans = nan_rank <= last ? kSign - numbers : 0;  // Of each sign.
    if (last < flip) {
      const Rank least = lesser(flip - last, numbers);
      return {{leading + least, numbers - least + nans}, {trailing + numbers, nans}};
    }
    return {{leading - nans, numbers + 2 * nans}, {trailing, lesser(last - flip, infinity) + 1}};
  }
};

// Complex numbers order by the real part and then the imaginary one. Those with a NaN follow in three classes,
// R+NaNj, NaN+Rj and NaN+NaNj, which take the three ranks nearest NaN's, and order by what number they have.
template <class Part>
struct ComplexRanks {
  struct Words {
    Part major;
    Part minor;
  };

  FloatOrder<Part> parts;

  Words words(Part real, Part imaginary) const {
    const Part first = parts.rank(real), second = parts.rank(imaginary), nan = parts.nan_rank;
    if (first == nan) return {Part(nan ^ (second != nan)), second};
    return second == nan ? Words{Part(nan ^ 2), first} : Words{first, second};
  }
};

struct Complex64Order : ComplexRanks<u32> {
  using Key = u64;
  using Rank = u64;
  static constexpr bool kInvertible = false;

  Rank rank(Rank key) const {
    const Words ranks = words(key, key >> 32);
    return Rank(ranks.major) << 32 | ranks.minor;
  }

  KeysUpTo<Complex64Order> up_to(Rank last) const { return {*this, last}; }
};

// NumPy's datetime64 and timedelta64. NaT is the lowest integer, so a shift of 1 wraps it around to the highest.
struct TimeOrder {
  using Key = u64;
  using Rank = u64;
  static constexpr bool kInvertible = true;

  Rank flip;
  Rank shift;

  Rank rank(Rank key) const { return rank_each(key); }

  template <class Ranks>
  Ranks rank_each(Ranks keys) const {
    return (keys - shift) ^ flip;
  }

  bool is_one_to_one(Rank, Rank) const { return true; }
  Key key_of(Rank rank) const { return (rank ^ flip) + shift; }

  KeysUpTo<TimeOrder> up_to(Rank last) const { return {*this, last}; }
};

struct BoolOrder {
  using Key = u8;
  using Rank = u32;
  static constexpr bool kInvertible = false;

  Rank flip;  // 1 when descending.

  Rank rank(Rank key) const { return rank_each(key); }

  template <class Ranks>
  Ranks rank_each(Ranks keys) const {
    return pick(keys != 0, Ranks(1), Ranks(0)) ^ flip;
  }

  KeysUpTo<BoolOrder> up_to(Rank last) const { return {*this, last}; }
};

template <class Order>
inline constexpr bool kIsFloatOrder = false;
template <class Bits>
inline constexpr bool kIsFloatOrder<FloatOrder<Bits>> = true;

template <class Order>
bool is_nan_rank(const Order& order, typename Order::Rank rank) {
  if constexpr (kIsFloatOrder<Order>) return rank == order.nan_rank;
  return false;
}
inline bool is_nan_rank(const TimeOrder& order, u64 rank) { return order.key_of(rank) == u64(1) << 63; }

}  // namespace dpsort
