// Many work-groups select from each row, in a fixed series of launches. No group waits for another.
//
//   SplitGuess     one group guesses a cutoff
//   SplitCollect   all filter the row into a buffer, and count exactly
//   SplitRound     a round of radix select: over the buffer if the count verified it, else over the row
//   SplitWrite     all write the winners, in any order
//
// There are enough rounds for any input. Those that aren't needed end at once. For many winners, split_band.hpp has
// other forms of the second launch and the last.
#pragma once

#include "core/debug.hpp"
#include "select/filter.hpp"
#include "select/guess.hpp"

namespace dpsort {

template <class Order, class Index, u32 Threads>
struct SplitSelect {
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  using Row = RowTask<Order, Index>;
  using Search = GroupSearch<RadixKey, Index, Threads>;
  using Range = typename Search::Range;
  using Stream = StreamedKeys<Order, Index, Threads>;
  static constexpr u32 kStaged = 2048;
  static constexpr u32 kBufferedItems = 4;

  struct alignas(64) RowState {
    BandOfRow<RadixKey, Index> guess;  // Its front is all zeros if the winners are collected whole.
    Index ahead;                       // The keys before the band, which are only counted.
    Index collected;
    Index written;
  };
  struct alignas(64) RoundState {
    Range bracket;
    Index bins[kSearchBins];
  };
  struct Params {
    SelectTask<Order> task;
    RowState* row_states;
    RoundState* round_states;                // [row][round]
    Candidate<Index, RadixKey>* candidates;  // [row][capacity]
    Index capacity;
    u32 rounds;
    u32 round;
    u32 groups_per_row;
    u32 chunk_size;
  };
  struct Local {
    Search search;
    Candidate<u32, RadixKey> staged[kStaged];
    u32 counters[2];
    Index first_slot;
  };

  // Candidates in global memory.
  struct Buffered {
    Order order;
    const Candidate<Index, RadixKey>* candidates;
    u32 size;

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      for (u32 place = thread_id(); place < size; place += Threads) {
        visit(order.radix_key(candidates[place].key), candidates[place].index);
      }
    }
  };

  // One group's share of a row.
  struct Share {
    const Params& p;
    Local& local;
    const Row row;
    const u32 member;

    Share(const Params& params, Local& memory)
        : p(params), local(memory), row(p.task, group_id() / p.groups_per_row), member(group_id() % p.groups_per_row) {}

    RowState& state() const { return p.row_states[row.number]; }
    RoundState& round_state(u32 round) const { return p.round_states[row.number * p.rounds + round]; }
    Candidate<Index, RadixKey>* buffer() const { return p.candidates + row.number * p.capacity; }
    Goal<Index> goal() const { return {row.k, row.k, row.wants_last_only()}; }
    bool guess_held() const {
      return state().ahead < row.k && row.k - state().ahead <= state().collected && state().collected <= p.capacity;
    }

    DPSORT_INLINE void write_padding_or_whole_row() const {
      row.write_padding_or_whole_row(u64(member) * Threads + thread_id(), u64(p.groups_per_row) * Threads);
    }

    template <class Visit>
    DPSORT_INLINE void for_each_row_chunk(Visit visit) const {
      for (u64 begin = u64(member) * p.chunk_size; begin < row.length; begin += u64(p.groups_per_row) * p.chunk_size) {
        visit(Stream{p.task.order, row.keys, Index(begin), u32(lesser<u64>(p.chunk_size, row.length - begin))});
      }
    }

    template <class Visit>
    DPSORT_INLINE void for_each_buffer_chunk(Visit visit) const {
      constexpr u32 kChunk = Threads * kBufferedItems;
      const Index count = state().collected;
      for (u64 begin = u64(member) * kChunk; begin < count; begin += u64(p.groups_per_row) * kChunk) {
        visit(Buffered{p.task.order, buffer() + begin, u32(lesser<u64>(kChunk, count - begin))});
      }
    }

    template <class Visit>
    DPSORT_INLINE void for_each_chunk(Visit visit) const {
      if (guess_held()) {
        for_each_buffer_chunk(visit);
      } else {
        for_each_row_chunk(visit);
      }
    }

    // Every group works this out for itself from the last round's bins, which spares a launch or a wait.
    DPSORT_INLINE Range bracket_after(u32 rounds) const {
      if (rounds == 0) {
        if (!guess_held()) return Range::around(0, kHighestKey<Key>, row.length, row.length);
        const RowState& own = state();
        return {own.guess.front.key, own.guess.back.key, 0, row.length - 1, own.ahead, own.ahead + own.collected};
      }
      const RoundState& last = round_state(rounds - 1);
      Range bracket = last.bracket;
      if (!bracket.meets(goal())) local.search.step(bracket, goal(), [&](u32 bin) { return last.bins[bin]; });
      return bracket;
    }

    // Calls put(slot, key, index) for what the cutoff admits, with slots from `total`, while they stay under `limit`.
    template <class Put>
    DPSORT_INLINE void append_admitted(Cutoff<RadixKey, Index> cutoff, Index* total, Index limit, Put put) const {
      for_each_row_chunk([&](const Stream& chunk) {
        append(chunk, total, limit, put,
               [&](u32* counter, u32 room, auto store) { filter_keys(chunk, cutoff, counter, room, store); });
      });
    }

