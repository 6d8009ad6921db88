// One pass of onesweep in explicit SIMD: a stable partition of each tile by one digit. It follows the outline of
// oneDPL's ESIMD radix sort, with bounded waits.
//
//   local memory:  | ranking | keys, by slot | values, by slot | slot-to-place offsets [digit] | turn |
#pragma once

#include "esimd/lookback.hpp"
#include "esimd/ranking.hpp"
#include "sort/sweep_tile.hpp"

namespace dpsort {

template <class Order, class Value, class Count, u32 Items>
class EsimdSweep {
  static constexpr u32 kTileSize = kEsimdThreads * Items;
  static constexpr u32 kChunks = Items / kLanes;
  static_assert(Items % kLanes == 0 && kTileSize < 1 << 16);

  using Key = typename Order::Key;
  using Tile = SweepTile<Order, Value, Count>;
  using Carried = Choose<Tile::kHasValues, Value, u32>;

 public:
  using Params = typename Tile::Params;
  struct Local {
    EsimdRanking::Local ranking;
    Key keys[kTileSize];
    Carried values[Tile::kHasValues ? kTileSize : kLanes];
    Count slot_to_place[kDigitValues];
    u32 turn;
  };

  static DPSORT_INLINE void run(const Params& p) {
    const u32 number = p.schedule.tile_at(take_turn(p), p.tables.most_tiles);
    const u32 index = p.tables.segment_index(number);
    if (index == kNoSegment) return;
    const Segment segment = p.tables.segments[index];
    const Tile tile{{p, segment, index, number - segment.first_tile}};
    if (tile.is_copied()) {
      EsimdSweep(tile).copy();
    } else if (tile.is_ranked()) {
      EsimdSweep(tile).partition();
    }
  }

 private:
  const Tile& tile_;
  const u32 size_;
  Stretch<Key, kChunks> keys_;
  Stretch<Carried, kChunks> values_;
  Lanes<u16> earlier_[kChunks];

  DPSORT_INLINE explicit EsimdSweep(const Tile& tile) : tile_(tile), size_(tile.size()) {}

  DPSORT_INLINE void partition() {
    load_keys();
    count_digits();
    load_values();
    const EsimdRanking::Bins bins = EsimdRanking::count_and_scan();
    if (EsimdRanking::owns_digits()) status().publish_own(bins.sizes);
    reorder();
    if (EsimdRanking::owns_digits()) look_back(bins);
    barrier();
    write_out();
  }

  DPSORT_INLINE void copy() {
    load_keys();
    load_values();
    DPSORT_UNROLL
    for (u32 chunk = 0; chunk < kChunks; ++chunk) {
      const Lanes<u64> targets = Lanes<u64>(places(chunk)) + tile_.begin();
      write(targets, keys_.chunks[chunk], values_.chunks[chunk], places(chunk) < size_);
    }
  }

  static DPSORT_INLINE u32 take_turn(const Params& p) {
    const LocalArray<u32> turn{offsetof(Local, turn)};
    if (thread_id() == 0) turn.store_one(0, p.schedule.take_turn());
    barrier();
    return turn.load_one(0);
  }

  static DPSORT_INLINE LocalArray<Key> keys_by_slot() { return {offsetof(Local, keys)}; }
  static DPSORT_INLINE LocalArray<Carried> values_by_slot() { return {offsetof(Local, values)}; }
  static DPSORT_INLINE LocalArray<Count> slot_to_place() { return {offsetof(Local, slot_to_place)}; }
  static DPSORT_INLINE Lanes<u32> places(u32 chunk) { return lane_ids() + (thread_id() * Items + chunk * kLanes); }

  DPSORT_INLINE EsimdTileStatus<Count> status() const { return {tile_.status(), EsimdRanking::first_digit()}; }
  DPSORT_INLINE Lanes<u32> digits(Widened<Key> keys) const {
    return digits_at(tile_.p.order.radix_keys(keys), tile_.p.shift);
  }

