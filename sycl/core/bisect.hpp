// Binary search.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// Just under half of many. Steps that are powers of two would all fall on one set of a cache, or bank of local memory.
template <class Index>
Index uneven_half(Index count) {
  return count / 2 - count / 63;
}

// Several searches of the first `length` keys, in step, so that their loads overlap. Each finds the first place for
// which is_before(item, place) is false, or else `length`. A short row gets the textbook's probes, so that even on
// unsorted keys the result is that of NumPy and dpnp.
template <u32 Items, class Index, class IsBefore>
DPSORT_INLINE void bisect_in_step(Index (&places)[Items], Index length, IsBefore is_before) {
  Index counts[Items];
  DPSORT_ALWAYS_UNROLL
  for (u32 item = 0; item < Items; ++item) places[item] = 0, counts[item] = length;
  DPSORT_NO_UNROLL
  for (Index any_left = length; any_left != 0;) {
    any_left = 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const Index half = uneven_half(counts[item]), probe = min<Index>(places[item] + half, length - 1);
      const bool passes = is_before(item, probe) & (counts[item] != 0);
      places[item] = passes ? probe + 1 : places[item];
      any_left |= counts[item] = passes ? counts[item] - half - 1 : half;
    }
  }
}

// The first place from `begin` up to `end` for which is_before(place) is false, or else `end`.
template <class Index, class IsBefore>
DPSORT_INLINE Index bisect(Index begin, Index end, IsBefore is_before) {
  Index passed[1];
  bisect_in_step(passed, Index(end - begin), [&](u32, Index at) { return is_before(begin + at); });
  return begin + passed[0];
}

}  // namespace dpsort
