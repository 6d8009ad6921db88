// What every form of a sweep with lookback shares: its arguments, which tile a group takes, and where that tile reads
// and writes.
#pragma once

#include "core/debug.hpp"
#include "core/key_order.hpp"
#include "core/lookback.hpp"
#include "core/stream.hpp"
#include "sort/segments.hpp"

namespace dpsort {

// How many tiles a group takes.
enum class Turns { kOne, kMany };

// Any order of tiles gives the same result. The natural one gives the shortest waits.
struct TileSchedule {
  u32* ticket;  // Hands out tiles as groups start. Null where groups take tiles by their ids, or the caller does so.
  u32 step;     // 0, or a number coprime to the tile count by which tests start tiles out of order.

  // With no tickets, groups stride over the tiles.
  u32 take_turn(u32 strided = group_id()) const { return ticket ? global_add(ticket, 1u) : strided; }
  u32 tile_at(u32 turn, u32 tiles) const { return step ? u64(turn + 1) * step % tiles : turn; }
};

template <class Order, class Count>
struct SweepParams {
  SegmentTables<Count> tables;
  TileSchedule schedule;
  Order order;
  u32 pass;
  u32 shift;
  u64 patience;
  u32 tiles_ahead;    // If not 0, a group prefetches the tile that lies so far on.
  u32 opaque_zero;    // A zero that the compiler can't see through.
  bool keep_keys;     // Whether the last pass writes keys.
  bool widen_values;  // Whether the last pass writes 32-bit values as 64-bit ones.

  u32 tile_turns() const { return schedule.step ? tables.most_tiles : tables.tile_count(); }
  u32 turns() const { return tables.in_use && !(tables.in_use->running_passes >> pass & 1) ? 0 : tile_turns(); }
};

// A tile of a segment, in a pass by digits of `Bits` bits.
template <class KeyOrder, class Carried, class Count, class PassParams, u32 Bits>
struct SegmentTile {
  using Order = KeyOrder;
  using Value = Carried;
  using Key = typename Order::Key;
  using Params = PassParams;
  static constexpr bool kHasValues = !kIsNothing<Value>;

  const Params& p;
  const Segment& segment;
  u32 segment_index;
  u32 number;  // Within the segment.

  bool is_ranked() const { return segment.ranked_passes >> p.pass & 1; }
  bool is_copied() const { return segment.copied_passes >> p.pass & 1; }
  Count begin() const { return Count(number) * p.tables.tile_size; }
  u32 size() const { return min<Count>(Count(segment.length) - begin(), p.tables.tile_size); }

  // Reading and writing, by place in the segment.
  PassBuffers buffers() const { return segment.buffers_of(p.pass); }
  const Key* keys_in() const { return global_pointer<Key>(buffers().keys_in); }
  const Value* values_in() const { return global_pointer<Value>(buffers().values_in); }
  Key* keys_out() const { return global_pointer<Key>(buffers().keys_out); }
  template <class Stored>
  Stored* values_out() const {
    return global_pointer<Stored>(buffers().values_out);
  }
  bool makes_indices() const { return kMayBeIndex<Value> && buffers().values_in == 0; }
  u64 first_index() const { return segment.first_index + begin(); }
  bool fills_wide_output() const { return sizeof(Value) == 4 && p.widen_values && buffers().is_last; }

  // One value, for the paths that need no more speed than that.
  DPSORT_INLINE Value value_at(Count place) const {
    if (makes_indices()) return index_as<Value>(segment.first_index + place);
    return kHasValues ? values_in()[place] : Value{};
  }

  // The prefetch keeps memory busy while groups rank their keys.
  DPSORT_INLINE void prefetch_a_later_tile() const {
    const u32 wanted = segment.first_tile + number + p.tiles_ahead;
    const u32 index = p.tiles_ahead ? p.tables.segment_index(wanted) : kNoSegment;
    if (index == kNoSegment) return;
    const SegmentTile later{p, p.tables.segments[index], index, wanted - p.tables.segments[index].first_tile};
    if (!later.is_ranked()) return;
    prefetch_items(later.keys_in() + later.begin(), later.size());
    if (kHasValues && !later.makes_indices()) prefetch_items(later.values_in() + later.begin(), later.size());
  }

  TileStatus<Count, 1 << Bits> status() const {
    const u32 earlier_sweeps = popcount(segment.ranked_passes & ((1u << p.pass) - 1));
    return {p.tables.status_of(segment, 0, 1 << Bits), number, is_last(), earlier_sweeps};
  }
  Count digit_start(u32 digit) const { return p.tables.counts_of(segment_index, p.pass)[digit]; }

 protected:
  bool is_last() const { return Count(segment.length) - begin() <= p.tables.tile_size; }

  // Returns how many keys of one digit the earlier tiles have, and tells the later ones of this tile's `count`.
  template <u32 Window, class DigitOf>
  DPSORT_INLINE Count look_back(u32 wanted, u32 count, u64& patience, DigitOf digit_of) const {
    DPSORT_ASSERT(count <= size());
    const Count earlier = status().template look_back<Window>(wanted, patience, [&](u32 missing_tile) {
      // A pass never writes the buffer that it reads, so another tile's keys can be counted at any time.
      const Key* keys = keys_in() + u64(missing_tile) * p.tables.tile_size;
      u32 found = 0;
      DPSORT_NO_UNROLL
      for (u32 place = 0; place < p.tables.tile_size; ++place) found += digit_of(keys[place]) == wanted;
      return found;
    });
    status().publish_running(wanted, earlier + count);
    return earlier;
  }
};

// A tile in a pass of onesweep.
template <class Order, class Value, class Count>
struct SweepTile : SegmentTile<Order, Value, Count, SweepParams<Order, Count>, kDigitBits> {
  using Key = typename Order::Key;

  u32 digit_of(WordFor<Key> key) const { return digit_at(this->p.order.radix_key(key), this->p.shift); }
  bool writes_keys() const { return kIsNothing<Value> || this->p.keep_keys || !this->buffers().is_last; }
  bool widens_values() const { return this->fills_wide_output(); }

  // Where this tile's `count` keys of one digit go.
  template <u32 Window>
  DPSORT_INLINE Count place_digit(u32 digit, u32 count, u64& patience) const {
    const Count start = this->digit_start(digit);
    return start + this->template look_back<Window>(digit, count, patience, [&](Key key) { return digit_of(key); });
  }

  DPSORT_INLINE void write(Count place, Key key, Value value) const {
    DPSORT_ASSERT(place < this->segment.length);
    if (writes_keys()) this->keys_out()[place] = key;
    if constexpr (!kIsNothing<Value>) deliver_value(this->buffers().values_out, place, value, widens_values());
  }
};

}  // namespace dpsort
