// A team selects from each row, in one read and with few barriers. The winners come in any order.
//
// Every member makes the same guess, and keeps the keys that it admits from the member's part of the row. One round of
// the search over those usually leaves only a few finalists. Each member writes its own keys ahead of them, and the
// first member ranks the finalists. If the guess admits too few or too many, the search reads the row in each round.
#pragma once

#include "core/pool.hpp"
#include "select/filter.hpp"
#include "select/quick_guess.hpp"
#include "select/task.hpp"
#include "select/team_search.hpp"

namespace dpsort {

// A member holds up to Threads * Items keys.
template <class Order, u32 Members, u32 Threads, u32 Items, u32 Sets>
class TeamSelect {
  static constexpr u32 kCapacity = Threads * Items, kMostFinalists = 4 * kLanes, kSamplesPerThread = 4;

  using Team = dpsort::Team<Members, Threads>;
  using Key = typename Order::Key;
  using Rank = typename Order::Rank;
  using Row = RowTask<Order, u32>;
  using Item = Candidate<u32, Rank>;
  using Guess = QuickGuess<Row, Threads, Sets, kSamplesPerThread>;
  using Search = TeamSearch<Key, Members, Threads>;
  using Found = typename Search::Found;
  using Finalists = typename Team::template Inbox<Item, kMostFinalists>;

  struct Memory {
    Item candidates[kCapacity];
    typename Guess::Memory guess;
    u32 collected;
    u32 winners;
    u32 finalists;
  };

 public:
  struct Params {
    SelectTask<Order> task;
    u64 first_row;
    u32 prefetched;  // The keys of its part that a member asks the cache for while it guesses.
  };
  struct Local {
    Memory members[Team::kMembersInGroup];
    Search search;
    Finalists finalists;
  };

  static void run(const Params& p, Local& local) {
    const Row row(p.task, p.first_row + Team::number());
    if (!row.needs_no_choice()) select(row, p.prefetched, local);
    row.write_padding_or_whole_row(Team::member() * Threads + Team::thread(), Team::size() * Threads);
  }

 private:
  // A member's candidates, or its whole part of the row. Ranks better than `best` count as that.
  template <bool IsHeld>
  struct Source {
    const Row& row;
    const Item* candidates;
    RowPart part;
    Rank best;

    Source no_better_than(Rank rank) const { return {row, candidates, part, rank}; }

    template <class Visit>
    DPSORT_INLINE void for_each_item(Visit visit) const {
      if constexpr (IsHeld) {
        DPSORT_NO_UNROLL
        for (u32 slot = Team::thread(); slot < part.size; slot += Threads) visit(candidates[slot]);
      } else {
        _Pragma("unroll 4") for (u32 place = Team::thread(); place < part.size; place += Threads) {
          visit(Item{part.begin + place, row.keys[part.begin + place]});
        }
      }
    }

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      for_each_item([&](Item item) { visit(greater(row.rank(item.key), best), item.index); });
    }
  };

  static DPSORT_INLINE void select(const Row& row, u32 prefetched, Local& local) {
    Memory& own = Team::own(local.members);
    const Guess guess(row, Team::thread());
    const RowPart part = part_of_row<Team>(row.length);
    if (Team::thread() == 0) {
      prefetch_items(row.keys + part.begin, lesser(part.size, prefetched));
      own.collected = own.winners = own.finalists = 0;
    }
    local.search.prepare(0);
    local.finalists.open();
    guess.finish(own.guess);

    const Source<true> held{row, own.candidates, {0, collect(row, part, local)}, 0};
    const Found found = local.search.shrink(held, range_around(own.guess), row.length, row.k, kMostFinalists);
    if (found.bracket.through <= row.length) return write(held, found, local);

    const Source<false> streamed{row, nullptr, part, 0};
    local.search.prepare_again();
    write(streamed, local.search.shrink(streamed, {0, kHighestRank<Key>}, row.length, row.k, kMostFinalists), local);
  }

  // Returns how many candidates this member has. With too many, it has none, and makes the search fail.
  static DPSORT_INLINE u32 collect(const Row& row, RowPart part, Local& local) {
    Memory& own = Team::own(local.members);
    const StreamedKeys<Order, u32, Threads> keys{row.task.order, row.keys, part.begin, part.size};
    filter_keys(keys, own.guess.cutoff, &own.collected, kCapacity,
                [&](u32 slot, Rank key, u32 place) { own.candidates[slot] = {part.begin + place, key}; });
    barrier();
    if (own.collected <= kCapacity) return own.collected;
    local.search.give_up();
    return 0;
  }

  // The k-th key may be better than the whole sample, so the range is doubled. It has more than one rank.
  static DPSORT_INLINE RankRange<Rank> range_around(const typename Guess::Memory& guess) {
    const Rank high = greater<Rank>(guess.cutoff.rank, 1);
    return {lesser<Rank>(guess.best - lesser(guess.best, high - guess.best), high - 1), high};
  }

  template <bool IsHeld>
  static DPSORT_INLINE void write(const Source<IsHeld>& source, const Found& found, Local& local) {
    Team::stop_reading();
    const Row& row = source.row;
    const auto out = row.output();
    const auto& bracket = found.bracket;
    Memory& own = Team::own(local.members);
    source.for_each_item([&](Item item) {
      const Rank rank = row.rank(item.key);
      if (!bracket.cutoff().admits(rank, item.index)) return;
      if (bracket.holds(rank, item.index)) {
        local.finalists.send(found.earlier_inside + local_add(&own.finalists, 1), item);
      } else if (!row.wants_last_only()) {
        out.put(found.earlier_before + local_add(&own.winners, 1), item.key, item.index);
      }
    });
    local.finalists.close();
    if (Team::member() == 0)
      write_finalists(row, out, bracket.before, bracket.through - bracket.before, local.finalists);
    Team::wait_for_others();
  }

  static DPSORT_INLINE void write_finalists(const Row& row, const typename Row::Output& out, u32 before, u32 count,
                                            Finalists& finalists) {
    const u32 first_written = row.wants_last_only() ? row.k - 1 : 0;
    const Item* items = finalists.receive(count);
    place_each<Threads, kMostFinalists>(
        Team::thread(), count,
        [&](u32 number) { return Ranked<Rank>{items[number].index, row.rank(items[number].key)}; },
        [&](u32 number, u32 place) {
          if (first_written <= before + place && before + place < row.k)
            out.put(before + place - first_written, items[number].key, items[number].index);
        });
  }
};

}  // namespace dpsort
