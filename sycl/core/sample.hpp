// Where a sample of a row is taken: once in each of equal strata, at a hashed place that no period lines up with.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// A place in the stratum, in units of 2^-32 of it.
inline u32 jitter(u32 stratum) { return (stratum * stratum + 1) * 0x9E3779B1u; }

// For a selection. A salt moves all the places, so a fixed input can't mislead the sample on call after call.
template <class Index>
struct Sampler {
  Index length;
  u32 stratum_bits;  // There are 2^stratum_bits strata: from 2 to 2^16.
  u32 salt;

  u32 hash(u32 stratum) const {
    const u32 mixed = (stratum + salt) * 0x9E3779B1u;
    return (mixed ^ mixed >> 15) * 0x85EBCA6Bu;
  }

  Index place(u32 stratum) const {
    const u32 fraction = stratum << (32 - stratum_bits) | hash(stratum) >> stratum_bits;  // Of the row.
    if constexpr (sizeof(Index) == 4) return multiply_high(fraction, length);
    return (u64(length) >> 32) * fraction + multiply_high(fraction, length);
  }
};

}  // namespace dpsort
