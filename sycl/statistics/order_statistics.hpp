// The items at a row's targets, as a selection left them or in the sorted row.
#pragma once

#include "core/key_order.hpp"
#include "core/rows.hpp"
#include "statistics/requested_ranks.hpp"

namespace dpsort {

struct OrderStatistic {
  u64 key;
  u64 index;
  u64 numbers;  // The row's keys that aren't NaN.
};

struct QuantileEnds {
  OrderStatistic lower;
  OrderStatistic upper;
  u64 fraction;
  bool has_result;
};

template <class Order>
struct OrderStatistics {
  using Key = typename Order::Key;

  Order order;
  u64 rows;
  u64 length;
  RequestedRanks targets;
  const OrderStatistic* selected;  // [row][target][lower, upper]
  Rows sorted;                     // In their place.
  IndexRows sorted_indices;

  const OrderStatistic* selected_for(u64 row, u32 target) const {
    return selected + 2 * (row * targets.count + target);
  }

  DPSORT_INLINE QuantileEnds neighbours(u64 row, u32 target) const {
    const u64 numbers = length == 0 ? 0 : sorted.present() ? count_numbers(row) : selected_for(row, target)->numbers;
    if (!targets.has_result(target, numbers, length)) return {};
    const Places places = targets.places(target, numbers);
    if (sorted.present()) return {at(row, places.lower), at(row, places.upper()), places.fraction, true};
    return {selected_for(row, target)[0], selected_for(row, target)[places.fraction != 0], places.fraction, true};
  }

 private:
  OrderStatistic at(u64 row, u64 place) const {
    const u64 index = sorted_indices.present() ? sorted_indices.row(row).load_unsigned(place) : 0;
    return {order.radix_key(sorted.row<Key>(row)[place]), index};
  }

  u64 count_numbers(u64 row) const {
    const auto is_nan_at = [&](u64 place) { return is_nan_key(order, order.radix_key(sorted.row<Key>(row)[place])); };
    if (!is_nan_at(length - 1)) return length;
    u64 low = 0, high = length - 1;
    while (low < high) {
      const u64 middle = (low + high) / 2;
      is_nan_at(middle) ? high = middle : low = middle + 1;
    }
    return low;
  }
};

}  // namespace dpsort
