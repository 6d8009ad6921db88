// Sets of items that a work-group can search. for_each calls visit(rank, index) once for each of this thread's share.
#pragma once

#include "core/stream.hpp"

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

// Items in registers, dealt to the threads in turn.
template <class Rank, class Index, u32 Threads, u32 Items>
struct HeldItems {
  Rank ranks[Items];
  Index indices[Items];
  u32 count;

  static u32 slot_of(u32 item) { return item * Threads + thread_id(); }
  bool has(u32 item) const { return slot_of(item) < count; }
  // Whether any thread has this item, so that all can skip the rest together.
  bool reaches(u32 item) const { return item * Threads < count; }

  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (!reaches(item)) break;
      if (has(item)) visit(ranks[item], indices[item]);
    }
  }
};

}  // namespace dpsort
