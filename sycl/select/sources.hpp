// Sets of items that a work-group can search. for_each calls visit(rank, index) once for each of this thread's share.
#pragma once

#include "core/stream.hpp"
#include "select/bracket.hpp"

namespace dpsort {

// Keys in global memory, read anew on each pass.
template <class Order, class Index, u32 Threads>
struct StreamedKeys {
  using Rank = typename Order::Rank;

  Order order;
  const typename Order::Key* row;
  Index begin;
  u32 size;

  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    for_each_key<Threads, kLoadsInFlight>(row + begin, size,
                                          [&](Rank key, u32 place) { visit(order.rank(key), begin + place); });
  }
};

// Items dealt to the threads in turn. Ranks stay in registers; an index, seldom needed, comes from index_at(slot).
// Empty places hold the last rank and index there are, so they need no branch: no cutoff admits them, and they can only
// make the wanted item's bin, or a later one, look fuller.
template <class Rank, class Index, u32 Threads, u32 Items, class IndexAt>
struct HeldItems {
  u32 count;
  IndexAt index_at;
  Rank ranks[Items];

  static u32 slot_of(u32 item) { return item * Threads + thread_id(); }
  bool has(u32 item) const { return slot_of(item) < count; }
  // Whether any thread has this item, so that all can skip the rest together.
  bool reaches(u32 item) const { return item * Threads < count; }
  Index index(u32 item) const { return index_at(slot_of(item)) | (has(item) ? 0 : ~Index(0)); }

  // Also widens `range` to cover the item.
  void set(u32 item, Rank rank, RankRange<Rank>& range) {
    ranks[item] = has(item) ? rank : ~Rank(0);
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
