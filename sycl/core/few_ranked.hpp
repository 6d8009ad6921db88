// Orders a few items in local memory with no barrier: a squad of lanes takes each, and counts those ahead of it.
#pragma once

#include "core/debug.hpp"
#include "core/subgroup_sort.hpp"

namespace dpsort {

// Calls visit(number, place) once for each of up to `Most` distinct items. ranked_at(number) gives a `IndexedKey`.
template <u32 Threads, u32 Most, class RankedAt, class Visit>
DPSORT_INLINE void place_each(u32 thread, u32 count, RankedAt ranked_at, Visit visit) {
  constexpr u32 kSquad = Threads / Most;
  static_assert(Threads % Most == 0 && kLanes % kSquad == 0);

  DPSORT_ASSERT(count <= Most);
  if (thread / kLanes * (kLanes / kSquad) >= count) return;
  const u32 number = thread / kSquad;
  const auto own = ranked_at(lesser(number, count - 1));
  u32 ahead = 0;
  _Pragma("unroll 4") for (u32 other = thread % kSquad; other < count; other += kSquad) {
    ahead += ranked_at(other).precedes(own);
  }
  DPSORT_UNROLL
  for (u32 step = 1; step < kSquad; step *= 2) ahead += shuffle_xor(ahead, step);
  if (thread % kSquad == 0 && number < count) visit(number, ahead);
}

}  // namespace dpsort
