// The last step of a quantile.
#pragma once

#include "core/grid.hpp"
#include "statistics/blend.hpp"
#include "statistics/order_statistics.hpp"

namespace dpsort {

template <class Order, class Real, u32 Threads>
struct Interpolate {
  struct Params {
    OrderStatistics<Order> picks;
    Blend<Order, Real> blend;
    Rows results;  // One item each: [target][row].
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.picks.targets.count * p.picks.rows, [&](u64 item) {
      const Neighbours found = p.picks.neighbours(item % p.picks.rows, item / p.picks.rows);
      p.blend.store(p.results.address(item), found.lower.key, found.upper.key, found.fraction, found.has_result);
    });
  }
};

}  // namespace dpsort
