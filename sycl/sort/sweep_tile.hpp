// What every form of the sweep shares: its arguments, which tile a group takes, and where that tile reads and writes.
#pragma once

#include "core/debug.hpp"
#include "core/key_order.hpp"
#include "core/lookback.hpp"
#include "core/stream.hpp"
#include "sort/partition/digit_map.hpp"
#include "sort/segments.hpp"

namespace dpsort {

// How many tiles a group takes. With kOneShort, tiles are cut to give each compute unit one.
enum class Turns { kOne, kOneShort, kMany };

// Any order of tiles gives the same result. The natural one gives the shortest waits.
struct TileSchedule {
  u32* ticket;  // Hands out tiles as groups start. Null where groups are known to start in the order of their ids.
  u32 step;     // 1, or a number coprime to the tile count by which tests start tiles out of order.

  // With no tickets, a group takes every so-manyth turn.
  u32 take_turn(u32 strided = group_id()) const { return ticket ? global_add(ticket, 1u) : strided; }
  u32 tile_at(u32 turn, u32 tiles) const { return step == 1 ? turn : u64(turn + 1) * step % tiles; }
};

template <class Order, class Count, u32 Bits>
struct SweepParams {
  SegmentTables<Count> tables;
  TileSchedule schedule;
  Order order;
  u32 pass;
  u32 shift;
  u64 patience;
  u32 tiles_ahead;    // If not 0, a group asks the cache for the tile that lies so far on.
  u32 opaque_zero;    // A zero that the compiler can't see through.
  bool keep_keys;     // Whether the last pass writes keys.
  bool widen_values;  // Whether the last pass writes 32-bit values as 64-bit ones.

  // For a round of partitioning, which is a pass with digits of another kind.
  Split<typename Order::RadixKey, Bits>* splits;
  u32 room;  // If the buckets' starts are estimates: the length of the spare, which they must not overrun.

  u32 turns() const {
    if (!splits && tables.in_use && !(tables.in_use->running_passes >> pass & 1)) return 0;
    return schedule.step == 1 ? tables.tile_count() : tables.most_tiles;
  }
};

// `FittedBits` is the width of a round's fitted digit, or 0 for a pass of onesweep. With a `TileSize` of 0, the tables
// give it.
template <class KeyOrder, class Carried, class Count, u32 TileSize, u32 FittedBits = 0>
struct SweepTile {
  using Order = KeyOrder;
  using Value = Carried;
  static constexpr bool kSplits = FittedBits > 0;
  static constexpr u32 kBits = kSplits ? FittedBits : kDigitBits;
  using Tree = SplitterTree<typename Order::RadixKey, kBits>;
  using Key = typename Order::Key;
  using Params = SweepParams<Order, Count, kBits>;
  static constexpr bool kHasValues = !kIsNothing<Value>;

  const Params& p;
  const Segment& segment;
  u32 segment_index;
  u32 number;  // Within the segment.

  bool is_ranked() const { return segment.ranked_passes >> p.pass & 1; }
  bool is_copied() const { return segment.copied_passes >> p.pass & 1; }
  u32 full_size() const { return TileSize ? TileSize : p.tables.tile_size; }
  Count begin() const { return Count(number) * full_size(); }
  u32 size() const { return lesser<Count>(Count(segment.length) - begin(), full_size()); }

  auto& split() const { return p.splits[segment_index]; }

  // Calls visit(digit_of), with a function from a key to its digit. Only a partition needs `tree`.
  template <class Visit>
  DPSORT_INLINE void with_digits(const Tree* tree, Visit visit) const {
    if constexpr (kSplits) {
      split().with_digits(p.order, *tree, visit);
    } else {
      visit([&](WordFor<Key> key) { return digit_at(p.order.radix_key(key), p.shift); });
    }
  }
  const Tree* far_tree() const { return kSplits ? &split().tree : nullptr; }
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
  u64 end_of_output() const { return kSplits && p.room ? p.room : segment.length; }
  bool makes_indices() const { return kMayBeIndex<Value> && is_first_pass() && segment.values.source == 0; }
  bool writes_keys() const { return kSplits || !kHasValues || p.keep_keys || passes_after() > 0; }
  u64 first_index() const { return segment.first_index + begin(); }
  bool fills_wide_home() const { return sizeof(Value) == 4 && p.widen_values && passes_after() == 0; }
  bool widens_values() const { return !kSplits && fills_wide_home(); }

