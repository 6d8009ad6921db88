// One pass of onesweep or of a partition on a CPU. A single work-item counts a long tile's digits, groups the tile by
// digit in its cache, and copies each digit's items to their place.
#pragma once

#include "sort/partition/partition_tile.hpp"
#include "sort/partition/serial_digits.hpp"
#include "sort/serial_staging.hpp"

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
  using Staged = StagedTile<Key, Value, TileSize>;
  using Target = typename Staged::Target;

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
    const Key* keys = tile.keys_in() + tile.begin();
    const u32 size = tile.size();

    u8 digits[TileSize];  // In a loop of their own, which a compiler can vectorise.
    if constexpr (Partitions) {
      SerialDigits<Order, TileSize>(tile.p.order, tile.classifier(), size).find(keys, size, digits);
    } else {
      for (u32 place = 0; place < size; ++place)
        digits[place] = digit_at(tile.p.order.radix_key(keys[place]), tile.p.shift);
    }
    u32 counts[kDigitValues] = {};
    DPSORT_UNROLL_BY_4
    for (u64 place = 0; place < size; ++place) ++counts[digits[place]];
    for (u32 digit = 0; digit < kDigitValues; ++digit) tile.status().publish_own(digit, counts[digit]);

    Staged staged;
    if (!Tile::kHasValues || tile.makes_indices()) {
      const u64 first = tile.first_index();
      staged.fill(counts, digits, keys, size, [=](u64 place) { return index_as<Value>(first + place); });
    } else {
      const Value* values = tile.values_in() + tile.begin();
      staged.fill(counts, digits, keys, size, [=](u64 place) { return values[place]; });
    }

    Count starts[kDigitValues];
    u64 patience = tile.p.patience;
    for (u32 digit = 0; digit < kDigitValues; ++digit) {
      starts[digit] = tile.template place_digit<1>(digit, counts[digit], patience);
    }
    for (u32 digit = 0; digit < kDigitValues; ++digit) {
      DPSORT_ASSERT(starts[digit] + counts[digit] <= tile.segment.length);
      staged.write(digit, counts[digit], target_of(tile, digit, starts[digit]));
    }
  }

  // Decides for a whole digit what `SweepTile::write` and `Routed::write` decide for each key.
  static DPSORT_INLINE Target target_of(const Tile& tile, u32 digit, u64 start) {
    if constexpr (Partitions) {
      const auto routed = tile.routed();
      const u32 route = tile.route_of(digit);
      if (route != kSettled) return {routed.keys, routed.values + route, start, false};
      return {routed.keeps_keys ? routed.settled_keys : nullptr, routed.settled_values, start, routed.widens};
    } else {
      Key* keys = tile.writes_keys() ? tile.keys_out() : nullptr;
      return {keys, tile.template values_out<Value>(), start, tile.widens_values()};
    }
  }
};

}  // namespace dpsort
