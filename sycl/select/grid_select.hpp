// The last launch of a search by many blocks: see grid_search.hpp.
#pragma once

#include "core/thread_sums.hpp"
#include "select/grid_search.hpp"
#include "select/write.hpp"

namespace dpsort {

// Each block writes its winners after those of the earlier blocks: by index, or else from its cache if they are there.
template <class Order, class Index, class Client, u32 Threads>
struct GridWrite {
  using Share = GridShare<Order, Index, Client, Threads>;
  using Params = GridParams<Order, Index, Client>;
  struct Local {
    ThreadSums<Index, Threads> sums;
    InOrderWriter<typename Share::Cluster> in_order;
    FilterCounts counts;
    u32 written;
  };

  static void run(const Params& p, Local& local) {
    const Share share(p, p.blocks);
    if (!share.has_row()) return;
    share.row.write_padding_or_whole_row(u64(share.block) * Threads + thread_id(), u64(p.blocks) * Threads);
    if (!share.has_search()) return;
    auto part = share.part(local.counts, false);
    if (thread_id() == 0) local.written = 0;

    Index earlier = 0;
    for (u32 block = thread_id(); block < share.block; block += Threads)
      earlier += (&share.block_state() - 1 - block)->winners;
    earlier = local.sums.of(earlier).total;
    DPSORT_ASSERT(share.block + 1 < p.blocks || earlier + share.block_state().winners == share.row.k);
    if (share.block_state().winners == 0) return;

    const auto admitted = share.state().found.interval.from_start();
    const auto out = share.row.output();
    if (p.task.arrangement == Arrangement::kByIndex || !part.cached.covers(admitted))
      return local.in_order.write(share.row, out, part.part, part.part.size, admitted.last, earlier);
    part.for_each_cached([&](auto item, auto key) {
      if (admitted.holds(item)) out.put(earlier + Block<Threads>::add(local.written, 1), key, item.index);
    });
  }
};

// One sub-group takes each search.
template <class Order, class Index, class Client, u32 Threads>
struct GridPut {
  using Params = GridParams<Order, Index, Client>;
  struct Local {};

  static void run(const Params& p, Local&) {
    const GridShare<Order, Index, Client, Threads> share(p, 1);
    const auto all =
        Neighbours<typename Order::Key, Index>::template of_all<Threads>(p.neighbours + share.block_number(), p.blocks);
    const auto& found = share.state().found;
    const auto pair = all.or_ties(found);
    if (thread_id() == 0) p.client.put(share.row, share.goal().number, found.numbers, pair.last_admitted, pair.next);
  }
};

}  // namespace dpsort
