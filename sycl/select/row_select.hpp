// The kernels that give a row a block or a cluster: one for a row's winners, and one for its order statistics.
#pragma once

#include "select/row_search.hpp"
#include "select/write.hpp"

namespace dpsort {

// Up to `NearPages` entries of an int32 page table are copied to local memory, since a cluster sync invalidates the L1.
template <class Order, RowPolicy Policy, u32 NearPages>
class RowSelect {
  using Search = RowSearch<Order, Policy>;
  using Cluster = typename Search::Cluster;
  using Row = typename Search::Row;
  using Item = typename Search::Item;

 public:
  struct Params {
    SelectTask<Order> task;
    RowSearchParams search;
    u64 first_group;
  };
  struct Local {
    typename Search::Memory search;
    BlockSort<typename Order::RadixKey, Cluster::kGroupThreads> sort;
    typename Cluster::template Distributed<InOrderWriter<Cluster>> in_order;
    i32 pages[max(NearPages, 1u)];
  };

  static void prefetch_input(const Params& p) { Search::prefetch(p.task, p.search, p.first_group); }

  static void run(const Params& p, Local& local) {
    Search::for_each_job(p.task, p.search, local.search, p.first_group, 1, [&](auto& launch, const Row& row, u32) {
      if (!row.needs_no_choice()) select(launch, row, local);
      if (Policy.stage == Stage::kPrefilter) return;
      row.write_padding_or_whole_row(Cluster::block() * Policy.threads + Cluster::thread(),
                                     Cluster::size() * Policy.threads);
    });
  }

 private:
  enum class Ending {
    kFewSorted,  // Each block writes its sure winners, and the first sorts the few items in doubt.
    kAllSorted,  // The first block sorts them all. They fill at most half its capacity.
    kInOrder,    // Each block reads its part again, and writes its winners by index.
  };

  static DPSORT_INLINE Ending ending_for(const Row& row) {
    if (row.task.arrangement == Arrangement::kAnyOrder) return Ending::kFewSorted;
    return row.task.arrangement == Arrangement::kBestFirst ? Ending::kAllSorted : Ending::kInOrder;
  }

  static DPSORT_INLINE void select(typename Search::Launch& launch, const Row& row, Local& local) {
    const Ending ending = ending_for(row);
    Search search(launch, row, row.k, kFewItems + (ending == Ending::kAllSorted ? row.k : 0));
    typename Row::Output out = row.output();
    if constexpr (NearPages > 0 && Policy.stage != Stage::kPrefilter)
      out.map.template start_copying_pages<Cluster::kGroupThreads>(local.pages, NearPages, row.length);

    const KthValue last_winner{row.k - 1};
    const bool is_exact = ending == Ending::kInOrder;
    const auto found = search.find(Goal<KthValue>{last_winner, 0, is_exact ? 0 : kFewItems, row.length},
                                   is_exact ? Keeps::kNothing : search.keeps_for(row.k));
    if (Policy.stage == Stage::kPrefilter) return;
    if constexpr (NearPages > 0) finish_copies(), barrier();

    Cluster::arrive();
    if (ending == Ending::kInOrder) {
      local.in_order.own().write(row, out, search.part.part, Search::even_part(row.length) + kLanes,
                                 found.interval.last, found.before.earlier + found.inside.earlier);
    } else {
      sort_and_write(search, row, out, found, ending == Ending::kAllSorted, local);
    }
    Cluster::wait();
  }

