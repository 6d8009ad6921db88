// Gives each key the number of its stretch in a partition: 2j + 1 at the j-th given place, and 2j just before it.
// A stable sort by those numbers is the partition.
#pragma once

#include "core/bisect.hpp"
#include "core/items.hpp"
#include "core/places.hpp"
#include "statistics/order_statistics.hpp"

namespace dpsort {

struct Stretches {
  Rows numbers;
  u32 size;  // Of a number.
  u64 rows;
  u64 length;
  u32 places;

  // compare(j) is below 0 for a key before the j-th place, and 0 for the key at it.
  template <class Compare>
  DPSORT_INLINE void write(u64 row, u64 index, Compare compare) const {
    const u32 passed = bisect(0u, places, [&](u32 target) { return compare(target) > 0; });
    store_item(numbers.address(row), index, size, {{2 * passed + (passed < places && compare(passed) == 0)}});
  }
};

template <class T>
i32 three_way(T first, T second) {
  return i32(first > second) - i32(first < second);
}

// There are few places here, so a thread holds `Items` keys and compares them all with each in turn.
template <class Order, u32 Threads, u32 Items>
struct StretchesByStatistics {
  using RadixKey = typename Order::RadixKey;

  struct Params {
    Stretches stretches;
    Rows keys;
    Order order;
    const OrderStatistic* found;
  };
  struct Local {};

  // A number is one byte.
  static void run(const Params& p, Local&) {
    const u64 tiles_per_row = divide_up<u64>(p.stretches.length, Threads * Items);
    for (u64 tile = group_id(); tile < p.stretches.rows * tiles_per_row; tile += group_count()) {
      const u64 row = p.stretches.rows == 1 ? 0 : tile / tiles_per_row,
                first = (tile - row * tiles_per_row) * Threads * Items;
      number_tile(p, row, first, min<u64>(p.stretches.length - first, Threads * Items));
    }
  }

 private:
  static DPSORT_INLINE void number_tile(const Params& p, u64 row, u64 first, u32 size) {
    const auto* keys = p.keys.template row<typename Order::Key>(row) + first;
    const auto place_of = [](u32 item) { return item * Threads + thread_id(); };
    RadixKey ranks[Items];
    u32 numbers[Items] = {};
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) ranks[item] = p.order.radix_key(keys[min(place_of(item), size - 1)]);
    for (u32 target = 0; target < p.stretches.places; ++target) {
      const OrderStatistic& statistic = p.found[2 * (row * p.stretches.places + target)];
      const RadixKey rank = statistic.key;
      const i32 place = clamped<i64>(statistic.index - first, -1, size);
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const i32 by_place = 1 + three_way<i32>(place_of(item), place);
        numbers[item] += ranks[item] == rank ? by_place : 2 * (ranks[item] > rank);
      }
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (place_of(item) < size) (p.stretches.numbers.template row<u8>(row) + first)[place_of(item)] = numbers[item];
    }
  }
};

template <u32 Threads>
struct StretchesBySorted {
  struct Params {
    Stretches stretches;
    IndexRows sorted_indices;
    RequestedRanks targets;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_place<Threads>(p.stretches.rows, p.stretches.length, [&](u64 row, u64 place) {
      p.stretches.write(row, p.sorted_indices.row(row).load_unsigned(place),
                        [&](u32 target) { return three_way(place, p.targets.given(target)); });
    });
  }
};

}  // namespace dpsort
