// The one definition of order: a map from a key's bits to an unsigned rank, lowest first. Equal keys get equal ranks.
// Keys are never rewritten, so zeros keep their signs and NaNs their payloads, and no float arithmetic is needed.
// `rank_each` takes one Rank, or an ESIMD vector of them.
#pragma once

#include "core/types.hpp"

namespace dpsort {

template <class T>
T pick(bool condition, T then, T otherwise) {
  return condition ? then : otherwise;
}

// Tests "rank(key) <= last" in fewer steps than the rank takes. Each order's up_to(last) makes one.
template <class Key>
struct RankWindow {
  WordFor<Key> first;
  WordFor<Key> span;
  bool is_empty;

  // The window may wrap around. Not for an empty one.
  bool holds(WordFor<Key> rough_rank) const { return Key(rough_rank - first) <= span; }
};

template <class Bits>
struct IntegerOrder {
  using Key = Bits;
  using Rank = WordFor<Key>;

  Rank flip;  // The sign bit of a signed type, and all bits again when descending.
  Rank mask;  // The bits that take part.

  Rank rank(Rank key) const { return rank_each(key); }

  template <class Ranks>
  Ranks rank_each(Ranks keys) const {
    return (keys ^ flip) & mask;
  }

  Rank rough_rank(Rank key) const { return rank(key); }
  RankWindow<Key> up_to(Rank last) const { return {0, last, false}; }
};

template <class Bits>
struct FloatOrder {
  using Key = Bits;
  using Rank = WordFor<Key>;
  static constexpr Rank kSign = Rank(1) << (kBitsIn<Key> - 1);

  Rank flip;  // As for a signed integer.
  Rank infinity;
  Rank nan_rank;

  Rank rank(Rank key) const { return rank_each(key); }

  template <class Ranks>
  Ranks rank_each(Ranks keys) const {
    return pick(Ranks(keys & (kSign - 1)) > infinity, Ranks(nan_rank), rough_rank(keys));
  }

  // The rank of a number. NaNs lie beyond the infinities, on both sides.
  // Negating the magnitude, where inverting it is usual, gives both zeros one rank and keeps low zero bits zero.
  template <class Ranks>
  Ranks rough_rank(Ranks keys) const {
    const Ranks as_integer = pick((keys & kSign) != 0, Ranks(kSign - keys), keys);
    return (as_integer ^ flip) & (2 * kSign - 1);
  }

  RankWindow<Key> up_to(Rank last) const {
    const Rank best_number = lesser(rough_rank(infinity), rough_rank(infinity | kSign));
    const Rank worst_number = best_number + 2 * infinity;
    const Rank end = clamped(last, best_number - 1, worst_number);
    if (nan_rank > last) return {best_number, end - best_number, last < best_number};
    return {worst_number + 1, Key(end - (worst_number + 1)), false};
  }
};

struct BoolOrder {
  using Key = u8;
  using Rank = u32;

  Rank flip;  // 1 when descending.

  Rank rank(Rank key) const { return rank_each(key); }

  template <class Ranks>
  Ranks rank_each(Ranks keys) const {
    return pick(keys != 0, Ranks(1), Ranks(0)) ^ flip;
  }

  Rank rough_rank(Rank key) const { return rank(key); }
  RankWindow<Key> up_to(Rank last) const { return {0, last, false}; }
};

}  // namespace dpsort
