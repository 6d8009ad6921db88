// Sorts distinct items in local memory. Both functions need a barrier before them, and end with one.
#pragma once

#include "core/debug.hpp"
#include "core/subgroup_sort.hpp"
#include "select/group_search.hpp"

namespace dpsort {

// Deals the items into bins by their leading bits, and counts within each bin. Returns false, with the items as they
// were, if a bin is crowded. With no ranks, `range` is that of the indices. The search's bins must be empty.
template <u32 Threads, u32 Items, class RadixKey, class Search>
DPSORT_INLINE bool sort_by_bins(IndexedKey<RadixKey>* items, u32 count, KeyRange<RadixKey> range, bool has_ranks,
                                Search& search) {
  constexpr u32 kCrowd = 64;
  DPSORT_ASSERT(count <= Threads * Items);
  const u32 shift = greater(bit_width(range.high - range.low), kSearchBinBits) - kSearchBinBits;
  const auto bin = [&](const IndexedKey<RadixKey>& item) {
    DPSORT_ASSERT((has_ranks ? item.key : item.index) - range.low <= range.high - range.low);
    return u32(((has_ranks ? item.key : item.index) - range.low) >> shift);
  };
  IndexedKey<RadixKey> held[Items] = {};
  u32 slots[Items] = {};
  const auto for_each_held = [&](auto visit) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item * Threads + thread_id() >= count) break;
      visit(held[item], slots[item], item * Threads + thread_id());
    }
  };

  u32* bins = search.bins();
  for_each_held([&](IndexedKey<RadixKey>& item, u32, u32 place) { local_add(bins + bin(item = items[place]), 1); });
  barrier();
  if (!search.open_bins(kCrowd)) return false;
  for_each_held([&](const IndexedKey<RadixKey>& item, u32, u32) { items[local_add(bins + bin(item), 1)] = item; });
  barrier();

  for_each_held([&](IndexedKey<RadixKey>& item, u32& slot, u32 place) {
    item = items[place];
    const u32 first = bin(item) ? bins[bin(item) - 1] : 0, end = bins[bin(item)];
    slot = first;
    for (u32 other = first; other < end; ++other) slot += items[other].precedes(item);
  });
  barrier();
  for_each_held([&](const IndexedKey<RadixKey>& item, u32 slot, u32) { items[slot] = item; });
  barrier();
  return true;
}

template <class RadixKey>
u32 count_preceding(const IndexedKey<RadixKey>* run, u32 size, u32 run_capacity, const IndexedKey<RadixKey>& item) {
  u32 found = 0;
  for (u32 step = run_capacity; step > 0; step /= 2) {
    if (found + step <= size && run[found + step - 1].precedes(item)) found += step;
  }
  return found;
}

// For any items: sub-groups sort runs of 32, then each merge finds places by binary search.
template <u32 Threads, u32 Items, class RadixKey>
DPSORT_INLINE void sort_by_merging(IndexedKey<RadixKey>* items, u32 count) {
  static_assert(kIsWholeSubgroups<Threads>);
  for (u32 first = subgroup_id() * kLanes; first < count; first += Threads) {
    SubgroupSort<RadixKey, 1> run;
    run.load(items + first, count - first);
    run.sort();
    if (first + lane_id() < count) items[first + lane_id()] = run.items[0];
  }
  barrier();

  for (u32 run = kLanes; run < count; run *= 2) {
    IndexedKey<RadixKey> held[Items] = {};
    u32 merged_places[Items] = {};
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 place = item * Threads + thread_id();
      if (place >= count) break;
      held[item] = items[place];
      const u32 partner = lesser((place ^ run) & ~(run - 1), count);
      const u32 preceding = count_preceding(items + partner, lesser(run, count - partner), run, held[item]);
      merged_places[item] = (place & ~run) + preceding;
    }
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item * Threads + thread_id() >= count) break;
      DPSORT_ASSERT(merged_places[item] < count);
      items[merged_places[item]] = held[item];
    }
    barrier();
  }
}

}  // namespace dpsort
