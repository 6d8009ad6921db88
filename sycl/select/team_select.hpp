// A team selects from each row, in one read and with few barriers. The winners come in any order.
//
// Every member makes the same guess from a sample, and keeps its part of the row: in registers if that is short, and
// otherwise just the keys that the guess admits. One round of the search over those usually leaves only a few
// finalists. Each member writes its own keys ahead of them, and the first member ranks the finalists. A wrong guess is
// followed by a second. If that is wrong too, the search starts again on the whole row, and reads it in each round.
#pragma once

#include "core/debug.hpp"
#include "core/pool.hpp"
#include "select/filter.hpp"
#include "select/held_part.hpp"
#include "select/scouts.hpp"
#include "select/task.hpp"
#include "select/team_search.hpp"

namespace dpsort {

// A thread keeps up to `Items` candidates, or `HeldItems` keys in registers. Up to `NearPages` entries of an int32 page
// table are copied to local memory, since each meeting empties the nearest cache.
template <class Order, u32 Members, u32 Threads, u32 Items, u32 Sets, u32 HeldItems, u32 NearPages, bool HasScouts>
class TeamSelect {
  static_assert(!HasScouts || Members == 1);
  static constexpr u32 kCapacity = Threads * Items, kMostFinalists = 4 * kLanes, kGuesses = 2;

  using Team = dpsort::Team<Members, Threads>;
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  using Row = RowTask<Order, u32>;
  using Item = Candidate<u32, RadixKey>;
  using Guess = QuickGuess<Row, Threads, Sets>;
  using Reports = dpsort::Reports<Order, Threads, Sets>;
  using Held = HeldPart<Row, Team, Threads, greater(HeldItems, 1u)>;
  using Search = TeamSearch<Key, Members, Threads>;
  using Found = typename Search::Found;
  using Finalists = typename Team::template Inbox<IndexedKey<RadixKey>, kMostFinalists>;

  struct Memory {
    union {
      Item candidates[kCapacity];
      typename Held::Memory held;
    };
    typename Guess::Memory guess;
    u32 collected;
    u32 winners;
    u32 finalists;
  };

 public:
  struct Params {
    SelectTask<Order> task;
    u64 first_row;
    u32 prefetched;    // The keys of its part that a member asks the cache for while it guesses.
    u32 asked_ahead;   // The keys that it asks for before it knows the row's length.
    u32 longest_held;  // The longest row to hold in registers, if it fits.
    Reports reports;
  };
  struct Local {
    Memory members[Team::kMembersInGroup];
    Search search;
    Finalists finalists;
    typename Held::Ranges ranges;
    i32 pages[greater(NearPages, 1u)];
  };

  // The members share the row's start, which is the likeliest part to lie within its length.
  static void ask_ahead(const Params& p) {
    const u32 begin = Team::member() * p.asked_ahead;
    if (Team::thread() > 0 || begin >= p.task.columns) return;
    const Key* keys = p.task.keys.template row<Key>(p.first_row + Team::number());
    prefetch_items(keys + begin, lesser<u32>(p.asked_ahead, p.task.columns - begin));
  }

  static void run(const Params& p, Local& local) {
    const Row row(p.task, p.first_row + Team::number());
    if (!row.needs_no_choice()) select(row, p, local);
    row.write_padding_or_whole_row(Team::member() * Threads + Team::thread(), Team::size() * Threads);
  }

 private:
  struct Collected {
    const Item* candidates;
    u32 size;

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      DPSORT_NO_UNROLL
      for (u32 slot = Team::thread(); slot < size; slot += Threads) visit(candidates[slot]);
    }
  };

