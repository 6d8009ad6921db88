// Short rows, read where they lie: a thread sorts a row's radix keys with a network. Neighbouring threads take
// neighbouring rows, so across a stack of images all loads are coalesced.
//
// On a CPU one work-item takes a batch of rows, and each step of the network runs across the batch.
#pragma once

#include "core/grid.hpp"
#include "core/key_order.hpp"
#include "core/network.hpp"
#include "core/rows.hpp"

namespace dpsort {

template <class RadixKey, u32 Batch>
struct KeyBatch {
  RadixKey of_rows[Batch];
};

template <class RadixKey, u32 Batch>
void order_pair(KeyBatch<RadixKey, Batch>& first, KeyBatch<RadixKey, Batch>& second) {
  for (u32 row = 0; row < Batch; ++row) order_pair(first.of_rows[row], second.of_rows[row]);
}

struct ShortRows {
  Rows keys;
  i64 step;  // Bytes from one key of a row to the next.
  u64 count;
  u32 length;
};

template <class Order, u32 Items, u32 Batch>
class SortedRows {
 public:
  using RadixKey = typename Order::RadixKey;

  u64 first;
  u32 count;
  u32 numbers[Batch];  // Each row's keys that aren't NaN.

  // Calls visit(sorted rows) for each of this thread's batches.
  template <u32 Threads, class Visit>
  static DPSORT_INLINE void for_each(const ShortRows& rows, const Order& order, Visit visit) {
    for_each_item<Threads>(divide_up<u64>(rows.count, Batch), [&](u64 batch) {
      SortedRows sorted;
      sorted.first = batch * Batch;
      sorted.count = Batch == 1 ? 1 : min<u64>(rows.count - sorted.first, Batch);
      sorted.load(rows, order);
      sort_words<0, Items>(sorted.items_);
      visit(sorted);
    });
  }

  DPSORT_INLINE RadixKey at(u32 row, u32 place) const {
    if constexpr (Batch > 1) return items_[place].of_rows[row];
    RadixKey key = 0;  // Registers can't be picked at run time.
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) key = item == opaque(place) ? items_[item].of_rows[0] : key;
    return key;
  }

  DPSORT_INLINE u32 count_below(u32 row, RadixKey key) const {
    u32 below = 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) below += items_[item].of_rows[row] < key;
    return below;
  }

 private:
  DPSORT_INLINE void load(const ShortRows& rows, const Order& order) {
    u64 addresses[Batch];
    for (u32 row = 0; row < Batch; ++row) {
      addresses[row] = rows.keys.address(first + min(row, count - 1));
      numbers[row] = rows.length;
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      for (u32 row = 0; row < Batch; ++row) {
        items_[item].of_rows[row] =
            item < rows.length ? *global_pointer<typename Order::Key>(addresses[row] + item * rows.step) : 0;
      }
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      for (u32 row = 0; row < Batch; ++row) {
        const RadixKey key = order.radix_key(items_[item].of_rows[row]);
        numbers[row] -= is_nan_key(order, key);
        items_[item].of_rows[row] = item < rows.length ? key : ~RadixKey(0);
      }
    }
  }

  KeyBatch<RadixKey, Batch> items_[Items];
};

}  // namespace dpsort
