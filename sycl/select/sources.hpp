// Sets of items that a work-group can search. for_each calls visit(rank, index) once for each of this thread's share.
#pragma once

#include "core/sample.hpp"
#include "core/stream.hpp"
#include "select/bracket.hpp"

namespace dpsort {

template <class Index, u32 Size>
struct SamplePlaces {
  static constexpr u32 kRun = 8;
  static constexpr u32 kStrata = Size / kRun;
  Index length;
  Index operator()(u32 slot) const {
    if (length <= Size) return lesser<Index>(slot, length - 1);
    const u32 stratum = slot / kRun;
    const u32 fraction = stratum * u32((u64(1) << 32) / kStrata) + jitter(stratum) / kStrata;  // Of the row.
    const u64 runs = length / kRun;
    return Index(sizeof(Index) == 4 ? runs * fraction >> 32 : runs * (fraction >> 8) >> 24) * kRun + slot % kRun;
  }
};

// Keys in global memory, read anew on each pass.
template <class Order, class Index, u32 Threads>
struct StreamedKeys {
  using RadixKey = typename Order::RadixKey;

  Order order;
  const typename Order::Key* row;
  Index begin;
  u32 size;

  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    for_each_key<Threads, kLoadsInFlight>(row + begin, size,
                                          [&](RadixKey key, u32 place) { visit(order.radix_key(key), begin + place); });
  }
};

// Items dealt to the threads in turn. Ranks stay in registers; an index, seldom needed, comes from index_at(slot).
// Empty places hold the last rank and index there are, so they need no branch: no cutoff admits them, and they can only
// make the wanted item's bin, or a later one, look fuller.
template <class RadixKey, class Index, u32 Threads, u32 Items, class IndexAt>
struct HeldItems {
  u32 count;
  IndexAt index_at;
  RadixKey ranks[Items];

  static u32 slot_of(u32 item) { return item * Threads + thread_id(); }
  bool has(u32 item) const { return slot_of(item) < count; }
  // Whether any thread has this item, so that all can skip the rest together.
  bool reaches(u32 item) const { return item * Threads < count; }
  Index index(u32 item) const { return index_at(slot_of(item)) | (has(item) ? 0 : ~Index(0)); }

  // Also widens `range` to cover the item.
  void set(u32 item, RadixKey rank, KeyRange<RadixKey>& range) {
    ranks[item] = has(item) ? rank : ~RadixKey(0);
    range = {lesser(range.low, ranks[item]), greater(range.high, has(item) ? rank : 0)};
  }

  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (!reaches(item)) break;
      visit(ranks[item], index(item));
    }
  }
};

}  // namespace dpsort
