// Counts every digit of every key in one read, and zeroes the tiles' status words on the way.
#pragma once

#include "core/key_order.hpp"
#include "core/stream.hpp"
#include "sort/segments.hpp"

namespace dpsort {

// Each counter has `Copies` copies in adjacent banks. With 32, no two lanes ever meet in a bank.
template <class Order, class Count, u32 Threads, u32 Copies>
struct DigitHistogram {
  using Key = typename Order::Key;
  static constexpr u32 kCounters = sizeof(Key) * kDigitValues;
  static constexpr u32 kLoadsInFlight = 4;

  struct Params {
    SegmentTables<Count> tables;
    Order order;
    u32 first_bit;
    u32 tile_size;
    u32 tiles_per_group;
  };
  struct Local {
    u32 counters[kCounters * Copies];
  };

  // A group takes a run of tiles, one segment's share of it at a time.
  static void run(const Params& p, Local& local) {
    u32 tile = group_id() * p.tiles_per_group;
    const u32 end_tile = lesser(tile + p.tiles_per_group, p.tables.tiles);
    while (tile < end_tile) {
      const u32 index = p.tables.segment_index(tile);
      if (index == kNoSegment) return;
      const Segment& segment = p.tables.segments[index];
      const u64 begin = u64(tile - segment.first_tile) * p.tile_size;
      const u32 size = lesser(segment.length - begin, u64(end_tile - tile) * p.tile_size);
      const u32 tiles = divide_up(size, p.tile_size);
      const bool reaches_end = begin + size == segment.length;

      zero(p.tables.status_of(index, tile), (tiles - reaches_end) * kDigitValues);
      zero(local.counters, kCounters * Copies);
      barrier();
      count(p, local, global_pointer<const Key>(segment.keys.source) + begin, size);
      barrier();
      add_to_totals(local, p.tables.counts_of(index, 0), p.tables.digit_passes * kDigitValues);
      barrier();
      tile += tiles;
    }
  }

 private:
  template <class T>
  static void zero(T* target, u32 count) {
    for (u32 place = thread_id(); place < count; place += Threads) target[place] = 0;
  }

  static DPSORT_INLINE void count(const Params& p, Local& local, const Key* keys, u32 size) {
    u32* counters = local.counters + thread_id() % Copies;
    const Order order = p.order;
    const u32 first_bit = p.first_bit;
    for_each_key<Threads, kLoadsInFlight>(keys, size, [=](WordFor<Key> key, u32) {
      const auto rank = order.rank(key) >> first_bit;
      DPSORT_ALWAYS_UNROLL
      for (u32 pass = 0; pass < sizeof(Key); ++pass) {
        u32* counter = counters + (pass * kDigitValues + digit_at(rank, pass * kDigitBits)) * Copies;
        if constexpr (Threads == 1) {
          ++*counter;
        } else {
          local_add(counter, 1);
        }
      }
    });
  }

  static void add_to_totals(const Local& local, Count* totals, u32 counters) {
    for (u32 counter = thread_id(); counter < counters; counter += Threads) {
      Count sum = 0;
      // Each lane starts at its own copy, to stay in its own bank.
      for (u32 copy = 0; copy < Copies; ++copy) sum += local.counters[counter * Copies + (copy + counter) % Copies];
      if (sum) global_add(totals + counter, sum);
    }
  }
};

}  // namespace dpsort
