// The gradient of quantiles. Each quantile gives a term to the items on both sides of it, and an item may get any
// number of terms. So a row's terms are listed, sorted by item, and added in a tree. Unlike atomic additions, that
// gives the same bits on every run, and rounds to a 16-bit format only once.
#pragma once

#include "core/grid.hpp"
#include "statistics/blend.hpp"
#include "statistics/order_statistics.hpp"

namespace dpsort {

struct GradientTerms {
  IndexRows items;  // The row's length stands for no item.
  Rows amounts;
};

template <class Order, class Real, u32 Threads>
struct ListGradientTerms {
  struct Params {
    OrderStatistics<Order> found;
    Rows grads;  // One item each: [target][row].
    FloatFormat grad_format;
    GradientTerms terms;  // [row][target][lower, upper]
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.found.targets.count * p.found.rows, [&](u64 item) {
      const u64 row = item % p.found.rows, target = item / p.found.rows;
      const QuantileEnds found = p.found.neighbours(row, target);
      const Real grad = load(p.grads.address(item), p.grad_format);
      const IndexRows::Row items = p.terms.items.row(row);
      items.store(2 * target, found.has_result ? found.lower.index : p.found.length);
      items.store(2 * target + 1, found.fraction ? found.upper.index : p.found.length);
      Real* amounts = p.terms.amounts.template row<Real>(row);
      amounts[2 * target] = grad * rest_of<Real>(found.fraction);
      amounts[2 * target + 1] = grad * real_from_float64<Real>(found.fraction);
    });
  }

 private:
  static Real load(u64 address, FloatFormat format) {
    if (format == FloatFormat::kFloat64) return real_from_float64<Real>(*global_pointer<u64>(address));
    return load_float(address, format);
  }
};

// One level of the tree, in place. Before it, partial sums lie at each item's first term and at every multiple of
// `step`. After it they lie at those first terms and at the multiples of `span`. The last level spans the row.
template <class Real, u32 Threads>
struct AddGradientTerms {
  struct Params {
    GradientTerms terms;
    u64 rows;
    u64 count;  // Of a row's terms.
    u64 step;   // Both are powers of two.
    u64 span;
    u64 length;
    Rows sums;  // Zeroed.
    FloatFormat format;
    u32 item_bytes;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.rows * p.count, [&](u64 term) {
      const u64 row = term / p.count, first = term % p.count;
      const IndexRows::Row items = p.terms.items.row(row);
      const u64 item = items.load_unsigned(first);
      if (item == p.length || ((first & (p.span - 1)) && items.load_unsigned(first - 1) == item)) return;

      Real* amounts = p.terms.amounts.template row<Real>(row);
      Real sum = amounts[first];
      const u64 end = min((first | (p.span - 1)) + 1, p.count);
      for (u64 next = (first | (p.step - 1)) + 1; next < end; next += p.step) {
        if (items.load_unsigned(next) != item) break;
        sum += amounts[next];
      }
      if (p.span < p.count) {
        amounts[first] = sum;
      } else {
        store_real(p.sums.address(row) + item * p.item_bytes, p.format, sum);
      }
    });
  }
};

}  // namespace dpsort
