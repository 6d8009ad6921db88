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

  // Negating the magnitude, where inverting it is usual, gives both zeros one rank and keeps low zero bits zero.
  template <class Ranks>
  Ranks rank_each(Ranks keys) const {
    const Ranks magnitude = keys & (kSign - 1);
    const Ranks as_integer = pick((keys & kSign) != 0, Ranks(0 - magnitude), magnitude);
    return pick(magnitude > infinity, Ranks(nan_rank), Ranks((as_integer ^ flip) & (2 * kSign - 1)));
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
};

}  // namespace dpsort
