// A work-group sorts ranks in local memory, at a cost that doesn't depend on them. Each thread sorts a few in its
// registers. Then runs merge in pairs: a thread bisects for where its part of the result starts in both, which is the
// "merge path" of Odeh and others, and takes that part one rank at a time.
#pragma once

#include "core/network.hpp"

namespace dpsort {

// `ranks` has room for Threads * Items. Barriers come before and after.
template <u32 Threads, u32 Items, class RadixKey>
DPSORT_INLINE void merge_sort(RadixKey* ranks, u32 count) {
  static_assert(Items % 2 == 1, "an odd number keeps the threads' parts in different banks");
  constexpr RadixKey kLast = ~RadixKey(0);
  const u32 begin = thread_id() * Items;
  RadixKey own[Items];
  DPSORT_UNROLL
  for (u32 item = 0; item < Items; ++item) own[item] = begin + item < count ? ranks[begin + item] : kLast;
  sort_words<0, Items>(own);

  DPSORT_NO_UNROLL
  for (u32 squad = 1;; squad *= 2) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) ranks[begin + item] = own[item];
    barrier();
    if (squad * Items >= count) return;

    if (begin < count) {
      const u32 first = (thread_id() & ~(2 * squad - 1)) * Items;
      const u32 middle = lesser(first + squad * Items, count), end = lesser(middle + squad * Items, count);
      // Of the ranks before this thread's part, those of the first run end at `left`.
      u32 left = greater(begin + middle, first + end) - end, most = lesser(begin, middle);
      while (left < most) {
        const u32 probe = (left + most) / 2;
        const bool is_taken = ranks[probe] <= ranks[begin + middle - probe - 1];
        left = is_taken ? probe + 1 : left;
        most = is_taken ? most : probe;
      }
      u32 right = begin + middle - left;
      RadixKey from_left = left < middle ? ranks[left] : kLast, from_right = right < end ? ranks[right] : kLast;
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const bool takes_left = from_left <= from_right;
        own[item] = takes_left ? from_left : from_right;
        const u32 next = takes_left ? ++left : ++right;
        const RadixKey loaded = next < (takes_left ? middle : end) ? ranks[next] : kLast;
        from_left = takes_left ? loaded : from_left;
        from_right = takes_left ? from_right : loaded;
      }
    }
    barrier();
  }
}

}  // namespace dpsort
