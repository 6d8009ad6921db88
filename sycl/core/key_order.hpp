// The one definition of order: a map from a key's bits to an unsigned rank, lowest first. Equal keys get equal ranks.
// Keys are never rewritten, so zeros keep their signs and NaNs their payloads, and no float arithmetic is needed.
#pragma once

#include "core/types.hpp"

namespace dpsort {

template <class Bits>
struct IntegerOrder {
  using Key = Bits;
  using Rank = WordFor<Key>;

  Rank flip;  // The sign bit of a signed type, and all bits again when descending.
  Rank mask;  // The bits that take part.

  Rank rank(Rank key) const { return (key ^ flip) & mask; }
};

template <class Bits>
struct FloatOrder {
  using Key = Bits;
  using Rank = WordFor<Key>;
  static constexpr Rank kSign = Rank(1) << (kBitsIn<Key> - 1);

  Rank flip;  // As for a signed integer.
  Rank infinity;
  Rank nan_rank;

  // Negating the magnitude, where inverting it is usual, gives both zeros one rank and keeps low zero bits zero.
  Rank rank(Rank key) const {
    const Rank magnitude = key & (kSign - 1);
    const Rank as_integer = key & kSign ? 0 - magnitude : magnitude;
    return magnitude > infinity ? nan_rank : Key(as_integer ^ flip);
  }
};

struct BoolOrder {
  using Key = u8;
  using Rank = u32;

  Rank flip;  // 1 when descending.

  Rank rank(Rank key) const { return Rank(key != 0) ^ flip; }
};

}  // namespace dpsort
