// Many blocks search each row, in a fixed series of launches. No block waits for another.
//
//   GridGuess   one block for each search guesses its interval (grid_guess.hpp)
//   GridRound   a round of radix select. Each block has a part of the row, and a cache of its own in global memory, so
//               only one round reads the row, or two if the first just counts, unless the guess was wrong or that cache
//               overflowed
//   GridWrite   writes the winners, or GridPut gives a client its order statistics (grid_select.hpp)
//
// There are enough rounds for any input. The one that finds the search ended counts each block's winners and finds its
// items next to the cutoff, and the later ones exit at once. A row has one search for each request.
#pragma once

#include "core/fill.hpp"
#include "select/filter.hpp"
#include "select/search.hpp"

namespace dpsort {

template <class Key, class Index>
struct GridSearchState {
  Interval<Key, Index> filtered;  // By the first round.
  Bracket<Key, Index> found;
  u32 ending_round;
  WordFor<Key> pivots[3];  // Sampled keys, the likeliest last. A key that many items share is probably among them.
};

template <class Key, class Index>
struct GridRoundState {
  Interval<Key, Index> binned;
  Histogram<Index> histogram;
};

template <class Key, class Index>
struct GridBlockState {
  Interval<Key, Index> cached;
  FilterCounts counts;
  u32 winners;
};

template <class Order, class Index, class Client>
struct GridParams {
  using Key = typename Order::Key;

  SelectTask<Order> task;
  Client client;
  u32 first_request;
  u32 requests;  // Of each row, in this series of launches.
  u32 rounds;
  u32 blocks;    // Of each search.
  u32 capacity;  // Of a block's cache.
  bool keeps_ahead;
  bool counts_first;  // The first round keeps nothing. That takes a second read, but hardly any cache.
  GridSearchState<Key, Index>* searches;
  GridRoundState<Key, Index>* round_states;  // [search][round]
  GridBlockState<Key, Index>* block_states;  // [search][block]
  Neighbours<Key, Index>* neighbours;        // The same.
  IndexedKey<WordFor<Key>, Index>* caches;   // [search][block][capacity]
};

// One block's share of a search. A part's blocks for all requests are neighbours, so they share its reads in the L2.
template <class Order, class Index, class Client, u32 Threads>
struct GridShare {
  using Key = typename Order::Key;
  using Cluster = dpsort::Cluster<1, Threads>;
  using Part = CachedPart<Order, Index, Cluster, Client::kCountsNans, Threads == 1 ? 1 : 4>;

  const GridParams<Order, Index, Client>& p;
  u32 block;
  u32 listed_row;
  u32 search;
  RowTask<Order, Index> row;

  DPSORT_INLINE GridShare(const GridParams<Order, Index, Client>& params, u32 blocks)
      : p(params),
        block(group_id() / p.requests % blocks),
        listed_row(group_id() / p.requests / blocks),
        search(listed_row * p.requests + group_id() % p.requests),
        row(p.task, has_row() ? p.task.row_at(listed_row) : 0) {}

  Goal<Client> goal() const { return {p.client, p.first_request + group_id() % p.requests, 0, row.length}; }
  bool has_row() const { return listed_row < p.task.row_count(); }
  bool has_search() const { return has_row() && !row.needs_no_choice(); }

  u64 block_number() const { return u64(search) * p.blocks + block; }
  auto& state() const { return p.searches[search]; }
  auto& round_state(u32 round) const { return p.round_states[u64(search) * p.rounds + round]; }
  auto& block_state() const { return p.block_states[block_number()]; }

  // With its cache as the last launch left it, unless it `is_new`. A barrier must come before its use.
  DPSORT_INLINE Part part(FilterCounts& counts, bool is_new) const {
    const auto own = RowPart<Index>::of(row.length, row.length / p.blocks + 1, block);
    Part part{p.task.order, row.keys, own, p.caches + block_number() * p.capacity, p.capacity, counts};
    if (is_new) return part;
    part.cached = block_state().cached;
    if (Cluster::thread() == 0) counts = block_state().counts;
    return part;
  }
};

template <class Order, class Index, class Client, u32 Threads>
class GridRound {
  using Key = typename Order::Key;
  using Share = GridShare<Order, Index, Client, Threads>;
  using Cluster = typename Share::Cluster;
  using Block = dpsort::Block<Threads>;
  using Interval = dpsort::Interval<Key, Index>;
  using Bracket = dpsort::Bracket<Key, Index>;
  using Neighbours = dpsort::Neighbours<Key, Index>;

 public:
  struct Params : GridParams<Order, Index, Client> {
    u32 round;  // Up to `rounds`, since the last only ends the search.
  };
  struct Local {
    ClusterHistogram<u32, Cluster> histogram;
    Bracket found;
    Neighbours neighbours[Block::kSubgroups];
    FilterCounts counts;
    u32 winners;
  };

