// Quantiles of short rows, read where they lie: a thread sorts a row's ranks with a network. Neighbouring threads take
// neighbouring rows, so across a stack of images all loads are coalesced.
//
// On a CPU one work-item takes a batch of rows, and each step of the network runs across the batch.
#pragma once

#include "core/grid.hpp"
#include "core/network.hpp"
#include "core/rows.hpp"
#include "statistics/blend.hpp"

namespace dpsort {

template <class RadixKey, u32 Batch>
struct KeyBatch {
  RadixKey ranks[Batch];
};

template <class RadixKey, u32 Batch>
void order_pair(KeyBatch<RadixKey, Batch>& first, KeyBatch<RadixKey, Batch>& second) {
  for (u32 row = 0; row < Batch; ++row) order_pair(first.ranks[row], second.ranks[row]);
}

template <class Order, class Real, u32 Threads, u32 Items, u32 Batch>
class ShortQuantiles {
 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  struct Params {
    Rows keys;
    i64 step;  // Bytes from one key of a row to the next.
    u64 rows;
    u32 length;
    RequestedRanks targets;
    Blend<Order, Real> blend;
    Rows results;  // One item each: [target][row].
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    // Rows seldom have a NaN, and a median is one target.
    const Places usual = p.targets.places(0, p.length);
    for_each_item<Threads>(divide_up<u64>(p.rows, Batch), [&](u64 batch) {
      const u32 rows = Batch == 1 ? 1 : min<u64>(p.rows - batch * Batch, Batch);
      KeyBatch<RadixKey, Batch> sorted[Items];
      u32 numbers[Batch];
      load(p, batch * Batch, rows, sorted, numbers);
      sort_words<0, Items>(sorted);
      for (u32 target = 0; target < p.targets.count; ++target)
        write(p, target, usual, batch * Batch, rows, sorted, numbers);
    });
  }

 private:
  static DPSORT_INLINE void load(const Params& p, u64 first_row, u32 rows, KeyBatch<RadixKey, Batch>* items,
                                 u32* numbers) {
    u64 addresses[Batch];
    for (u32 row = 0; row < Batch; ++row) {
      addresses[row] = p.keys.address(first_row + min(row, rows - 1));
      numbers[row] = p.length;
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      for (u32 row = 0; row < Batch; ++row) {
        items[item].ranks[row] = item < p.length ? *global_pointer<Key>(addresses[row] + item * p.step) : 0;
      }
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      for (u32 row = 0; row < Batch; ++row) {
        const RadixKey rank = p.blend.order.radix_key(items[item].ranks[row]);
        numbers[row] -= is_nan_key(p.blend.order, rank);
        items[item].ranks[row] = item < p.length ? rank : ~RadixKey(0);
      }
    }
  }

  static DPSORT_INLINE void write(const Params& p, u32 target, Places places, u64 first_row, u32 rows,
                                  const KeyBatch<RadixKey, Batch>* sorted, const u32* numbers) {
    for (u32 row = 0, known_for = target == 0 ? p.length : 0; row < rows; ++row) {
      if (numbers[row] != known_for && numbers[row] > 0) places = p.targets.places(target, known_for = numbers[row]);
      const RadixKey lower = pick(sorted, row, places.lower),
                     upper = places.fraction ? pick(sorted, row, places.upper()) : lower;
      p.blend.store(p.results.address(target * p.rows + first_row + row), lower, upper, places.fraction,
                    p.targets.has_result(target, numbers[row], p.length));
    }
  }

  static DPSORT_INLINE RadixKey pick(const KeyBatch<RadixKey, Batch>* sorted, u32 row, u32 place) {
    if constexpr (Batch > 1) return sorted[place].ranks[row];
    RadixKey rank = 0;  // Registers can't be picked at run time.
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) rank = item == opaque(place) ? sorted[item].ranks[0] : rank;
    return rank;
  }
};

}  // namespace dpsort
