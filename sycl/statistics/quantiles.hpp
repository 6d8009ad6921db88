// The last step of a quantile.
#pragma once

#include "core/grid.hpp"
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
    for_each_item<Threads>(p.found.targets.count * p.found.rows, [&](u64 item) {
      const QuantileEnds found = p.found.neighbours(item % p.found.rows, item / p.found.rows);
      p.blend.store(p.results.address(item), found.lower.key, found.upper.key, found.fraction, found.has_result);
    });
  }
};

}  // namespace dpsort
