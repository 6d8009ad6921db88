// In place of SplitWrite, two launches that leave the winners in the order of their indices. Each group has one span of
// the row. It counts the winners there, and then writes them after those of the earlier spans.
#pragma once

#include "core/thread_sums.hpp"
#include "select/in_order.hpp"
#include "select/split_select.hpp"

namespace dpsort {

template <class Order, class Index, u32 Threads>
struct SplitInOrder : SplitSelect<Order, Index, Threads> {
  using Base = SplitSelect<Order, Index, Threads>;
  using Share = typename Base::Share;

  struct Params : Base::Params {
    Index* tallies;  // For each group.
  };
  struct Local : Base::Local {
    ThreadSums<Index, Threads> sums;
  };

  // A search of the buffer never saw the ties that the guess cut off, so its cutoff alone may admit them.
  static DPSORT_INLINE Cutoff<typename Order::Rank, Index> cutoff_for_row(const Share& share) {
    const auto found = share.bracket_after(share.p.rounds).cutoff(), guess = share.state().guess;
    return share.guess_held() && found.admits(guess.rank, guess.index) ? guess : found;
  }

  template <class Visit>
  static DPSORT_INLINE void for_each_chunk_of_span(const Share& share, Visit visit) {
    const u64 length = share.row.length, chunk_size = share.p.chunk_size;
    const u64 span = divide_up<u64>(length, share.p.groups_per_row * kLanes) * kLanes;
    const u64 end = lesser((share.member + 1) * span, length);
    for (u64 begin = share.member * span; begin < end; begin += chunk_size) {
      visit(typename Base::Stream{share.p.task.order, share.row.keys, Index(begin),
                                  u32(lesser(chunk_size, end - begin))});
    }
  }
};

template <class Order, class Index, u32 Threads>
struct SplitTally : SplitInOrder<Order, Index, Threads> {
  using Base = SplitInOrder<Order, Index, Threads>;

  static void run(const typename Base::Params& p, typename Base::Local& local) {
    const typename Base::Share share(p, local);
    if (share.row.needs_no_choice()) return;
    const auto cutoff = Base::cutoff_for_row(share);
    Index wins = 0;
    Base::for_each_chunk_of_span(share, [&](const auto& chunk) {
      chunk.for_each([&](typename Order::Rank rank, Index index) { wins += cutoff.admits(rank, index); });
    });
    const Index total = local.sums.of(wins).total;
    if (thread_id() == 0) p.tallies[group_id()] = total;
  }
};

template <class Order, class Index, u32 Threads>
struct SplitWriteInOrder : SplitInOrder<Order, Index, Threads> {
  using Base = SplitInOrder<Order, Index, Threads>;

  static void run(const typename Base::Params& p, typename Base::Local& local) {
    const typename Base::Share share(p, local);
    share.write_padding_or_whole_row();
    if (share.row.needs_no_choice()) return;
    const auto cutoff = Base::cutoff_for_row(share);
    Index earlier = 0;
    for (u32 other = thread_id(); other < share.member; other += Threads) earlier += p.tallies[group_id() - 1 - other];
    Index next = local.sums.of(earlier).total;
    const auto out = share.row.output();
    Base::for_each_chunk_of_span(share, [&](const auto& chunk) {
      next = filter_in_order(chunk, cutoff, local.search.scan(), next,
                             [&](Index slot, typename Order::Rank key, Index index) { out.put(slot, key, index); });
    });
  }
};

}  // namespace dpsort
