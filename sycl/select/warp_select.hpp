// One sub-group holds each row in registers, and finds its winners or its order statistics.
#pragma once

#include "core/subgroup_select.hpp"
#include "select/kth_value.hpp"

namespace dpsort {

// Loads rows of up to 32 * Items keys. Lives in local memory.
template <class Order, u32 Threads, u32 Items>
class SubgroupRows {
 public:
  using RadixKey = typename Order::RadixKey;
  using Row = RowTask<Order, u32>;
  using Keys = RegisterRow<RadixKey, Items>;
  static constexpr u32 kSubgroups = Threads / kLanes;

  // Each sub-group calls visit(row, its radix keys). Groups stride over a list, whose size only the device knows.
  template <class Visit>
  DPSORT_INLINE void for_each(const SelectTask<Order>& task, u64 first_group, Visit visit) {
    u64 first = (first_group + group_id()) * kSubgroups;
    if (!task.list.numbers) return take(task, first, visit);
    for (; first < task.row_count(); first += group_count() * kSubgroups) {
      take(task, first, visit);
      subgroup_barrier();
    }
  }

 private:
  template <class Visit>
  DPSORT_INLINE void take(const SelectTask<Order>& task, u64 first, Visit visit) {
    Keys keys;
    if (task.gaps.keys) {
      const Row loaded(task, task.row_at(min(first + thread_id() % kSubgroups, task.row_count() - 1)));
      keys = transposed(load<false>(loaded, thread_id() / kSubgroups));
    }
    if (first + subgroup_id() >= task.row_count()) return;
    const Row row(task, task.row_at(first + subgroup_id()));
    if (task.list.longest && row.length > task.list.longest) return;
    if (!task.gaps.keys) keys = row.length == Keys::places() ? load<true>(row, lane_id()) : load<false>(row, lane_id());
    visit(row, keys);
  }

  template <bool IsFull>
  static DPSORT_INLINE Keys load(const Row& row, u32 lane) {
    const auto is_in_row = [&](u32 item) { return IsFull || item * kLanes + lane < row.length; };
    Keys held;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) held.keys[item] = is_in_row(item) ? row.key_at(item * kLanes + lane) : 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item)
      held.keys[item] = is_in_row(item) ? row.radix_key(held.keys[item]) : kWorstKey<RadixKey>;
    return held;
  }

  // For strided rows, neighbouring threads load from neighbouring rows. This hands each key to its row's sub-group.
  DPSORT_INLINE Keys transposed(Keys held) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      tiles_[item % 2][thread_id() % kSubgroups][thread_id() / kSubgroups] = held.keys[item];
      barrier();
      held.keys[item] = tiles_[item % 2][subgroup_id()][lane_id()];
    }
    barrier();
    return held;
  }

  RadixKey tiles_[2][kSubgroups][kLanes + kLanes / kSubgroups];  // Padded against bank conflicts.
};

// For up to 32 * Slots winners.
template <class Order, u32 Threads, u32 Items, u32 Slots>
struct WarpSelect {
  using Held = SubgroupRows<Order, Threads, Items>;
  using Item = IndexedKey<typename Order::RadixKey>;

  struct Params {
    SelectTask<Order> task;
    u64 first_group;
  };
  struct Local {
    Item staging[Held::kSubgroups][Slots * kLanes];
    Held rows;
  };

  static void run(const Params& p, Local& local) {
    local.rows.for_each(p.task, p.first_group, [&](const auto& row, const auto& keys) {
      row.write_padding_or_whole_row(lane_id(), kLanes);
      if (!row.needs_no_choice()) select(row, keys, local.staging[subgroup_id()]);
    });
  }

  static DPSORT_INLINE void select(const typename Held::Row& row, const typename Held::Keys& keys, Item* staging) {
    // Where the winners are sorted anyway, the cut may admit more than k items, and is then found in fewer passes.
    const bool is_best_first = row.task.arrangement == Arrangement::kBestFirst;
    const auto cut = find_cut(keys, row.k, is_best_first ? Slots * kLanes : row.k);
    gather(keys, cut, [&](u32 slot, Item item) { staging[slot] = item; });
    subgroup_barrier();
    if (row.task.arrangement == Arrangement::kAnyOrder) {
      for (u32 slot = lane_id(); slot < row.k; slot += kLanes)
        row.put_by_index(row.output(), slot, staging[slot].index);
      return;
    }
    SubgroupSort<typename Order::RadixKey, Slots> best;
    best.load(staging, cut.total);
    DPSORT_UNROLL
    for (Item& item : best.items) item.key = is_best_first ? item.key : 0;
    best.sort();
    const auto out = row.output();
    DPSORT_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot) {
      if (best.place_of(slot) < row.k) row.put_by_index(out, best.place_of(slot), best.items[slot].index);
    }
  }
};

// For a client as in select/kth_value.hpp. Each lane makes one request, and hands its answer to the client.
template <class Order, u32 Threads, u32 Items, class Client>
struct WarpOrderStatistics {
  using Local = SubgroupRows<Order, Threads, Items>;
  using RadixKey = typename Order::RadixKey;
  using Item = IndexedKey<RadixKey>;

  struct Params {
    SelectTask<Order> task;
    Client client;
    u64 first_group;
  };

  static void run(const Params& p, Local& local) {
    local.for_each(p.task, p.first_group, [&](const auto& row, const auto& keys) {
      u32 nans = 0;
      keys.for_each([&](RadixKey key, u32 index) { nans += is_nan_key(p.task.order, key) & (index < row.length); });
      const u32 numbers = row.length - (Client::kCountsNans ? subgroup_sum(nans) : 0);
      for (u32 first = 0; first < p.client.requests() && row.length > 0; first += kLanes) {
        const u32 requests = min(p.client.requests() - first, kLanes);
        const Request own = p.client.request(first + min(lane_id(), requests - 1), numbers);
        Item item{}, next{};
        for (u32 lane = 0; lane < requests; ++lane) {
          const u32 count = shuffle(u32(own.rank), lane) + 1;
          const Cut<RadixKey> cut = find_cut(keys, count, count);
          const Item last = beside<true>(keys, cut);
          const Item after = ballot(own.wants_next) >> lane & 1 ? beside<false>(keys, cut) : last;
          if (lane == lane_id()) item = last, next = after;
        }
        if (lane_id() < requests) p.client.put(row, first + lane_id(), numbers, item, next);
      }
    });
  }

  // The last item that the cut admits, or the first that it doesn't. Inverting all bits makes the last the first.
  template <bool IsAdmitted>
  static DPSORT_INLINE Item beside(const typename Local::Keys& keys, const Cut<RadixKey>& cut) {
    const auto facing = [](Item item) { return IsAdmitted ? Item{~item.index, ~item.key} : item; };
    Item nearest = Item::last();
    keys.for_each([&](RadixKey key, u32 index) {
      const Item item = facing({index, key});
      if ((cut.admits(key, index) == IsAdmitted) & item.precedes(nearest)) nearest = item;
    });
    const RadixKey key = subgroup_min(nearest.key);
    return facing({subgroup_min(nearest.key == key ? nearest.index : kLastIndex), key});
  }
};

}  // namespace dpsort
