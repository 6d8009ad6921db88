// Binary search.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// Several searches in step, so that their loads overlap. Each answer is one of the `count` places from its own entry
// of `places` on, and at most `end`. The entry is raised to it. is_before(item, place) says if a key lies before it.
// Only keys from an entry up to `end` are asked about, whatever the replies.
template <u32 Items, class Index, class IsBefore>
DPSORT_INLINE void bisect_in_step(Index (&places)[Items], Index count, Index end, IsBefore is_before) {
  DPSORT_NO_UNROLL
  while (count > 1) {
    // Just under half. Steps that are powers of two would all fall on one bank of local memory, or set of a cache.
    const Index step = count / 2 - count / 63;
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const Index next = min<Index>(places[item] + step, end);
      places[item] = is_before(item, next - 1) ? next : places[item];
    }
    count -= step;
  }
}

// The first place from `begin` up to `end` whose key is not before the answer, or else `end`.
template <class Index, class IsBefore>
DPSORT_INLINE Index bisect(Index begin, Index end, IsBefore is_before) {
  Index place[1] = {begin};
  bisect_in_step(place, Index(end - begin + 1), end, [&](u32, Index at) { return is_before(at); });
  return place[0];
}

}  // namespace dpsort
