// One pass of onesweep (Adinets and Merrill) on a GPU: each group orders a tile by one digit, stably, and learns where
// its bins go by decoupled lookback.
//
// A whole sort is DescribeRows, which notes each row's buffers and tiles; DigitHistogram, which counts all digits in
// one read; ChoosePasses, which scans the counts and skips constant digits; and then a Sweep for each digit.
#pragma once

#include "core/debug.hpp"
#include "sort/tile_turns.hpp"

namespace dpsort {

template <class Order, class Value, class Count, SweepPolicy Policy>
class Sweep {
  static constexpr u32 kThreads = Policy.tile.threads;
  static constexpr u32 kItems = Policy.tile.items;
  using Key = typename Order::Key;
  using Tile = SweepTile<Order, Value, Count>;

 public:
  using Params = typename Tile::Params;
  struct Local : TileMemory<Key, Value, Policy.tile> {
    Count slot_to_place[kDigitValues];
    Segment segment;
    u32 ticket;
  };

  static void run(const Params& p, Local& local) {
    for_each_turn<Policy.turns>(p, local.ticket, [&](u32 number) { take_tile(p, local, number); });
  }

  static DPSORT_INLINE void take_tile(const Params& p, Local& local, u32 number) {
    with_tile<Tile>(p, number, [&](const Tile& tile) {
      if (tile.is_copied()) return copy(tile);
      if (tile.is_ranked()) sweep(tile, local);
    });
  }

 private:
  static DPSORT_INLINE void sweep(const Tile& work, Local& local) {
    const u32 size = work.size();
    const auto digit_of = [&](WordFor<Key> key) { return work.digit_of(key); };
    auto& ranking = local.ranking;
    HeldTile<Key, Value, Policy.tile, false> held;
    held.load_keys(work.keys_in() + work.begin(), size);
    if (thread_id() == 0) local.segment = work.segment;
    held.count_digits(ranking, digit_of);
    held.load_values(work.buffers().template values_from<Value>(work.begin()), work.first_index());
    barrier();

    const Tile tile{{work.p, local.segment, work.segment_index, work.number}};  // Local memory frees registers.
    const u32 bin_size = ranking.bin_size();
    if (ranking.owns_digit()) tile.status().publish_own(thread_id(), bin_size);
    const u32 bin_start = ranking.scan_bins(bin_size, size, bin_size);
    ranking.set_cursors(bin_start);
    barrier();

    held.scatter(local, tile.p.opaque_zero, digit_of);
    if (thread_id() == kThreads - 1) tile.prefetch_a_later_tile();
    if (ranking.owns_digit()) {
      u64 patience = tile.p.patience;
      local.slot_to_place[thread_id()] =
          tile.template place_digit<Policy.lookback_window>(thread_id(), held.keys_in(bin_size), patience) - bin_start;
    }
    barrier();

    if constexpr (sizeof(Value) == 4) {
      if (tile.widens_values()) return write_as<u64>(tile, local, size);
    }
    write_as<Value>(tile, local, size);
  }

  template <class Stored>
  static DPSORT_INLINE void write_as(const Tile& tile, const Local& local, u32 size) {
    Key* keys_out = tile.keys_out();
    Stored* values_out = tile.template values_out<Stored>();
    const bool writes_keys = tile.writes_keys();
    DPSORT_UNROLL
    for (u32 item = 0; item < kItems; ++item) {
      const u32 slot = item * kThreads + thread_id();
      if (slot >= size) break;
      const Key key = local.keys[slot];
      const Count place = local.slot_to_place[tile.digit_of(key)] + slot;
      DPSORT_ASSERT(place < tile.segment.length);
      if (writes_keys) keys_out[place] = key;
      if constexpr (Tile::kHasValues) values_out[place] = local.values[slot];
    }
  }

  static DPSORT_INLINE void copy(const Tile& tile) {
    constexpr u32 kDepth = max(kItems / 4, 1u);
    const Count begin = tile.begin(), last = begin + tile.size() - 1;
    DPSORT_NO_UNROLL
    for (Count first = begin + thread_id(); first <= last; first += kDepth * kThreads) {
      Key keys[kDepth];
      Value values[kDepth];
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        const Count place = min<Count>(first + step * kThreads, last);
        keys[step] = tile.keys_in()[place];
        values[step] = tile.value_at(place);
      }
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        if (first + step * kThreads <= last) tile.write(first + step * kThreads, keys[step], values[step]);
      }
    }
  }
};

}  // namespace dpsort
