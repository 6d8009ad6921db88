// Where a sample of a row is taken: once in each of equal strata, at a hashed place that no period lines up with.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// A place in the stratum, in units of 2^-32 of it.
inline u32 jitter(u32 stratum) { return (stratum * stratum + 1) * 0x9E3779B1u; }

// A salt moves all the places. It comes from the keys' address, so that no fixed input misleads the sample.
inline u32 salt_of(const void* keys, bool is_salted) { return is_salted ? reinterpret_cast<u64>(keys) >> 4 : 0; }

template <class Index>
struct Sampler {
  Index length;      // At least one place for each stratum.
  u32 stratum_bits;  // There are 2^stratum_bits strata, from 2 to 2^16.
  u32 salt;

  u32 hash(u32 stratum) const { return jitter(stratum + salt); }

  // No two strata get the same.
  Index place(u32 stratum) const {
    const u32 fraction = stratum << (32 - stratum_bits);
    const Index first = (u64(length) >> 32) * fraction + multiply_high(fraction, length);
    return first + multiply_high(hash(stratum), min<Index>(length >> stratum_bits, ~0u));
  }
};

}  // namespace dpsort
