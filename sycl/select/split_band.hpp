// The split path for many winners. It keeps only a band around the k-th key, and reads the row again for the winners,
// which it leaves in the order of their indices. Each group has one span of the row.
//
//   SplitCollectBand    counts the span's keys ahead of the band, and collects those inside it
//   SplitTally          after the rounds, adds the band's winners to their spans' counts; with no band, counts them all
//   SplitWriteInOrder   writes the span's winners after those of the earlier spans
#pragma once

#include "core/debug.hpp"
#include "core/thread_sums.hpp"
#include "select/in_order.hpp"
#include "select/split_select.hpp"

namespace dpsort {

template <class Order, class Index, u32 Threads>
struct SplitSpans : SplitSelect<Order, Index, Threads> {
  using Base = SplitSelect<Order, Index, Threads>;
  using Share = typename Base::Share;

  struct Params : Base::Params {
    Index* tallies;  // For each group.
  };
  struct Local : Base::Local {
    ThreadSums<Index, Threads> sums;
  };

  // A search of the buffer never saw the ties that the guess cut off, so its cutoff alone may admit them.
  static DPSORT_INLINE Cutoff<typename Order::RadixKey, Index> cutoff_for_row(const Share& share) {
    const auto found = share.bracket_after(share.p.rounds).cutoff(), guess = share.state().guess.back;
    return share.guess_held() && found.admits(guess.key, guess.index) ? guess : found;
  }

  static Index span_of(const Share& share) {
    return divide_up<u64>(share.row.length, share.p.groups_per_row * kLanes) * kLanes;
  }

  template <class Visit>
  static DPSORT_INLINE void for_each_chunk_of_span(const Share& share, u64 chunk_size, Visit visit) {
    const u64 span = span_of(share), end = lesser<u64>((share.member + 1) * span, share.row.length);
    for (u64 begin = share.member * span; begin < end; begin += chunk_size) {
      visit(typename Base::Stream{share.p.task.order, share.row.keys, Index(begin),
                                  u32(lesser(chunk_size, end - begin))});
    }
  }
};

template <class Order, class Index, u32 Threads>
struct SplitCollectBand : SplitSpans<Order, Index, Threads> {
  using Base = SplitSpans<Order, Index, Threads>;
  using RadixKey = typename Order::RadixKey;
  static constexpr u32 kChunk = 12 * Base::kStaged;  // A band has about a twentieth of the keys.

  static void run(const typename Base::Params& p, typename Base::Local& local) {
    const typename Base::Share share(p, local);
    if (share.row.needs_no_choice()) return;
    const auto band = share.state().guess;
    if (band.front.admits(band.back.key, band.back.index)) return;  // There is no band.

    Index ahead = 0;
    const auto put = [buffer = share.buffer()](Index slot, RadixKey key, Index index) { buffer[slot] = {index, key}; };
    Base::for_each_chunk_of_span(share, kChunk, [&](const auto& chunk) {
      u32 ahead_in_chunk;
      share.append(chunk, &share.state().collected, p.capacity, put, [&](u32* counter, u32 room, auto store) {
        ahead_in_chunk = sift(chunk, band, counter, room, store);
      });
      ahead += ahead_in_chunk;
    });
    const Index total = local.sums.of(ahead).total;
    if (thread_id() > 0) return;
    p.tallies[group_id()] = total;
    global_add(&share.state().ahead, total);
  }

 private:
  struct Ahead {
    decltype(Order{}.up_to(0)) keys;
    bool has_any;

    bool holds(RadixKey key) const { return has_any & keys.holds(key); }
  };

  // Returns how many of this thread's keys are ahead. The two cutoffs' indices cut the chunk into three stretches, in
  // each of which a key's rank alone decides.
  template <class Store>
  static DPSORT_INLINE u32 sift(const typename Base::Stream& chunk, const BandOfRow<RadixKey, Index>& band,
                                u32* counter, u32 room, Store store) {
    const Filter<Order, Threads, Store> filter(chunk.order, counter, room, store);
    const u32 front_ties = tying_keys_of(chunk, band.front), back_ties = tying_keys_of(chunk, band.back);
    u32 ahead = 0;
    DPSORT_NO_UNROLL
    for (u32 begin = 0, end; begin < chunk.size; begin = end) {
      const bool front_is_strict = begin >= front_ties, back_is_strict = begin >= back_ties;
      end = lesser(front_is_strict ? chunk.size : front_ties, back_is_strict ? chunk.size : back_ties);
      if (band.back.key < back_is_strict) continue;
      const Ahead front{chunk.order.up_to(band.front.key - front_is_strict), band.front.key >= front_is_strict};
      ahead += filter.filter({chunk.row + chunk.begin + begin, end - begin}, begin,
                             chunk.order.up_to(band.back.key - back_is_strict), front);
    }
    return ahead;
  }
};

template <class Order, class Index, u32 Threads>
struct SplitTally : SplitSpans<Order, Index, Threads> {
  using Base = SplitSpans<Order, Index, Threads>;
  using RadixKey = typename Order::RadixKey;

  static void run(const typename Base::Params& p, typename Base::Local& local) {
    const typename Base::Share share(p, local);
    if (share.row.needs_no_choice()) return;
    const auto cutoff = Base::cutoff_for_row(share);
    if (share.guess_held()) return add_band(p, share, cutoff);
    Index wins = 0;
    Base::for_each_chunk_of_span(share, p.chunk_size, [&](const auto& chunk) {
      chunk.for_each([&](RadixKey rank, Index index) { wins += cutoff.admits(rank, index); });
    });
    const Index total = local.sums.of(wins).total;
    if (thread_id() == 0) p.tallies[group_id()] = total;
  }

 private:
  // The search's bins serve, one for each span.
  static DPSORT_INLINE void add_band(const typename Base::Params& p, const typename Base::Share& share,
                                     Cutoff<RadixKey, Index> cutoff) {
    auto& search = share.local.search;
    const Index span = Base::span_of(share);
    DPSORT_ASSERT(p.groups_per_row <= kSearchBins);
    search.clear();
    barrier();
    share.for_each_buffer_chunk([&](const auto& chunk) {
      chunk.for_each([&](RadixKey rank, Index index) {
        if (cutoff.admits(rank, index)) local_add(search.bins() + index / span, 1);
      });
    });
    barrier();
    for (u32 member = thread_id(); member < p.groups_per_row; member += Threads) {
      if (const Index wins = search.take(member)) global_add(&p.tallies[group_id() - share.member + member], wins);
    }
  }
};

template <class Order, class Index, u32 Threads>
struct SplitWriteInOrder : SplitSpans<Order, Index, Threads> {
  using Base = SplitSpans<Order, Index, Threads>;

  static void run(const typename Base::Params& p, typename Base::Local& local) {
    const typename Base::Share share(p, local);
    share.write_padding_or_whole_row();
    if (share.row.needs_no_choice()) return;
    const auto cutoff = Base::cutoff_for_row(share);
    Index earlier = 0;
    for (u32 other = thread_id(); other < share.member; other += Threads) earlier += p.tallies[group_id() - 1 - other];
    Index next = local.sums.of(earlier).total;
    const auto out = share.row.output();
    Base::for_each_chunk_of_span(share, p.chunk_size, [&](const auto& chunk) {
      next = filter_in_order(chunk, cutoff, local.search.scan(), next,
                             [&](Index slot, typename Order::RadixKey key, Index index) { out.put(slot, key, index); });
    });
    DPSORT_ASSERT(share.member + 1 < p.groups_per_row ? next <= share.row.k : next == share.row.k);
  }
};

}  // namespace dpsort