    // The same for one chunk, and any filter(counter, room, store) that works as `Filter` does. The finds gather in
    // local memory, to cost one global atomic. If they overflow it, the chunk is filtered again.
    template <class Put, class AnyFilter>
    DPSORT_INLINE void append(const Stream& chunk, Index* total, Index limit, Put put, AnyFilter filter) const {
      if (thread_id() < 2) local.counters[thread_id()] = 0;
      barrier();
      filter(&local.counters[0], kStaged,
             [&](u32 slot, RadixKey key, u32 place) { local.staged[slot] = {place, key}; });
      barrier();
      const u32 count = local.counters[0];
      if (thread_id() == 0) local.first_slot = count ? global_add(total, Index(count)) : 0;
      barrier();
      const Index first = local.first_slot;
      if (count > kStaged && first + count <= limit) {
        filter(&local.counters[1], count,
               [&](u32 slot, RadixKey key, u32 place) { put(first + slot, key, chunk.begin + place); });
      } else if (first + count <= limit) {
        for (u32 slot = thread_id(); slot < count; slot += Threads) {
          put(first + slot, local.staged[slot].key, chunk.begin + local.staged[slot].index);
        }
      }
      barrier();
    }
  };
};

template <class Order, class Index, u32 Threads, u32 SampleSize, bool IsBand>
struct SplitGuess : SplitSelect<Order, Index, Threads> {
  using Base = SplitSelect<Order, Index, Threads>;

  static void run(const typename Base::Params& p, typename Base::Local& local) {
    const typename Base::Share share(p, local);
    if (share.row.needs_no_choice()) return;
    for (u32 round = 0; round < p.rounds; ++round) {
      for (u32 bin = thread_id(); bin < kSearchBins; bin += Threads) share.round_state(round).bins[bin] = 0;
    }
    // Where there is no guess, this one admits at most a key.
    typename Base::RowState state{};
    if constexpr (SampleSize > 0) {
      local.search.clear();
      Guess<Order, Index, Threads, SampleSize> guess(share.row, p.capacity, 1);
      if constexpr (IsBand) {
        state.guess = guess.band(local.search);
      } else if (guess.has_next()) {
        state.guess.back = guess.next(local.search);
      }
    }
    if (thread_id() == 0) share.state() = state;
  }
};

template <class Order, class Index, u32 Threads>
struct SplitCollect : SplitSelect<Order, Index, Threads> {
  using Base = SplitSelect<Order, Index, Threads>;

  static void run(const typename Base::Params& p, typename Base::Local& local) {
    const typename Base::Share share(p, local);
    if (share.row.needs_no_choice()) return;
    auto* buffer = share.buffer();
    share.append_admitted(share.state().guess.back, &share.state().collected, p.capacity,
                          [=](Index slot, typename Order::RadixKey key, Index index) { buffer[slot] = {index, key}; });
  }
};

template <class Order, class Index, u32 Threads>
struct SplitRound : SplitSelect<Order, Index, Threads> {
  using Base = SplitSelect<Order, Index, Threads>;

  static void run(const typename Base::Params& p, typename Base::Local& local) {
    const typename Base::Share share(p, local);
    if (share.row.needs_no_choice()) return;
    DPSORT_COUNT_IF(p.round == 0 && share.member == 0 && !share.guess_held(), kSplitGuessMissed);
    const auto bracket = share.bracket_after(p.round);
    auto& state = share.round_state(p.round);
    if (share.member == 0 && thread_id() == 0) state.bracket = bracket;
    if (bracket.meets(share.goal())) return;

    local.search.clear();
    barrier();
    share.for_each_chunk([&](const auto& chunk) { local.search.count(chunk, bracket); });
    barrier();
    for (u32 bin = thread_id(); bin < kSearchBins; bin += Threads) {
      if (const Index count = local.search.take(bin)) global_add(&state.bins[bin], count);
    }
  }
};

template <class Order, class Index, u32 Threads>
struct SplitWrite : SplitSelect<Order, Index, Threads> {
  using Base = SplitSelect<Order, Index, Threads>;
  using RadixKey = typename Order::RadixKey;

  static void run(const typename Base::Params& p, typename Base::Local& local) {
    const typename Base::Share share(p, local);
    const auto& row = share.row;
    share.write_padding_or_whole_row();
    if (row.needs_no_choice()) return;
    const auto bracket = share.bracket_after(p.rounds);
    DPSORT_ASSERT(bracket.meets(share.goal()));
    const auto out = row.output();
    if (row.wants_last_only()) {
      share.for_each_chunk([&](const auto& chunk) { write_isolated(row, chunk, bracket); });
    } else if (share.guess_held()) {
      share.for_each_buffer_chunk([&](const auto& chunk) { write_buffered(share, chunk, bracket.cutoff()); });
    } else {
      share.append_admitted(bracket.cutoff(), &share.state().written, row.k,
                            [&](Index slot, RadixKey key, Index index) { out.put(slot, key, index); });
    }
  }

 private:
  static DPSORT_INLINE void write_buffered(const typename Base::Share& share, const typename Base::Buffered& chunk,
                                           Cutoff<RadixKey, Index> cutoff) {
    u32 wins = 0;
    chunk.for_each([&](RadixKey rank, Index index) { wins += cutoff.admits(rank, index); });
    if (!any_lane(wins > 0)) return;
    const u32 inclusive = subgroup_inclusive_sum(wins);
    const Index first = lane_id() == kLanes - 1 ? global_add(&share.state().written, Index(inclusive)) : 0;
    Index slot = shuffle(first, kLanes - 1) + (inclusive - wins);
    DPSORT_ASSERT(slot + wins <= share.row.k);
    const auto out = share.row.output();
    for (u32 place = thread_id(); place < chunk.size; place += Threads) {
      const auto candidate = chunk.candidates[place];
      if (cutoff.admits(chunk.order.radix_key(candidate.key), candidate.index))
        out.put(slot++, candidate.key, candidate.index);
    }
  }
};

}  // namespace dpsort
