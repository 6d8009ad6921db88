// A work-group sorts ranks in local memory, at a cost that doesn't depend on them. Each thread sorts a few in its
// registers. Then runs merge in pairs: a thread bisects for where its part of the result starts in both, which is the
// "merge path" of Odeh and others, and takes that part one rank at a time.
#pragma once

#include "core/network.hpp"

namespace dpsort {

// `ranks` has room for Threads * Items. Barriers come before and after.
template <u32 Threads, u32 Items, class RadixKey>
DPSORT_INLINE void merge_sort(RadixKey* radix_keys, u32 count) {
  static_assert(Items % 2 == 1, "an odd number keeps the threads' parts in different banks");
  constexpr RadixKey kLast = ~RadixKey(0);
  const u32 begin = thread_id() * Items;
  RadixKey own[Items];
  DPSORT_UNROLL
  for (u32 item = 0; item < Items; ++item) own[item] = begin + item < count ? radix_keys[begin + item] : kLast;
  sort_words<0, Items>(own);

  DPSORT_NO_UNROLL
  for (u32 width = 1;; width *= 2) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) radix_keys[begin + item] = own[item];
    barrier();
    if (width * Items >= count) return;

    if (begin < count) {
      const u32 first = (thread_id() & ~(2 * width - 1)) * Items;
      const u32 middle = min(first + width * Items, count), end = min(middle + width * Items, count);
      // Of the ranks before this thread's part, those of the first run end at `left`.
      u32 left = max(begin + middle, first + end) - end, most = min(begin, middle);
      while (left < most) {
        const u32 probe = (left + most) / 2;
        const bool is_taken = radix_keys[probe] <= radix_keys[begin + middle - probe - 1];
        left = is_taken ? probe + 1 : left;
        most = is_taken ? most : probe;
      }
      u32 right = begin + middle - left;
      RadixKey from_left = left < middle ? radix_keys[left] : kLast,
               from_right = right < end ? radix_keys[right] : kLast;
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const bool takes_left = from_left <= from_right;
        own[item] = takes_left ? from_left : from_right;
        const u32 next = takes_left ? ++left : ++right;
        const RadixKey loaded = next < (takes_left ? middle : end) ? radix_keys[next] : kLast;
        from_left = takes_left ? loaded : from_left;
        from_right = takes_left ? from_right : loaded;
      }
    }
    barrier();
  }
}

}  // namespace dpsort
