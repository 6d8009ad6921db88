// Where there are no clusters, scouts take a team's first two steps, in a launch of their own: all make the same guess,
// and each keeps what that admits of its share of the row, in global memory. A team of one then does the rest.
//
// Nothing needs zeroing, and no group waits. Shares interleave, so even winners that lie together are spread evenly.
#pragma once

#include "select/filter.hpp"
#include "select/quick_guess.hpp"
#include "select/task.hpp"

namespace dpsort {

// For each row, the guess and then a list from each scout. A list's first item has its size for an index.
template <class Order, u32 Threads, u32 Sets>
struct Reports {
  using Item = Candidate<u32, typename Order::RadixKey>;
  using Guess = QuickGuess<RowTask<Order, u32>, Threads, Sets>;
  static constexpr u32 kGuessItems = Sets + 2;
  static_assert(sizeof(typename Guess::Memory) <= kGuessItems * sizeof(Item));

  Item* items;
  u32 scout_bits;  // There are no more scouts than sub-groups.
  u32 capacity;    // Of a list.

  Item* start(u64 row) const { return items + row * (kGuessItems + ((capacity + 1) << scout_bits)); }
  typename Guess::Memory& guess(u64 row) const { return *reinterpret_cast<typename Guess::Memory*>(start(row)); }
  Item* list(u64 row, u32 scout) const { return start(row) + kGuessItems + scout * (capacity + 1); }

  // A squad of the finishing group reads each list.
  struct Share {
    const Item* items;
    u32 size;  // Past the capacity if the list overflowed.
    u32 squad;

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      constexpr u32 kBatch = 4;
      DPSORT_NO_UNROLL
      for (u32 first = thread_id() & squad - 1; first < size; first += kBatch * squad) {
        Item batch[kBatch];
        DPSORT_UNROLL
        for (u32 each = 0; each < kBatch; ++each) batch[each] = items[lesser(first + each * squad, size - 1)];
        DPSORT_UNROLL
        for (u32 each = 0; each < kBatch; ++each) {
          if (first + each * squad < size) visit(batch[each]);
        }
      }
    }
  };

  Share share(u64 row) const {
    const Item* own = list(row, (thread_id() << scout_bits) / Threads);
    return {own + 1, own->index, Threads >> scout_bits};
  }
};

template <class Order, u32 Threads, u32 Sets>
struct Scout {
  using Guess = typename Reports<Order, Threads, Sets>::Guess;

  struct Params {
    SelectTask<Order> task;
    Reports<Order, Threads, Sets> reports;
    u32 prefetched;  // The keys that each asks the cache for while it guesses.
  };
  struct Local {
    typename Guess::Memory guess;
    u32 collected;
  };

  static void run(const Params& p, Local& local) {
    const Turn turn{group_id() & (1 << p.reports.scout_bits) - 1, 1u << p.reports.scout_bits};
    const RowTask<Order, u32> row(p.task, group_id() >> p.reports.scout_bits);
    if (row.needs_no_choice()) return;
    const Guess guess(row, thread_id());
    if (thread_id() == 0) {
      const u32 begin = lesser(turn.own * p.prefetched, row.length);
      prefetch_items(row.keys + begin, lesser(p.prefetched, row.length - begin));
      local.collected = 0;
    }
    guess.share_bests(local.guess);
    guess.choose(local.guess, guess.first_place());
    if (turn.own == 0) Guess::copy(local.guess, p.reports.guess(row.number));

    auto* list = p.reports.list(row.number, turn.own);
    filter_keys(
        StreamedKeys<Order, u32, Threads>{p.task.order, row.keys, 0, row.length}, local.guess.cutoff, &local.collected,
        p.reports.capacity, [=](u32 slot, typename Order::RadixKey key, u32 index) { list[1 + slot] = {index, key}; },
        turn);
    barrier();
    if (thread_id() == 0) list->index = local.collected;
  }
};

}  // namespace dpsort
