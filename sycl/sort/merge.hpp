// Merges neighbouring sorted pieces of short rows. Each key finds its own place, by a binary search of every other
// piece. That is more work than a merge by tiles does, but it needs one launch and no group waits for another.
#pragma once

#include "sort/runs/run_source.hpp"

namespace dpsort {

template <class Order, class Value, u32 Threads, u32 MostWays>
struct MergePieces {
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  struct Params {
    Columns columns;  // From the source to the output.
    Order order;
    u32 piece_length;
    u32 ways;  // How many pieces become one: a half of the most, three quarters, or all.
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    const u32 length = p.columns.length, item = group_id() * Threads + thread_id(), place = item % length;
    if (item / length >= p.columns.rows) return;
    const Segment row = p.columns.row(item / length);
    const Key* keys = global_pointer<const Key>(row.keys.source);
    const Key key = keys[place];
    Value value;
    if constexpr (!kIsNothing<Value>) value = global_pointer<const Value>(row.values.source)[place];

    const u32 begin = place - place % (p.ways * p.piece_length);
    const RadixKey radix_key = p.order.radix_key(key);
    u32 slot = begin;
    if (p.ways == MostWays) {
      slot += count_earlier<MostWays>(p, keys + begin, length - begin, place - begin, radix_key);
    } else if (p.ways == MostWays / 2) {
      slot += count_earlier<MostWays / 2>(p, keys + begin, length - begin, place - begin, radix_key);
    } else {
      slot += count_earlier<MostWays / 4 * 3>(p, keys + begin, length - begin, place - begin, radix_key);
    }
    if (p.columns.keep_keys) global_pointer<Key>(row.keys.output)[slot] = key;
    if constexpr (!kIsNothing<Value>) deliver_value(row.values.output, slot, value, p.columns.widens_values());
  }

 private:
  // The searches go in step, so that their loads overlap. Equal keys count in the earlier pieces alone.
  template <u32 Ways>
  static DPSORT_INLINE u32 count_earlier(const Params& p, const Key* keys, u32 length, u32 place, RadixKey radix_key) {
    const u32 own = place / p.piece_length;
    u32 cursors[Ways - 1], ends[Ways - 1], earlier = place % p.piece_length;
    RadixKey limits[Ways - 1];
    DPSORT_UNROLL
    for (u32 other = 0; other < Ways - 1; ++other) {
      const bool is_later = other >= own;
      cursors[other] = (other + is_later) * p.piece_length;
      ends[other] = is_later && radix_key == 0 ? 0 : min(cursors[other] + p.piece_length, length);
      limits[other] = radix_key - is_later;
      earlier -= cursors[other];
    }
    DPSORT_NO_UNROLL
    for (u32 step = 1u << (31 - leading_zeros(p.piece_length)); step > 0; step /= 2) {
      Key probes[Ways - 1];
      DPSORT_UNROLL
      for (u32 other = 0; other < Ways - 1; ++other) probes[other] = keys[min(cursors[other] + step, length) - 1];
      DPSORT_UNROLL
      for (u32 other = 0; other < Ways - 1; ++other) {
        const bool passes =
            (cursors[other] + step <= ends[other]) & (p.order.radix_key(probes[other]) <= limits[other]);
        cursors[other] += passes ? step : 0;
      }
    }
    DPSORT_UNROLL
    for (const u32 cursor : cursors) earlier += cursor;
    return earlier;
  }
};

}  // namespace dpsort