  struct Streamed {
    const Key* keys;
    RowPart part;

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      _Pragma("unroll 4") for (u32 place = Team::thread(); place < part.size; place += Threads) {
        visit(Item{part.begin + place, keys[part.begin + place]});
      }
    }
  };

  // What the search needs of a member's candidates, or of its whole part of the row.
  template <bool IsFiltered, class Keys>
  struct Source {
    const Row& row;
    const typename Guess::Memory& guess;
    Keys items;

    u32 sample_size() const { return IsFiltered ? Sets : 0; }
    RadixKey sample(u32 number) const { return guess.bests[number].key; }
    u32 last_index_of(RadixKey rank) const {
      return IsFiltered && rank == guess.cutoff.key ? guess.cutoff.index : kLastIndex;
    }

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      items.for_each([&](Item item) { visit(row.radix_key(item.key), item.index); });
    }
  };

  template <bool IsFiltered, class Keys>
  static DPSORT_INLINE Source<IsFiltered, Keys> source_of(const Row& row, Local& local, Keys items) {
    return {row, Team::own(local.members).guess, items};
  }

  static DPSORT_INLINE void select(const Row& row, const Params& p, Local& local) {
    const bool is_held = HeldItems > 0 && row.length <= lesser(p.longest_held, Team::size() * Threads * HeldItems);
#ifdef DPSORT_CPU
    if constexpr (HeldItems > 0 && Members > 1) barrier();  // Or Intel's CPU compiler uses memory that it has freed.
#endif
    if (is_held) return select_held(row, local);
    if (select_filtered(row, p, local)) return;

    DPSORT_COUNT(kTeamStreamed);
    const auto streamed = source_of<false>(row, local, Streamed{row.keys, part_of_row<Team>(row.length)});
    write(streamed, local.search.shrink(streamed, {0, kHighestKey<Key>}, row.length, row.k, kMostFinalists), local);
  }

  static DPSORT_INLINE void prepare(const Row& row, Local& local) {
    if constexpr (NearPages > 0) {
      const u32 count = lesser(divide_up(row.length, row.task.map.page_size), NearPages);
      row.output().map.template start_copying_pages<Threads * Team::kMembersInGroup>(local.pages, count);
    }
    Memory& own = Team::own(local.members);
    if (Team::thread() == 0) own.collected = own.winners = own.finalists = 0;
    local.search.prepare(0);
    local.finalists.open();
  }

  static DPSORT_INLINE void prepare_again(Local& local) {
    DPSORT_COUNT(kTeamGuessMissed);
    if (Team::thread() == 0) Team::own(local.members).collected = 0;
    local.search.prepare_again();
  }

  static DPSORT_INLINE void select_held(const Row& row, Local& local) {
    DPSORT_COUNT(kTeamHeld);
    Held held(row, Team::own(local.members).held);
    prepare(row, local);
    KeyRange<RadixKey> guess = widened(held.guess_range(local.ranges));
    if constexpr (NearPages > 0) finish_copies();
    Found found;
    DPSORT_NO_UNROLL
    for (u32 attempt = 0; attempt < kGuesses; ++attempt) {
      found = local.search.shrink(held, guess, row.length, row.k, kMostFinalists);
      if (found.bracket.through <= row.length) break;
      guess = {guess.high, kHighestKey<Key>};  // Now every key counts.
      prepare_again(local);
    }

    Team::stop_reading();
    held.sift(found.bracket, [&](u32 number, IndexedKey<RadixKey> item) {
      DPSORT_ASSERT(found.earlier_inside + number < kMostFinalists);
      local.finalists.send(found.earlier_inside + number, item);
    });
    barrier();  // It closes the inbox too.
    const auto out = output(row, local);
    if (!row.wants_last_only())
      held.for_each_winner([&](u32 number, u32 index) { row.put_by_index(out, found.earlier_before + number, index); });
    finish(row, out, found, local);
  }

  // Returns whether a guess held.
  static DPSORT_INLINE bool select_filtered(const Row& row, const Params& p, Local& local) {
    Memory& own = Team::own(local.members);
    const Guess guess(row, Team::thread());
    const RowPart part = part_of_row<Team>(row.length);
    if (!HasScouts && Team::thread() == 0) prefetch_items(row.keys + part.begin, lesser(part.size, p.prefetched));
    prepare(row, local);
    u32 place = guess.first_place();
    if constexpr (HasScouts) {
      if (select_among(row, read_reports(row, p.reports, local), place, local)) return true;
      if (row.k > kCapacity / 2) return false;  // Only the scouts' lists have room.
    } else {
      guess.share_bests(own.guess);
    }
    DPSORT_NO_UNROLL
    for (u32 attempt = HasScouts ? 1 : 0; attempt < kGuesses; ++attempt) {
      guess.choose(own.guess, place);
      if (select_among(row, Collected{own.candidates, collect(row, part, local)}, place, local)) return true;
    }
    return false;
  }

  // If the candidates are too few or too many, it returns false and moves the guess's `place`.
  template <class Keys>
  static DPSORT_INLINE bool select_among(const Row& row, Keys candidates, u32& place, Local& local) {
    const auto source = source_of<true>(row, local, candidates);
    if constexpr (NearPages > 0) finish_copies();
    const KeyRange<RadixKey> range = widened({source.guess.best, source.guess.cutoff.key});
    const Found found = local.search.shrink(source, range, row.length, row.k, kMostFinalists);
    if (found.bracket.through <= row.length) {
      DPSORT_COUNT(kTeamFiltered);
      write(source, found, local);
      return true;
    }
    place = Guess::next_place(place, found.bracket.through == Search::Range::kUncounted);
    prepare_again(local);
    return false;
  }

  // If a list has overflowed, there are no candidates, and the search fails.
  static DPSORT_INLINE typename Reports::Share read_reports(const Row& row, const Reports& reports, Local& local) {
    typename Reports::Share share = reports.share(row.number);
    Guess::copy(reports.guess(row.number), Team::own(local.members).guess);
    if (barrier_and_any(share.size > reports.capacity)) {
      share.size = 0;
      local.search.give_up();
    }
    return share;
  }

  // Returns how many candidates this member has. With too many, it has none, and makes the search fail.
  static DPSORT_INLINE u32 collect(const Row& row, RowPart part, Local& local) {
    Memory& own = Team::own(local.members);
    const StreamedKeys<Order, u32, Threads> keys{row.task.order, row.keys, part.begin, part.size};
    filter_keys(keys, own.guess.cutoff, &own.collected, kCapacity,
                [&](u32 slot, RadixKey key, u32 place) { own.candidates[slot] = {part.begin + place, key}; });
    barrier();
    if (own.collected <= kCapacity) return own.collected;
    local.search.give_up();
    return 0;
  }

  // The k-th key may be better than the whole sample, so the range is doubled. It has more than one rank.
  static DPSORT_INLINE KeyRange<RadixKey> widened(KeyRange<RadixKey> sampled) {
    const RadixKey high = greater<RadixKey>(sampled.high, 1);
    return {lesser<RadixKey>(sampled.low - lesser(sampled.low, high - sampled.low), high - 1), high};
  }

  static DPSORT_INLINE typename Row::Output output(const Row& row, const Local& local) {
    typename Row::Output out = row.output();
    out.map.near_pages = local.pages, out.map.near_count = NearPages;
    return out;
  }

  template <bool IsFiltered, class Keys>
  static DPSORT_INLINE void write(const Source<IsFiltered, Keys>& source, const Found& found, Local& local) {
    Team::stop_reading();
    const Row& row = source.row;
    const auto out = output(row, local);
    const auto& bracket = found.bracket;
    Memory& own = Team::own(local.members);
    source.items.for_each([&](Item item) {
      const RadixKey rank = row.radix_key(item.key);
      if (!bracket.cutoff().admits(rank, item.index)) return;
      if (bracket.holds(rank, item.index)) {
        local.finalists.send(found.earlier_inside + local_add(&own.finalists, 1), {item.index, rank});
      } else if (!row.wants_last_only()) {
        out.put(found.earlier_before + local_add(&own.winners, 1), item.key, item.index);
      }
    });
    local.finalists.close();
    finish(row, out, found, local);
  }

  static DPSORT_INLINE void finish(const Row& row, const typename Row::Output& out, const Found& found, Local& local) {
    const u32 before = found.bracket.before;
    if (Team::member() == 0) write_finalists(row, out, before, found.bracket.through - before, local.finalists);
    Team::wait_for_others();
  }

  static DPSORT_INLINE void write_finalists(const Row& row, const typename Row::Output& out, u32 before, u32 count,
                                            Finalists& finalists) {
    const u32 first_written = row.wants_last_only() ? row.k - 1 : 0;
    const IndexedKey<RadixKey>* items = finalists.receive(count);
    place_each<Threads, kMostFinalists>(
        Team::thread(), count, [&](u32 number) { return items[number]; },
        [&](u32 number, u32 place) {
          if (first_written <= before + place && before + place < row.k)
            row.put_by_rank(out, before + place - first_written, items[number].key, items[number].index);
        });
  }
};

}  // namespace dpsort
