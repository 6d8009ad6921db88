// Quantiles of rows that a thread sorts.
#pragma once

#include "statistics/blend.hpp"
#include "statistics/short_rows.hpp"

namespace dpsort {

template <class Order, class Real, u32 Threads, u32 Items, u32 Batch>
class ShortQuantiles {
 public:
  struct Params {
    ShortRows rows;
    RequestedRanks targets;
    Blend<Order, Real> blend;
    Rows results;  // One item each: [target][row].
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    // Rows seldom have a NaN, and a median is one target.
    const Places usual = p.targets.places(0, p.rows.length);
    Sorted::template for_each<Threads>(p.rows, p.blend.order, [&](const Sorted& sorted) {
      for (u32 target = 0; target < p.targets.count; ++target) write(p, target, usual, sorted);
    });
  }

 private:
  using Sorted = SortedRows<Order, Items, Batch>;

  static DPSORT_INLINE void write(const Params& p, u32 target, Places places, const Sorted& sorted) {
    for (u32 row = 0, known_for = target == 0 ? p.rows.length : 0; row < sorted.count; ++row) {
      const u32 numbers = sorted.numbers[row];
      if (numbers != known_for && numbers > 0) places = p.targets.places(target, known_for = numbers);
      const auto lower = sorted.at(row, places.lower), upper = places.fraction ? sorted.at(row, places.upper()) : lower;
      p.blend.store(p.results.address(target * p.rows.count + sorted.first + row), lower, upper, places.fraction,
                    p.targets.has_result(target, numbers, p.rows.length));
    }
  }
};

}  // namespace dpsort
