// One pass of onesweep on a CPU: a single work-item counts a long tile, which stays in its cache, then scatters it.
#pragma once

#include "sort/partition/partition_tile.hpp"
#include "sort/partition/serial_digits.hpp"

namespace dpsort {

template <class Order, class Value, class Count, u32 TileSize, bool Partitions, Turns Taken>
struct SerialSweep {
  using Key = typename Order::Key;
  using Tile = Choose<Partitions, PartitionTile<Order, Value, kDigitBits>, SweepTile<Order, Value, Count>>;
  using Params = typename Tile::Params;
  struct Local {};

  static void run(const Params& params, Local&) {
    const Params p = params;  // Private copies, which no store can be suspected of changing.
    if constexpr (Taken == Turns::kOne) {
      sweep_tile(p, p.schedule.take_turn());
    } else {
      for (u32 turn = p.schedule.take_turn(); turn < p.turns(); turn = p.schedule.take_turn(turn + group_count())) {
        sweep_tile(p, turn);
      }
    }
  }

 private:
  static DPSORT_INLINE void sweep_tile(const Params& p, u32 turn) {
    const u32 number = p.schedule.tile_at(turn, p.tables.most_tiles);
    const u32 index = p.tables.segment_index(number);
    if (index == kNoSegment) return;
    const Segment segment = p.tables.segments[index];
    const Tile tile{{p, segment, index, number - segment.first_tile}};
    if (tile.is_ranked()) {
      partition(tile);
    } else if constexpr (!Partitions) {
      if (!tile.is_copied()) return;
      for (Count place = tile.begin(); place < tile.begin() + tile.size(); ++place) {
        tile.write(place, tile.keys_in()[place], tile.value_at(place));
      }
    }
  }

  static DPSORT_INLINE void partition(const Tile& tile) {
    const Count begin = tile.begin();
    const Key* keys = tile.keys_in() + begin;
    const u32 size = tile.size();

    u8 digits[TileSize];  // In a loop of their own, which a compiler can vectorise.
    if constexpr (Partitions) {
      SerialDigits<Order, TileSize>(tile.p.order, tile.classifier(), size).find(keys, size, digits);
    } else {
      for (u32 place = 0; place < size; ++place)
        digits[place] = digit_at(tile.p.order.radix_key(keys[place]), tile.p.shift);
    }
    Count bins[kDigitValues] = {};
    for (u32 place = 0; place < size; ++place) ++bins[digits[place]];
    for (u32 digit = 0; digit < kDigitValues; ++digit) tile.status().publish_own(digit, bins[digit]);

    u64 patience = tile.p.patience;
    for (u32 digit = 0; digit < kDigitValues; ++digit) {
      bins[digit] = tile.template place_digit<1>(digit, bins[digit], patience);
    }
    if constexpr (Partitions) {
      const auto routed = tile.routed();
      for (u32 place = 0; place < size; ++place) {
        routed.write(bins[digits[place]]++, tile.route_of(digits[place]), keys[place], tile.value_at(begin + place));
      }
    } else {
      for (u32 place = 0; place < size; ++place) {
        tile.write(bins[digits[place]]++, keys[place], tile.value_at(begin + place));
      }
    }
  }
};

}  // namespace dpsort
