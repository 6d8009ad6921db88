// The last step of a quantile.
#pragma once

#include "core/places.hpp"
#include "statistics/blend.hpp"
#include "statistics/order_statistics.hpp"

namespace dpsort {

template <class Order, class Real, u32 Threads>
struct Interpolate {
  struct Params {
    OrderStatistics<Order> found;
    Blend<Order, Real> blend;
    Rows results;  // One item each: [target][row].
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_place<Threads>(p.found.targets.count, p.found.rows, [&](u64 target, u64 row) {
      const QuantileEnds found = p.found.neighbours(row, target);
      const u64 result = p.results.address(target * p.found.rows + row);
      p.blend.store(result, found.lower.key, found.upper.key, found.fraction, found.has_result);
    });
  }
};

}  // namespace dpsort
