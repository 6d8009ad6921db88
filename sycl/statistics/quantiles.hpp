// The last step of a quantile, and of its gradient.
#pragma once

#include "core/grid.hpp"
#include "statistics/blend.hpp"
#include "statistics/picks.hpp"

namespace dpsort {

template <class Order, class Real, u32 Threads>
struct Interpolate {
  struct Params {
    Picks<Order> picks;
    Blend<Order, Real> blend;
    Rows results;  // One item each: [target][row].
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.picks.targets.count * p.picks.rows, [&](u64 item) {
      const Neighbours found = p.picks.neighbours(item % p.picks.rows, item / p.picks.rows);
      p.blend.store(p.results.address(item), found.lower.rank, found.upper.rank, found.fraction, found.has_result);
    });
  }
};

// One thread adds up all of a row's targets, so that the sums have the same bits on every run.
template <class Order, class Real, u32 Threads>
struct SpreadGradient {
  struct Params {
    Picks<Order> picks;
    Rows grads;  // One item each: [target][row].
    FloatFormat grad_format;
    Rows sums;  // Zeroed.
    FloatFormat format;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.picks.rows, [&](u64 row) {
      for (u32 target = 0; target < p.picks.targets.count; ++target) {
        const Neighbours found = p.picks.neighbours(row, target);
        if (!found.has_result) continue;
        const Real grad = load(p.grads.address(target * p.picks.rows + row), p.grad_format);
        const Real share = real_from_float64<Real>(found.fraction);
        add(p, row, found.lower.index, grad * (1 - share));
        if (found.fraction) add(p, row, found.upper.index, grad * share);
      }
    });
  }

 private:
  static Real load(u64 address, FloatFormat format) {
    if (format == FloatFormat::kFloat64) return real_from_float64<Real>(*global_pointer<u64>(address));
    return load_float(address, format);
  }

  static void add(const Params& p, u64 row, u64 index, Real amount) {
    const u64 address = p.sums.address(row) + index * sizeof(typename Order::Key);
    store_real(address, p.format, load(address, p.format) + amount);
  }
};

}  // namespace dpsort