  static void run(const Params& p, Local& local) {
    const Share share(p, p.blocks);
    if (!share.has_search() || load_relaxed(&share.state().ending_round) < p.round) return;
    auto part = share.part(local.counts, p.round == 0);
    local.histogram.clear();
    if (Cluster::thread() == 0) local.winners = 0;

    Interval filtered = share.state().filtered, binned = share.round_state(0).binned;
    Bracket found{};
    if (p.round > 0) {
      found = end_last_round(share, p.round - 1, local);
      DPSORT_ASSERT(p.round < p.rounds || found.ends_search);
      DPSORT_COUNT_IF(p.round == 1 && share.block == 0 && !filtered.covers(found.interval), kGuessMissed);
      filtered = found.with_next(), binned = found.interval;
    }
    if (p.keeps_ahead) filtered = filtered.from_start();

    const Bins<Key, Index> bins = bins_for(binned, share, p.round);
    const bool keeps_nothing = counts_all(binned, share, p.round);
    if (!keeps_nothing && (!found.ends_search || found.is_exact()))
      part.refill(filtered, part.marker(filtered), part.counting(bins, local.histogram.bins()));
    if (found.ends_search) return end_search(share, part, found, p.round, local);

    if (keeps_nothing) {
      const auto tile = part.start_reading();
      part.clear_counts(tile);
      Cluster::barrier_if(true);
      if constexpr (Threads > 1) part.count_all(tile, bins, local.histogram.bins());
    } else {
      part.count_cached(bins, local.histogram.bins());
    }
    if (p.round > 0 && share.block == 0 && Cluster::thread() == 0) share.round_state(p.round).binned = binned;
    local.histogram.publish();
    for (u32 word = Cluster::thread(); word <= kExtraWord; word += Threads) {
      if (const Index count = local.histogram.bins()[word])
        global_add(&share.round_state(p.round).histogram.words[word], count);
    }
    if (Cluster::thread() == 0) share.block_state() = {part.cached, local.counts};
  }

 private:
  // A CPU's work-item filters in vectors, but could only count one key at a time.
  static DPSORT_INLINE bool counts_all(const Interval& binned, const Share& share, u32 round) {
    return Threads > 1 && round == 0 && share.p.counts_first &&
           Bins<Key, Index>::may_go_by_key(binned, share.p.client.needs_indices());
  }

  static DPSORT_INLINE Bins<Key, Index> bins_for(const Interval& binned, const Share& share, u32 round) {
    if (counts_all(binned, share, round)) return Bins<Key, Index>::by_key(binned, share.row.length);
    WordFor<Key> pivot = binned.last.key;
    DPSORT_ALWAYS_UNROLL
    for (const WordFor<Key> sampled : share.state().pivots) pivot = binned.has_key(sampled) ? sampled : pivot;
    return {binned, pivot, share.row.length};
  }

  // Every block does this for itself, which spares a launch or a wait.
  static DPSORT_INLINE Bracket end_last_round(const Share& share, u32 round, Local& local) {
    const auto& last = share.round_state(round);
    return from_first_subgroup<Cluster>(local.found, [&] {
      return find_bracket<Threads>(bins_for(last.binned, share, round), share.goal(),
                                   [&](u32 word) { return Tally<Index>{last.histogram.words[word]}; });
    });
  }

  static DPSORT_INLINE void end_search(const Share& share, typename Share::Part& part, const Bracket& found, u32 round,
                                       Local& local) {
    if (share.block == 0 && Cluster::thread() == 0) {
      share.state().found = found;
      store_relaxed(&share.state().ending_round, round);
    }
    Neighbours own;
    u32 winners = 0;
    if (found.is_exact()) {
      part.for_each(found.with_next(), [&](typename Interval::Item item, auto) {
        own.include(item, found.interval.last);
        winners += !found.interval.last.precedes(item);
      });
    }
    own = own.template of_all_lanes<Threads>();
    if (Block::lane() == 0) local.neighbours[Cluster::subgroup()] = own;
    Block::add_all(local.winners, winners);
    Cluster::barrier_if(true);

    if (Cluster::subgroup() > 0) return;
    own = Neighbours::template of_all<Threads>(local.neighbours, Block::kSubgroups);
    if (Cluster::thread() > 0) return;
    share.p.neighbours[share.block_number()] = own;
    const u32 unvisited = part.cached.covers(found.with_next()) ? local.counts.ahead : 0;
    share.block_state() = {part.cached, local.counts, unvisited + local.winners};
  }
};

}  // namespace dpsort
