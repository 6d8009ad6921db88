// What every form of the sweep shares: its arguments, which tile a group takes, and where that tile reads and writes.
#pragma once

#include "core/key_order.hpp"
#include "core/lookback.hpp"
#include "sort/segments.hpp"

namespace dpsort {

// Any order of tiles gives the same result. The natural one gives the shortest waits.
struct TileSchedule {
  u32* ticket;  // Hands out tiles as groups start. Null where groups are known to start in the order of their ids.
  u32 step;     // 1, or a number coprime to the tile count by which tests start tiles out of order.

  u32 take_turn() const { return ticket ? global_add(ticket, 1u) : group_id(); }
  u32 tile_at(u32 turn, u32 tiles) const { return step == 1 ? turn : u64(turn + 1) * step % tiles; }
};

template <class Order, class Count>
struct SweepParams {
  SegmentTables<Count> tables;
  TileSchedule schedule;
  Order order;
  u32 pass;
  u32 shift;
  u64 patience;
  u32 prefetch_distance;  // In tiles, or 0.
  u32 opaque_zero;        // A zero that the compiler can't see through.
  bool keep_keys;         // Whether the last pass writes keys.
  bool widen_values;      // Whether the last pass writes 32-bit values as 64-bit ones.
};

template <class Order, class Value, class Count, u32 TileSize>
struct SweepTile {
  using Key = typename Order::Key;
  using Params = SweepParams<Order, Count>;
  static constexpr bool kHasValues = !kIsNothing<Value>;
  static constexpr bool kMayCarryIndices = sizeof(Value) == 4 || sizeof(Value) == 8;

  const Params& p;
  const Segment& segment;
  u32 segment_index;
  u32 number;  // Within the segment.

  bool is_ranked() const { return segment.ranked_passes >> p.pass & 1; }
  bool is_copied() const { return segment.copied_passes >> p.pass & 1; }
  Count begin() const { return Count(number) * TileSize; }
  u32 size() const { return lesser<Count>(Count(segment.length) - begin(), TileSize); }

  u32 digit(WordFor<Key> key) const { return digit_at(p.order.rank(key), p.shift); }
  Count digit_start(u32 digit) const { return p.tables.counts_of(segment_index, p.pass)[digit]; }

  // Reading and writing, by place in the segment.
  const Key* keys_in() const { return global_pointer<Key>(segment.keys.read_by(is_first_pass(), passes_after())); }
  const Value* values_in() const {
    return global_pointer<Value>(segment.values.read_by(is_first_pass(), passes_after()));
  }
  Key* keys_out() const { return global_pointer<Key>(segment.keys.written_by(passes_after())); }
  template <class Stored>
  Stored* values_out() const {
    return global_pointer<Stored>(segment.values.written_by(passes_after()));
  }
  bool makes_indices() const { return kMayCarryIndices && is_first_pass() && segment.values.source == 0; }
  bool writes_keys() const { return !kHasValues || p.keep_keys || passes_after() > 0; }
  bool widens_values() const { return sizeof(Value) == 4 && p.widen_values && passes_after() == 0; }

  // Moves one key and its value, for the paths that need no more speed than that.
  void move(Count to, Count from) const {
    if (writes_keys()) keys_out()[to] = keys_in()[from];
    if constexpr (kMayCarryIndices) {
      const Value value = makes_indices() ? Value(from) : values_in()[from];
      if (widens_values()) {
        values_out<u64>()[to] = value;
      } else {
        values_out<Value>()[to] = value;
      }
    } else if constexpr (kHasValues) {
      values_out<Value>()[to] = values_in()[from];
    }
  }

  TileStatus<Count> status() const {
    const u32 earlier_sweeps = count_ones(segment.ranked_passes & passes_before());
    const bool is_last_tile = Count(segment.length) - begin() <= TileSize;
    return {p.tables.status_of(segment_index, segment.first_tile), number, is_last_tile, earlier_sweeps};
  }

  // Finds where this tile's `count` keys of one digit go, and tells the later tiles.
  template <u32 Window>
  DPSORT_INLINE Count place_digit(u32 wanted, u32 count, u64& patience) const {
    const Count start = digit_start(wanted);
    const Count earlier = status().template look_back<Window>(wanted, patience, [&](u32 missing_tile) {
      // A pass never writes the buffer that it reads, so another tile's keys can be counted at any time.
      const Key* keys = keys_in() + u64(missing_tile) * TileSize;
      u32 found = 0;
      DPSORT_NO_UNROLL
      for (u32 place = 0; place < TileSize; ++place) found += digit(keys[place]) == wanted;
      return found;
    });
    status().publish_running(wanted, earlier + count);
    return start + earlier;
  }

 private:
  u32 running_passes() const { return segment.ranked_passes | segment.copied_passes; }
  u32 passes_before() const { return (1u << p.pass) - 1; }
  bool is_first_pass() const { return (running_passes() & passes_before()) == 0; }
  u32 passes_after() const { return count_ones(running_passes() >> p.pass >> 1); }
};

}  // namespace dpsort
