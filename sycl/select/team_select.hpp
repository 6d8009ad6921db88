// A team selects from each row, which it holds in registers: one read, and as a rule five barriers.
//
// The members share the row's true length evenly. A sample guesses where the k-th key lies, so that one round of the
// search usually leaves only a few finalists. Each member writes its own keys ahead of those, and the first member
// ranks the finalists.
#pragma once

#include "core/bit_sets.hpp"
#include "core/pool.hpp"
#include "core/sample.hpp"
#include "core/subgroup_sort.hpp"
#include "select/task.hpp"
#include "select/team_search.hpp"

namespace dpsort {

// Rows have up to Members * Threads * Items keys. The winners come in any order.
template <class Order, u32 Members, u32 Threads, u32 Items>
class TeamSelect {
  static_assert(Items <= kBitsIn<u32>, "one word has a bit for each item");
  static_assert(Threads * Items < 1 << 16, "places in a slice, and their number, have 16 bits");

  using Team = dpsort::Team<Members, Threads>;
  using Rank = typename Order::Rank;
  using Row = RowTask<Order, u32>;
  static constexpr bool kIsShortOfRegisters = Items * sizeof(Rank) > 16 * sizeof(u32);
  using Search = TeamSearch<typename Order::Key, Members, Threads, lesser(Members, kIsShortOfRegisters ? 2u : 16u)>;
  using Found = typename Search::Found;
  static constexpr u32 kMostFinalists = 4 * kLanes;

  using Finalists = typename Team::template Inbox<Ranked<Rank>, kMostFinalists>;

  struct Lists {
    u32 counts;  // This member's finalists in the upper half, and its winners.
    u16 winners[Threads * Items];
  };

 public:
  struct Params {
    SelectTask<Order> task;
    u64 first_row;
  };
  struct Local {
    Search search;
    GroupRange<Rank, Threads * Team::kMembersInGroup> range;
    Finalists finalists;
    Lists lists[Team::kMembersInGroup];
  };

  static void run(const Params& p, Local& local) {
    const Row row(p.task, p.first_row + Team::number());
    row.write_padding_or_whole_row(Team::member() * Threads + Team::thread(), Members * Threads);
    if (row.needs_no_choice()) return;

    const Rank sampled = row.keys[SamplePlaces<u32, Threads>{row.length}(Team::thread())];
    Slice slice(row);
    local.search.prepare();
    local.finalists.open();
    if (Team::thread() == 0) Team::own(local.lists).counts = 0;
    const RankRange<Rank> guess = guess_range(row, row.rank(sampled), local);
    slice.rank_keys(row);

    const Found found = local.search.shrink(slice, guess, row.length, row.k, kMostFinalists);
    Team::stop_reading();
    list_keys(slice, found, local);
    barrier();
    if (!row.wants_last_only()) write_winners(row, slice.begin, found, Team::own(local.lists));
    if (Team::member() == 0) write_finalists(row, found, local.finalists);
    Team::wait_for_others();
  }

 private:
  // This member's part of the row.
  struct Slice : RowPart {
    Rank ranks[Items];

    // Starts the loads. Nothing waits for them until `rank_keys`.
    DPSORT_INLINE explicit Slice(const Row& row) : RowPart(part_of_row<Members>(row.length, Team::member())) {
      const auto* keys = row.keys + begin + Team::thread();
      for_each_item([&](u32 item) { ranks[item] = keys[item * Threads]; });
    }

    static u32 place_of(u32 item) { return item * Threads + Team::thread(); }

    // A bit for each of this thread's items whose index is lower.
    u32 items_before(u32 index) const {
      const u32 count = divide_up(index - lesser(index, begin + Team::thread()), Threads);
      return (u64(1) << lesser(count, Items)) - 1;
    }

    template <class Visit>
    DPSORT_INLINE void for_each_item(Visit visit) const {
      const i32 remaining = size - Team::thread();
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (i32(item * Threads) >= remaining) break;
        visit(item);
      }
    }

    // Registers can't be picked at run time.
    DPSORT_INLINE Rank rank_of(u32 wanted) const {
      Rank rank = 0;
      for_each_item([&](u32 item) { rank = opaque(wanted) == item ? ranks[item] : rank; });
      return rank;
    }