  // Memory then has work while groups rank their keys.
  DPSORT_INLINE void ask_for_a_later_tile() const {
    const u32 wanted = segment.first_tile + number + p.tiles_ahead;
    const u32 index = p.tiles_ahead ? p.tables.segment_index(wanted) : kNoSegment;
    if (index == kNoSegment) return;
    const SweepTile later{p, p.tables.segments[index], index, wanted - p.tables.segments[index].first_tile};
    if (!later.is_ranked()) return;
    prefetch_items(later.keys_in() + later.begin(), later.size());
    if (kHasValues && !later.makes_indices()) prefetch_items(later.values_in() + later.begin(), later.size());
  }

  // In a round, a digit may have a route of its own. Settled keys go home for good. The others' indices stay narrow
  // for now, at the start of the room that their bucket takes in the end.
  bool has_routes() const { return kSplits && !p.room && (fills_wide_home() || split().has_settled); }
  u32 route_of(u32 digit) const {
    const u32 route = p.room ? 0 : split().by_digit[digit];
    return route == kSettled || fills_wide_home() ? route : 0;
  }

  // One key and its value, for the paths that need no more speed than that.
  DPSORT_INLINE Value value_at(Count place) const {
    if (makes_indices()) return index_as<Value>(segment.first_index + place);
    return kHasValues ? values_in()[place] : Value{};
  }
  DPSORT_INLINE void write(Count place, Key key, Value value) const {
    DPSORT_ASSERT(place < end_of_output());
    if (writes_keys()) keys_out()[place] = key;
    if constexpr (sizeof(Value) == 4) {
      if (widens_values()) return void(values_out<u64>()[place] = value);
    }
    if constexpr (kHasValues) values_out<Value>()[place] = value;
  }

  // The buffers of a round with routes, held where no store can be suspected of changing them.
  struct Routed {
    Key* keys;
    Key* settled_keys;
    Value* values;
    Value* settled_values;
    bool keeps_keys;
    bool widens;

    DPSORT_INLINE void write(Count place, u32 route, Key key, Value value) const {
      const bool is_settled = route == kSettled;
      if (keeps_keys | !is_settled) (is_settled ? settled_keys : keys)[place] = key;
      if constexpr (sizeof(Value) == 4) {
        if (is_settled & widens) return void(reinterpret_cast<u64*>(settled_values)[place] = value);
      }
      if constexpr (kHasValues) (is_settled ? settled_values : values)[is_settled ? place : place + route] = value;
    }
  };
  Routed routed() const {
    return {keys_out(),
            global_pointer<Key>(segment.keys.home),
            values_out<Value>(),
            global_pointer<Value>(segment.values.home),
            !kHasValues || p.keep_keys,
            p.widen_values};
  }

  TileStatus<Count, 1 << kBits> status() const {
    const u32 earlier_sweeps = count_ones(segment.ranked_passes & passes_before());
    return {p.tables.status_of(segment, 0, 1 << kBits), number, is_last(), earlier_sweeps};
  }

  // Finds where this tile's `count` keys of one digit go, and tells the later tiles.
  template <u32 Window>
  DPSORT_INLINE Count place_digit(u32 wanted, u32 count, u64& patience) const {
    DPSORT_ASSERT(count <= size());
    const Count start = digit_start(wanted);
    const Count earlier = status().template look_back<Window>(wanted, patience, [&](u32 missing_tile) {
      // A pass never writes the buffer that it reads, so another tile's keys can be counted at any time.
      const Key* keys = keys_in() + u64(missing_tile) * TileSize;
      u32 found = 0;
      with_digits(far_tree(), [&](auto digit_of) {
        DPSORT_NO_UNROLL
        for (u32 place = 0; place < TileSize; ++place) found += digit_of(keys[place]) == wanted;
      });
      return found;
    });
    status().publish_running(wanted, earlier + count);
    if (!kSplits || !p.room) return start + earlier;
    if (is_last()) split().by_digit[wanted] = earlier + count;
    return lesser<Count>(start + earlier, p.room - count);
  }

 private:
  bool is_last() const { return Count(segment.length) - begin() <= TileSize; }
  u32 running_passes() const { return segment.ranked_passes | segment.copied_passes; }
  u32 passes_before() const { return (1u << p.pass) - 1; }
  bool is_first_pass() const { return (running_passes() & passes_before()) == 0; }
  u32 passes_after() const { return count_ones(running_passes() >> p.pass >> 1); }
};

}  // namespace dpsort
