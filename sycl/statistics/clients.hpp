// What quantiles and partitions ask of the selection kernels. select/kth_value.hpp describes a client.
#pragma once

#include "select/kth_value.hpp"
#include "statistics/blend.hpp"
#include "statistics/order_statistics.hpp"

namespace dpsort {

struct RankRequests {
  static constexpr bool kCountsNans = true;

  RequestedRanks targets;

  u32 requests() const { return targets.count; }
  DPSORT_INLINE Places places(u32 number, u64 numbers) const { return targets.places(number, max<u64>(numbers, 1)); }
  DPSORT_INLINE Request request(u32 number, u64 numbers) const {
    const Places found = places(number, numbers);
    return {found.lower, found.fraction != 0};
  }
};

template <class Order, class Real>
struct WriteQuantiles : RankRequests {
  Blend<Order, Real> blend;
  Rows results;  // One item each: [request][row].

  static bool needs_indices() { return false; }

  template <class Row, class Item>
  DPSORT_INLINE void put(const Row& row, u32 number, u64 numbers, Item item, Item next) const {
    blend.store(results.address(number * row.task.rows + row.number), item.key, next.key,
                places(number, numbers).fraction, targets.has_result(number, numbers, row.length));
  }
};

// For a later launch.
struct WriteOrderStatistics : RankRequests {
  OrderStatistic* found;  // [row][request][the item, the next]

  static bool needs_indices() { return true; }

  template <class Row, class Item>
  DPSORT_INLINE void put(const Row& row, u32 number, u64 numbers, Item item, Item next) const {
    OrderStatistic* own = found + 2 * (row.number * targets.count + number);
    own[0] = {item.key, item.index, numbers};
    own[1] = {next.key, next.index, numbers};
  }
};

}  // namespace dpsort
