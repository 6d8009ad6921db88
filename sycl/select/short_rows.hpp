// One sub-group selects from each row, which it holds in registers.
#pragma once

#include "core/subgroup_select.hpp"
#include "select/task.hpp"

namespace dpsort {

// Rows have up to 32 * Items keys, and up to 32 * Slots winners.
template <class Order, u32 Threads, u32 Items, u32 Slots>
class ShortRowSelect {
  static_assert(kIsWholeSubgroups<Threads>);

 public:
  using RadixKey = typename Order::RadixKey;
  static constexpr u32 kSubgroups = Threads / kLanes;

  struct Params {
    SelectTask<Order> task;
    u64 first_group;
  };
  struct Local {
    IndexedKey<RadixKey> staging[kSubgroups][Slots * kLanes];
  };

  static void run(const Params& p, Local& local) {
    const u64 number = (p.first_group + group_id()) * kSubgroups + subgroup_id();
    if (number >= p.task.rows) return;
    const Row row(p.task, number);
    row.write_padding_or_whole_row(lane_id(), kLanes);
    if (!row.needs_no_choice()) select(row, local.staging[subgroup_id()]);
  }

 private:
  using Row = RowTask<Order, u32>;
  using Ranks = RegisterRow<RadixKey, Items>;

  static DPSORT_INLINE void select(const Row& row, IndexedKey<RadixKey>* staging) {
    const Ranks ranks = row.length == Ranks::places() ? load<true>(row) : load<false>(row);
    // Sorting sheds the surplus of a cut, which is found sooner for it.
    const Arrangement arrangement = row.task.arrangement;
    const bool by_rank = arrangement == Arrangement::kBestFirst || arrangement == Arrangement::kLastOnly;
    const Cut<RadixKey> cut = find_cut(ranks, row.k, by_rank ? Slots * kLanes : row.k);
    gather(ranks, cut, [&](u32 slot, IndexedKey<RadixKey> item) { staging[slot] = item; });
    subgroup_barrier();
    if (arrangement == Arrangement::kAnyOrder) {
      for (u32 slot = lane_id(); slot < row.k; slot += kLanes)
        row.put_by_index(row.output(), slot, staging[slot].index);
    } else {
      write_sorted(row, staging, cut.total, by_rank);
    }
  }

  template <bool Full>
  static DPSORT_INLINE Ranks load(const Row& row) {
    Ranks held;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      held.keys[item] = Full || held.index_of(item) < row.length ? row.keys[held.index_of(item)] : 0;
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      held.keys[item] = Full || held.index_of(item) < row.length ? row.radix_key(held.keys[item]) : kWorstKey<RadixKey>;
    }
    return held;
  }

  static DPSORT_INLINE void write_sorted(const Row& row, const IndexedKey<RadixKey>* staging, u32 count, bool by_rank) {
    SubgroupSort<RadixKey, Slots> best;
    best.load(staging, count);
    DPSORT_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot) best.items[slot].key = by_rank ? best.items[slot].key : 0;
    best.sort();
    const u32 first = row.wants_last_only() ? row.k - 1 : 0;
    const auto out = row.output();
    DPSORT_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot) {
      const u32 place = best.place_of(slot);
      if (first <= place && place < row.k) row.put_by_index(out, place - first, best.items[slot].index);
    }
  }
};

}  // namespace dpsort
