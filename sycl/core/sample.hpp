// Where a sample of a row is taken: once in each of equal strata, at a hashed place that no period lines up with.
#pragma once

#include "core/types.hpp"

namespace dpsort {

// A place in the stratum, in units of 2^-32 of it.
inline u32 jitter(u32 stratum) { return (stratum * stratum + 1) * 0x9E3779B1u; }

// A row of no more than `Size` keys is taken whole.
template <class Index, u32 Size>
struct SamplePlaces {
  static constexpr u32 kRun = 8;  // Adjacent samples, which come in one memory access.
  static constexpr u32 kStrata = Size / kRun;
  static_assert(Size % kRun == 0 && kStrata > 1);

  Index length;

  Index operator()(u32 slot) const {
    if (length <= Size) return lesser<Index>(slot, length - 1);
    const u32 stratum = slot / kRun;
    const u32 fraction = stratum * u32((u64(1) << 32) / kStrata) + jitter(stratum) / kStrata;  // Of the row.
    const u64 runs = length / kRun;
    return Index(sizeof(Index) == 4 ? runs * fraction >> 32 : runs * (fraction >> 8) >> 24) * kRun + slot % kRun;
  }
};

}  // namespace dpsort