  // What a short tile lacks counts as the last digit, and so lands behind all its keys.
  DPSORT_INLINE Lanes<u32> padded_digits(u32 chunk) const {
    return pick(places(chunk) < size_, digits(keys_.chunks[chunk]), Lanes<u32>(kLastDigit));
  }

  DPSORT_INLINE void load_keys() { keys_.load(tile_.keys_in() + tile_.begin(), thread_id() * Items, size_); }

  DPSORT_INLINE void load_values() {
    if constexpr (Tile::kHasValues) {
      if (!tile_.makes_indices()) return values_.load(tile_.values_in() + tile_.begin(), thread_id() * Items, size_);
      DPSORT_UNROLL
      for (u32 chunk = 0; chunk < kChunks; ++chunk) {
        values_.chunks[chunk] = Widened<Value>(places(chunk)) + WordFor<Value>(tile_.begin());
      }
    }
  }

  DPSORT_INLINE void count_digits() {
    EsimdRanking::clear();
    DPSORT_UNROLL
    for (u32 chunk = 0; chunk < kChunks; ++chunk) earlier_[chunk] = EsimdRanking::count(padded_digits(chunk));
  }

  DPSORT_INLINE void reorder() const {
    DPSORT_UNROLL
    for (u32 chunk = 0; chunk < kChunks; ++chunk) {
      const Lanes<u32> slots = EsimdRanking::slots(padded_digits(chunk), earlier_[chunk]);
      keys_by_slot().scatter(slots, keys_.chunks[chunk]);
      if constexpr (Tile::kHasValues) values_by_slot().scatter(slots, values_.chunks[chunk]);
    }
  }

  DPSORT_INLINE void look_back(const EsimdRanking::Bins& bins) const {
    const u32 first_digit = EsimdRanking::first_digit();
    Stretch<Count, 1> starts;
    starts.load(tile_.p.tables.counts_of(tile_.segment_index, tile_.p.pass), first_digit, kDigitValues);
    const Lanes<Count> earlier =
        status().look_back(tile_.p.patience, [this](u32 missing_tile) { return count_own_digits(missing_tile); });
    status().publish_running(earlier + Lanes<Count>(bins.sizes));
    slot_to_place().store(first_digit, starts.chunks[0] + earlier - Lanes<Count>(bins.starts));
  }

  // A pass never writes the buffer that it reads, so another tile's keys can be counted at any time.
  DPSORT_INLINE Lanes<u32> count_own_digits(u32 other_tile) const {
    const Lanes<u32> wanted = lane_ids() + EsimdRanking::first_digit();
    Lanes<u32> found = 0;
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < kTileSize; first += kLanes) {
      Stretch<Key, 1> keys;
      keys.load(tile_.keys_in() + u64(other_tile) * kTileSize, first, kTileSize);
      found += popcount(lanes_holding(wanted, digits(keys.chunks[0])));
    }
    return found;
  }

  DPSORT_INLINE void write_out() const {
    for (u32 first = thread_id() * kLanes; first < size_; first += kEsimdThreads * kLanes) {
      const Lanes<u32> slots = lane_ids() + first;
      const Widened<Key> keys = keys_by_slot().load(first);
      const Lanes<Count> targets = slot_to_place().gather(digits(keys)) + Lanes<Count>(slots);
      write(targets, keys, Tile::kHasValues ? values_by_slot().load(first) : Widened<Carried>(0), slots < size_);
    }
  }

  DPSORT_INLINE void write(Lanes<u64> targets, Widened<Key> keys, Widened<Carried> values, LaneMask active) const {
    if (tile_.writes_keys()) store_each(tile_.keys_out(), targets, keys, active);
    if constexpr (Tile::kHasValues) {
      if (tile_.widens_values()) {
        store_each(tile_.template values_out<u64>(), targets, values, active);
      } else {
        store_each(tile_.template values_out<Value>(), targets, values, active);
      }
    }
  }
};

}  // namespace dpsort
