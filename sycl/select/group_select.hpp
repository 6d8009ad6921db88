// One work-group selects from each row: it gets a superset of the winners on chip, then refines that.
//
// A row that fits is loaded whole, and a longer one filtered. A team shares the filtering, and leaves the rest to its
// first member.
//
//   local memory:  | candidates, later the winners to sort | search bins | counters |
#pragma once

#include "core/debug.hpp"
#include "select/collect.hpp"
#include "select/in_order.hpp"
#include "select/local_sort.hpp"

namespace dpsort {

// With a SampleSize of 0, all rows must fit.
template <class Order, u32 Threads, u32 Items, u32 SampleSize, u32 Members>
class GroupSelect {
  static_assert(Items <= kBitsIn<u32>, "one word has a bit for each item");

 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  using Search = GroupSearch<RadixKey, u32, Threads>;
  static constexpr u32 kCapacity = Threads * Items;

  struct Params {
    SelectTask<Order> task;
    u64 first_group;
    u32 guesses;
  };
  struct Local {
    union {
      Candidate<u32, RadixKey> candidates[kCapacity];
      IndexedKey<RadixKey> winners[kCapacity];
    };
    Search search;
    u32 collected;
    u32 emitted;
  };

  static void run(const Params& p, Local& local) {
    const Row row(p.task, p.first_group + Pool::number());
    row.write_padding_or_whole_row(Pool::member() * Threads + thread_id(), Pool::size() * Threads);
    if (row.needs_no_choice()) return;
    local.search.clear();
    if (thread_id() == 0) local.emitted = 0;

    u32 candidates = row.length;
    if (row.length <= kCapacity) {
      load_whole(row, local);
    } else if constexpr (SampleSize > 0) {
      candidates = collect(p, row, local);
    }
    if (candidates > 0 && Pool::member() == 0) refine(row, local, candidates);
  }

 private:
  using Row = RowTask<Order, u32>;
  using Pool = dpsort::Pool<Members, Threads>;
  using Stream = StreamedKeys<Order, u32, Threads>;

  struct CandidateIndex {
    const Local& local;
    u32 operator()(u32 slot) const { return local.candidates[slot].index; }
  };
  using Held = HeldItems<RadixKey, u32, Threads, Items, CandidateIndex>;

  // Each thread fills just the slots that it will read, so no barrier is needed.
  static DPSORT_INLINE void load_whole(const Row& row, Local& local) {
    RadixKey keys[Items];
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      keys[item] = Held::slot_of(item) < row.length ? row.keys[Held::slot_of(item)] : 0;
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item * Threads < row.length) local.candidates[Held::slot_of(item)] = {Held::slot_of(item), keys[item]};
    }
  }

  // Returns the number of candidates, or 0 if the winners were too many for the chip and are written already,
  // by index.
  static DPSORT_INLINE u32 collect(const Params& p, const Row& row, Local& local) {
    return collect_candidates<Members, Threads, kCapacity, SampleSize>(
        row, p.guesses, local,
        [&](const Stream& stream, const auto& bracket) { write_from_stream(row, local, stream, bracket); });
  }

  static DPSORT_INLINE void write_from_stream(const Row& row, Local& local, const Stream& stream,
                                              const typename Search::Range& bracket) {
    if (Pool::member() > 0) return;
    const auto out = row.output();
    if (row.wants_last_only()) return write_isolated(row, stream, bracket);
    filter_in_order(stream, bracket.cutoff(), local.search.scan(), 0u,
                    [&](u32 slot, RadixKey key, u32 index) { out.put(slot, key, index); });
  }

  static DPSORT_INLINE void refine(const Row& row, Local& local, u32 count) {
    DPSORT_ASSERT(row.k <= count && count <= kCapacity);
    Held held{count, {local}};
    KeyRange<RadixKey> own;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (!held.reaches(item)) break;
      held.set(item, row.radix_key(local.candidates[held.slot_of(item)].key), own);
    }
    const KeyRange<RadixKey> range = local.search.join(own);
    const auto bracket = local.search.shrink(held, Search::Range::around(range.low, range.high, row.length, count),
                                             {row.k, row.k, row.wants_last_only()});
    if (row.wants_last_only()) {
      write_isolated(row, held, bracket);
    } else {
      write_winners(row, local, held, range.low, bracket.cutoff());
    }
  }

  static DPSORT_INLINE void write_winners(const Row& row, Local& local, const Held& held, RadixKey best,
                                          Cutoff<RadixKey, u32> cutoff) {
    u32 wins = 0;  // A bit for each item.
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (!held.reaches(item)) break;
      set_bits_if(cutoff.admits(held.ranks[item], held.index(item)), wins, 1u << item);
    }
    const auto out = row.output();
    if (row.task.arrangement == Arrangement::kAnyOrder) {
      return for_each_winner(local, held, wins, [&](u32 slot, u32 item) {
        DPSORT_ASSERT(slot < row.k);
        const Candidate<u32, RadixKey> winner = local.candidates[held.slot_of(item)];
        out.put(slot, winner.key, winner.index);
      });
    }
    const bool by_rank = row.task.arrangement == Arrangement::kBestFirst;
    u32 indices[Items];
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) indices[item] = held.reaches(item) ? held.index(item) : 0;
    barrier();  // The winners take the candidates' memory.
    for_each_winner(local, held, wins, [&](u32 slot, u32 item) {
      DPSORT_ASSERT(slot < row.k);
      local.winners[slot] = {indices[item], by_rank ? held.ranks[item] : 0};
    });
    barrier();
    const KeyRange<RadixKey> range =
        by_rank ? KeyRange<RadixKey>{best, cutoff.key} : KeyRange<RadixKey>{0, row.length - 1};
    if (!sort_by_bins<Threads, Items>(local.winners, row.k, range, by_rank, local.search)) {
      sort_by_merging<Threads, Items>(local.winners, row.k);
    }
    for (u32 slot = thread_id(); slot < row.k; slot += Threads) row.put_by_index(out, slot, local.winners[slot].index);
  }

  // Calls put(slot, item), giving neighbouring lanes neighbouring slots.
  template <class Put>
  static DPSORT_INLINE void for_each_winner(Local& local, const Held& held, u32 wins, Put put) {
    const u32 total = subgroup_sum(count_ones(wins));
    u32 first = shuffle(lane_id() == 0 ? local_add(&local.emitted, total) : 0, 0);
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (!held.reaches(item)) break;
      const u32 winning_lanes = ballot(wins >> item & 1);
      if (wins >> item & 1) put(first + count_ones(winning_lanes & lanes_below()), item);
      first += count_ones(winning_lanes);
    }
  }
};

}  // namespace dpsort
