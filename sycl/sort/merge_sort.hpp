// A work-group sorts items in local memory, stably, at a cost that hardly depends on them. Each thread sorts a few.
// Then runs merge in pairs: a thread bisects for where its part of the result starts in both, which is the "merge path"
// of Odeh and others, and takes that part one item at a time.
//
// The arrays have room for `Items` for each thread. Barriers come before and after.
#pragma once

#include "core/network.hpp"

namespace dpsort {

// Each thread's own items must be in order. key_of(item) gives what is compared.
template <u32 Items, class Item, class KeyOf>
DPSORT_INLINE void merge_threads_runs(Item* items, u32 count, KeyOf key_of) {
  const u32 begin = thread_id() * Items;
  barrier();
  DPSORT_NO_UNROLL
  for (u32 threads = 1; threads * Items < count; threads *= 2) {
    Item merged[Items] = {};
    if (begin < count) {
      const u32 first = (thread_id() & ~(2 * threads - 1)) * Items;
      const u32 middle = min(first + threads * Items, count), end = min(middle + threads * Items, count);
      // Of the items before this thread's part, those of the first run end at `left`.
      u32 left = max(begin + middle, first + end) - end, most = min(begin, middle);
      while (left < most) {
        const u32 probe = (left + most) / 2;
        const bool is_taken = key_of(items[probe]) <= key_of(items[begin + middle - probe - 1]);
        left = is_taken ? probe + 1 : left;
        most = is_taken ? most : probe;
      }
      u32 right = begin + middle - left;
      Item from_left = items[min(left, count - 1)], from_right = items[min(right, count - 1)];
      auto left_key = key_of(from_left), right_key = key_of(from_right);
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const bool takes_left = (right >= end) | ((left < middle) & (left_key <= right_key));
        merged[item] = takes_left ? from_left : from_right;
        const Item next = items[min(takes_left ? ++left : ++right, count - 1)];
        const auto key = key_of(next);
        from_left = takes_left ? next : from_left, left_key = takes_left ? key : left_key;
        from_right = takes_left ? from_right : next, right_key = takes_left ? right_key : key;
      }
    }
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) items[begin + item] = merged[item];
    barrier();
  }
}

// Sorts radix keys. A thread's own take a sorting network.
template <u32 Items, class RadixKey>
DPSORT_INLINE void merge_sort(RadixKey* keys, u32 count) {
  static_assert(Items % 2 == 1, "an odd number keeps the threads' parts in different banks");
  const u32 begin = thread_id() * Items;
  RadixKey own[Items];
  DPSORT_UNROLL
  for (u32 item = 0; item < Items; ++item) own[item] = begin + item < count ? keys[begin + item] : ~RadixKey(0);
  sort_words<0, Items>(own);
  DPSORT_UNROLL
  for (u32 item = 0; item < Items; ++item) keys[begin + item] = own[item];
  merge_threads_runs<Items>(keys, count, [](RadixKey key) { return key; });
}

// Lists the places under `count` in the order of radix_key_at(place). A thread's own take insertion, which needs no
// registers for their keys.
template <u32 Items, class RadixKeyAt>
DPSORT_INLINE void merge_sort_places(u32* places, u32 count, RadixKeyAt radix_key_at) {
  const u32 begin = thread_id() * Items;
  DPSORT_NO_UNROLL
  for (u32 place = begin; place < min(begin + Items, count); ++place) {
    const auto key = radix_key_at(place);
    u32 slot = place;
    DPSORT_NO_UNROLL
    for (; slot > begin && radix_key_at(places[slot - 1]) > key; --slot) places[slot] = places[slot - 1];
    places[slot] = place;
  }
  merge_threads_runs<Items>(places, count, radix_key_at);
}

}  // namespace dpsort
