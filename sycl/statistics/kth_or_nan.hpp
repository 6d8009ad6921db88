// What PyTorch's medians and quantiles take from a row: the item of one rank, or else its first NaN, with its index.
#pragma once

#include "select/kth_value.hpp"
#include "statistics/short_rows.hpp"

namespace dpsort {

// A client of the selection kernels, as in select/kth_value.hpp.
struct KthOrNan {
  static constexpr bool kCountsNans = true;

  u64 least_numbers;  // A row with fewer gives its first NaN. It is from 1 to the row's length.
  u64 rank;           // Where NaNs are left out it is unused, and the lower middle of the numbers is wanted.
  bool omits_nan;

  static u32 requests() { return 1; }
  static bool needs_indices() { return true; }
  Request request(u32 /*number*/, u64 numbers) const {
    return {numbers < least_numbers ? numbers : omits_nan ? (numbers - 1) / 2 : rank, false};
  }

  template <class Row, class Item>
  DPSORT_INLINE void put(const Row& row, u32 /*number*/, u64 /*numbers*/, Item item, Item /*next*/) const {
    row.put_by_radix_key(row.output(), 0, item.key, item.index);
  }
};

// For rows that a thread sorts. The network moves no indices, so the thread then looks for the item in its row.
template <class Order, u32 Threads, u32 Items, u32 Batch>
struct ShortKthOrNan {
  using Key = typename Order::Key;
  using Sorted = SortedRows<Order, Items, Batch>;

  struct Params {
    Order order;
    ShortRows rows;
    KthOrNan wanted;
    Rows values;
    IndexRows indices;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    Sorted::template for_each<Threads>(p.rows, p.order, [&](const Sorted& sorted) {
      for (u32 row = 0; row < sorted.count; ++row) {
        const u32 rank = p.wanted.request(0, sorted.numbers[row]).rank;
        const auto wanted = sorted.at(row, rank);
        const u64 number = sorted.first + row, address = p.rows.keys.address(number);
        const auto key_at = [&](u32 index) { return *global_pointer<Key>(address + index * p.rows.step); };
        u32 found = 0;
        for (u32 index = 0, passed = sorted.count_below(row, wanted); index < p.rows.length; ++index) {
          const bool is_equal = p.order.radix_key(key_at(index)) == wanted;
          found = is_equal && passed == rank ? index : found;
          passed += is_equal;
        }
        *p.values.template row<Key>(number) = key_at(found);
        p.indices.row(number).store(0, found);
      }
    });
  }
};

}  // namespace dpsort
