// A sort of one pass over few tiles needs only two launches. The first counts each tile's digits. In the second, the
// sweep, each group sums those counts for itself, and so waits for no other.
#pragma once

#include "core/key_order.hpp"
#include "core/scan.hpp"
#include "core/stream.hpp"
#include "sort/counters.hpp"
#include "sort/describe_rows.hpp"

namespace dpsort {

// The counts take the place of the status words.
template <class Order, u32 Threads, u32 Copies>
struct CountTiles {
  using Key = typename Order::Key;
  struct Params {
    SegmentTables<u32> tables;
    RowsToDescribe rows;
    Order order;
    u32 first_bit;
  };
  using Local = Counters<kDigitValues, Threads, Copies>;

  static void run(const Params& p, Local& counters) {
    const u32 tiles = p.tables.most_tiles / p.tables.most_segments, row = group_id() / tiles;
    const u32 begin = group_id() % tiles * p.tables.tile_size;
    if (begin == 0) {
      p.rows.template describe_or_read<Threads>(p.tables, row);
      if (thread_id() == 0) p.tables.segments[row].ranked_passes = 1;
    }
    const Segment segment = p.rows.columns.row(row);
    const Key* keys = global_pointer<const Key>(segment.keys.source) + begin;
    counters.clear();
    barrier();
    for_each_key<Threads, kLoadsInFlight>(
        keys, lesser(u32(segment.length) - begin, p.tables.tile_size),
        [&](WordFor<Key> key, u32) { counters.count(digit_at(p.order.radix_key(key), p.first_bit)); });
    barrier();
    if (thread_id() < kDigitValues)
      p.tables.status[group_id() * kDigitValues + thread_id()] = counters.total(thread_id());
  }
};

// Lives in local memory.
template <u32 Threads>
class TileCountSums {
 public:
  // Where a tile's keys of this thread's digit go. Holds barriers.
  DPSORT_INLINE u32 place_of_digit(const u32* counts, u32 tiles, u32 own_tile) {
    constexpr u32 kVectors = kDigitValues / 4, kDepth = 8;
    static_assert(Threads % kVectors == 0);
    fill<Threads>(sums_[0], 2 * kDigitValues);
    const Bytes16* column = reinterpret_cast<const Bytes16*>(counts) + thread_id() % kVectors;
    u32 all[4] = {}, earlier[4] = {};
    DPSORT_NO_UNROLL
    for (u32 first = thread_id() / kVectors; first < tiles; first += kDepth * (Threads / kVectors)) {
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        const u32 tile = first + step * (Threads / kVectors);
        const Bytes16 four = tile < tiles ? column[tile * kVectors] : Bytes16{};
        DPSORT_ALWAYS_UNROLL
        for (u32 word = 0; word < 4; ++word) {
          all[word] += four.words[word];
          earlier[word] += tile < own_tile ? four.words[word] : 0;
        }
      }
    }
    barrier();
    DPSORT_ALWAYS_UNROLL
    for (u32 word = 0; word < 4; ++word) {
      local_add(&sums_[0][word * kVectors + thread_id() % kVectors], all[word]);
      local_add(&sums_[1][word * kVectors + thread_id() % kVectors], earlier[word]);
    }
    barrier();
    const u32 digit = thread_id() % kDigitValues, own = digit % 4 * kVectors + digit / 4;
    return scan_.exclusive_sum(sums_[0][own]) + sums_[1][own];
  }

 private:
  u32 sums_[2][kDigitValues];  // Over all tiles, and over the earlier ones.
  GroupScan<u32, kDigitValues> scan_;
};

}  // namespace dpsort
