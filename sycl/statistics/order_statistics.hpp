// The items at a row's targets, as a selection left them or in the sorted row.
#pragma once

#include "core/bisect.hpp"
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
  IndexRows offsets;  // If present, the rows are these segments of one sorted row.

  const OrderStatistic* selected_for(u64 row, u32 target) const {
    return selected + 2 * (row * targets.count + target);
  }

  DPSORT_INLINE QuantileEnds neighbours(u64 row, u32 target) const {
    const u64 begin = offsets.present() ? offsets.row(0).load_unsigned(row) : 0;
    const u64 size = offsets.present() ? offsets.row(0).load_unsigned(row + 1) - begin : length;
    const u64 numbers = size == 0          ? 0
                        : sorted.present() ? count_numbers(row, begin, size)
                                           : selected_for(row, target)->numbers;
    if (!targets.has_result(target, numbers, size)) return {};
    const Places places = targets.places(target, numbers);
    if (sorted.present())
      return {at(row, begin + places.lower), at(row, begin + places.upper()), places.fraction, true};
    return {selected_for(row, target)[0], selected_for(row, target)[places.fraction != 0], places.fraction, true};
  }

 private:
  OrderStatistic at(u64 row, u64 place) const {
    const u64 index = sorted_indices.present() ? sorted_indices.row(row).load_unsigned(place) : 0;
    return {order.radix_key(sorted.row<Key>(row)[place]), index};
  }

  u64 count_numbers(u64 row, u64 begin, u64 size) const {
    const auto is_number = [&](u64 place) {
      return !is_nan_key(order, order.radix_key(sorted.row<Key>(row)[begin + place]));
    };
    return is_number(size - 1) ? size : bisect<u64>(0, size - 1, is_number);
  }
};

}  // namespace dpsort