  static DPSORT_INLINE void sort_and_write(Search& search, const Row& row, const typename Row::Output& out,
                                           const typename Search::Bracket& found, bool sorts_all, Local& local) {
    const Tally<u32> admitted{found.through(), found.before.earlier + found.inside.earlier};
    const Tally<u32> sent = sorts_all ? admitted : found.is_exact() ? Tally<u32>{} : found.inside;
    const Item first_sent = sorts_all ? Item{} : found.is_exact() ? Item::last() : found.interval.first;
    search.gather(found.interval.from_start(), first_sent, sent, [&](u32 number, Item item, auto key) {
      out.put(admitted.earlier - sent.earlier + number, key, item.index);
    });
    if (!Cluster::is_first()) return;

    const u32 first_slot = admitted.all - sent.all;
    Item *inbox = search.inbox(), *alternate = local.search.blocks.first().items;
    const Item* sorted =
        sorts_all ? local.sort.sort(inbox, alternate, sent.all, row.length) : local.sort.sort_few(inbox, sent.all);
    DPSORT_NO_UNROLL
    for (u32 position = thread_id(); position < row.k - first_slot; position += Cluster::kGroupThreads)
      row.put_by_radix_key(out, first_slot + position, sorted[position].key, sorted[position].index);
  }
};

template <class Order, RowPolicy Policy, class Client>
class RowStatistics {
  using Search = RowSearch<Order, Policy, Client::kCountsNans>;
  using Cluster = typename Search::Cluster;
  using Row = typename Search::Row;
  using Item = typename Search::Item;
  using Neighbours = dpsort::Neighbours<typename Order::Key>;

 public:
  struct Params {
    SelectTask<Order> task;
    RowSearchParams search;
    Client client;
    u64 first_group;
  };
  using Local = typename Search::Memory;

  static void run(const Params& p, Local& local) {
    Search::for_each_job(p.task, p.search, local, p.first_group, p.client.requests(),
                         [&](auto& launch, const Row& row, u32 request) {
                           select(launch, row, {p.client, request, kFewItems, row.length});
                         });
  }

 private:
  static constexpr u32 kSubgroups = Policy.threads / kLanes, kInbox = 2 * max(kFewItems, Policy.blocks* kSubgroups);

  static DPSORT_INLINE void select(typename Search::Launch& launch, const Row& row, const Goal<Client>& goal) {
    Search search(launch, row, goal.without_nans.rank + 1, kInbox);
    const auto found = search.find(goal, Keeps::kBracket);
    if (Policy.stage == Stage::kPrefilter) return;

    Cluster::arrive();
    Neighbours pair = Neighbours{}.or_ties(found);
    if (found.is_exact()) {
      pair = beside_cutoff(search, found);
    } else if (found.inside.all <= kFewItems) {
      pair = among_few(search, found);
    }
    if (Cluster::is_first() && thread_id() == 0)
      goal.client.put(row, goal.number, found.numbers, pair.last_admitted, pair.next);
    Cluster::wait();
  }

  // The first block sorts the bracket's items, which include the next.
  static DPSORT_INLINE Neighbours among_few(Search& search, const typename Search::Bracket& found) {
    search.gather(found.interval, {}, found.inside, [](u32, Item, auto) {});
    if (!Cluster::is_first()) return {};
    Item* sorted = search.inbox() + kFewItems;
    sort_by_counting<Cluster::kGroupThreads, kFewItems>(thread_id(), search.inbox(), found.inside.all, sorted);
    barrier();
    return {sorted[found.k - found.before.all - 1], sorted[found.k - found.before.all]};
  }

  // Each sub-group sends the first block its nearest item on either side.
  static DPSORT_INLINE Neighbours beside_cutoff(Search& search, const typename Search::Bracket& found) {
    Neighbours own;
    search.part.for_each(found.with_next(), [&](Item item, auto) { own.include(item, found.interval.last); });
    own = own.template of_all_lanes<kLanes>();
    const u32 slot = 2 * (Cluster::block() * kSubgroups + Cluster::subgroup());
    if (lane_id() < 2) search.send(slot + lane_id(), lane_id() == 0 ? own.last_admitted : own.next);
    search.receive(2 * Cluster::size() * kSubgroups);
    if (!Cluster::is_first() || subgroup_id() > 0) return {};
    return Neighbours::template of_all<kLanes>(reinterpret_cast<Neighbours*>(search.inbox()),
                                               Cluster::size() * kSubgroups);
  }
};

}  // namespace dpsort