    DPSORT_INLINE void rank_keys(const Row& row) {
      for_each_item([&](u32 item) { ranks[item] = row.rank(ranks[item]); });
    }

    struct Clamped {
      const Slice& slice;
      Rank best;

      template <class Visit>
      DPSORT_INLINE void for_each(Visit visit) const {
        slice.for_each_item([&](u32 item) { visit(greater(slice.ranks[item], best), slice.begin + place_of(item)); });
      }
    };
    Clamped no_better_than(Rank best) const { return {*this, best}; }
  };

  // Lanes form sets of up to 2 * length / k samples. The worst of the sets' best is then likely behind the k-th key,
  // and not by far. The best of all may be behind it too, so the range is doubled. Every member finds the same.
  static DPSORT_INLINE RankRange<Rank> guess_range(const Row& row, Rank best, Local& local) {
    DPSORT_UNROLL
    for (u32 set = 2; set <= kLanes; set *= 2) {
      const Rank other = shuffle_xor(best, kLanes / set);
      if (set * row.k <= 2 * row.length) best = lesser(best, other);
    }
    const RankRange<Rank> range = local.range.join({best, best});
    const Rank high = greater<Rank>(range.high, 1);
    return {lesser<Rank>(range.low - lesser(range.low, high - range.low), high - 1), high};
  }

  // Returns where this lane's slots end. A sub-group makes one atomic addition.
  static DPSORT_INLINE u32 claim_slots(u32& total, u32 count) {
    const u32 through = subgroup_inclusive_sum(count);
    const u32 first = lane_id() == kLanes - 1 ? local_add(&total, through) : 0;
    return shuffle(first, kLanes - 1) + through;
  }

  static DPSORT_INLINE void list_keys(const Slice& slice, const Found& found, Local& local) {
    const auto& bracket = found.bracket;
    u32 better = 0, no_worse = 0;
    slice.for_each_item([&](u32 item) {
      set_bits_if(slice.ranks[item] < bracket.low, better, 1u << item);
      set_bits_if(slice.ranks[item] <= bracket.high, no_worse, 1u << item);
    });
    const u32 wins = better | (no_worse & slice.items_before(bracket.first));
    const u32 inside = no_worse & slice.items_before(bracket.last + 1) & ~wins;

    Lists& own = Team::own(local.lists);
    const u32 ends = claim_slots(own.counts, count_ones(inside) << 16 | count_ones(wins));
    u32 winner_slot = ends & 0xFFFF, finalist_slot = found.earlier_inside + (ends >> 16);
    for_each_set_bit(inside, [&](u32 item) {
      local.finalists.send(--finalist_slot, {slice.begin + Slice::place_of(item), slice.rank_of(item)});
    });
    for_each_set_bit(wins, [&](u32 item) { own.winners[--winner_slot] = Slice::place_of(item); });
  }

  static DPSORT_INLINE void write_winners(const Row& row, u32 begin, const Found& found, const Lists& own) {
    const auto out = row.output();
    const u32 count = own.counts & 0xFFFF;
    for (u32 slot = Team::thread(); slot < count; slot += Threads) {
      row.put_by_index(out, found.earlier_before + slot, begin + own.winners[slot]);
    }
  }

  // Each sub-group takes a finalist at a time, and counts those ahead of it.
  static DPSORT_INLINE void write_finalists(const Row& row, const Found& found, Finalists& finalists) {
    const u32 count = found.bracket.through - found.bracket.before;
    const u32 first_written = row.wants_last_only() ? row.k - 1 : 0;
    finalists.receive(count);
    DPSORT_NO_UNROLL
    for (u32 number = Team::subgroup(); number < count; number += Threads / kLanes) {
      const Ranked<Rank> finalist = finalists.items[number];
      u32 ahead = 0;
      DPSORT_NO_UNROLL
      for (u32 other = lane_id(); other < count; other += kLanes) ahead += finalists.items[other].precedes(finalist);
      const u32 place = found.bracket.before + subgroup_sum(ahead);
      if (lane_id() == 0 && first_written <= place && place < row.k) {
        row.put_by_index(row.output(), place - first_written, finalist.index);
      }
    }
  }
};

}  // namespace dpsort
