// One pass of onesweep (Adinets and Merrill) on a GPU: a stable partition of each tile by one digit.
//
//   local memory:  | keys, by slot | values, by slot | cursors [sub-group][digit] | slot-to-place offsets [digit] |
#pragma once

#include "core/stream.hpp"
#include "sort/ranking.hpp"
#include "sort/sweep_tile.hpp"

#ifndef EXP_LOAD
#define EXP_LOAD *
#endif
namespace dpsort {

template <class Order, class Value, class Count, u32 Threads, u32 Items, u32 Window, bool AtomicRanking,
          bool Persistent>
struct Sweep {
  static constexpr u32 kTileSize = Threads * Items;
  using Key = typename Order::Key;
  using Tile = SweepTile<Order, Value, Count, kTileSize>;
  using Params = typename Tile::Params;

  struct Local {
    alignas(16) Key keys[kTileSize];
    alignas(16) Value values[Tile::kHasValues ? kTileSize : 1];
    DigitRanking<Threads> ranking;
    Count slot_to_place[kDigitValues];
    Segment segment;
    u32 turn;
  };

  static void run(const Params& p, Local& local) {
    if constexpr (Persistent) {
      for (u32 turn = group_id(); turn < p.tables.tiles; turn += group_count()) {
        sweep_tile(p, local, turn);
        barrier();
      }
    } else {
      sweep_tile(p, local, take_turn(p, local));
    }
  }

 private:
  static DPSORT_INLINE void sweep_tile(const Params& p, Local& local, u32 turn) {
    const u32 number = p.schedule.tile_at(turn, p.tables.tiles);
    const u32 index = p.tables.segment_index(number);
    if (index == kNoSegment) return;
    const Segment segment = p.tables.segments[index];
    const Tile tile{p, segment, index, number - segment.first_tile};
    if (tile.is_copied()) {
      for (u32 place = thread_id(); place < tile.size(); place += Threads) {
        tile.move(tile.begin() + place, tile.begin() + place);
      }
    } else if (tile.is_ranked()) {
      if (tile.size() == kTileSize) {
        Partition<true>(tile, local).run(tile);
      } else {
        Partition<false>(tile, local).run(tile);
      }
    }
  }

  static u32 take_turn(const Params& p, Local& local) {
    if (!p.schedule.ticket) return group_id();
    if (thread_id() == 0) local.turn = p.schedule.take_turn();
    barrier();
    return local.turn;
  }

  template <bool Full>
  struct Partition {
    Local& local;
    const Tile tile;  // Reads the segment from local memory, which frees registers. Valid after the first barrier.
    const u32 size;
    WordFor<Key> keys[Items];
    Value values[Items];

    DPSORT_INLINE Partition(const Tile& work, Local& memory)
        : local(memory), tile{work.p, memory.segment, work.segment_index, work.number}, size(work.size()) {}

    DPSORT_INLINE void run(const Tile& work) {
      load_keys(work);
      if (thread_id() == 0) local.segment = work.segment;
      if (thread_id() == kLanes) prefetch_later_tile(work);
      count_digits();
      load_values(work);
      barrier();
      const u32 bin_size = local.ranking.bin_size();
      if (local.ranking.owns_digit()) tile.status().publish_own(thread_id(), bin_size);
      const u32 bin_start = local.ranking.open_bins(bin_size, kTileSize);
      if (AtomicRanking && Full && !local.ranking.is_crowded()) {
        reorder<true>();
      } else {
        reorder<false>();
      }
      look_back(bin_start, bin_size);
      barrier();
      if constexpr (sizeof(Value) == 4) {
        if (tile.widens_values()) return write_out<u64>();
      }
      write_out<Value>();
    }

    static u32 first_place() { return subgroup_id() * (kLanes * Items) + lane_id(); }
    bool exists(u32 place) const { return Full || place < size; }
    bool holds(u32 item) const { return exists(first_place() + item * kLanes); }

    // What a short tile lacks counts as the last digit, and so lands behind all its keys.
    u32 digit(u32 item) const { return holds(item) ? tile.digit(keys[item]) : kLastDigit; }

    DPSORT_INLINE void load_keys(const Tile& work) {
      const Key* source = work.keys_in() + work.begin() + first_place();
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) keys[item] = holds(item) ? EXP_LOAD(source + item * kLanes) : 0;
    }

    DPSORT_INLINE void load_values(const Tile& work) {
      if constexpr (Tile::kMayCarryIndices) {
        if (work.makes_indices()) {
          DPSORT_UNROLL
          for (u32 item = 0; item < Items; ++item) values[item] = work.begin() + first_place() + item * kLanes;
          return;
        }
      }
      if constexpr (Tile::kHasValues) {
        const Value* source = work.values_in() + work.begin() + first_place();
        DPSORT_UNROLL
        for (u32 item = 0; item < Items; ++item)
          values[item] = holds(item) ? EXP_LOAD(source + item * kLanes) : Value{};
      }
    }

    // Keeps memory busy while groups rank, and shortens the later group's wait for its loads.
    static void prefetch_later_tile(const Tile& work) {
      const u64 begin = work.begin() + u64(work.p.prefetch_distance) * kTileSize;
      if (work.p.prefetch_distance == 0 || begin + kTileSize > work.segment.length) return;
      prefetch_items(work.keys_in() + begin, kTileSize);
      if (Tile::kHasValues && !work.makes_indices()) prefetch_items(work.values_in() + begin, kTileSize);
    }

    DPSORT_INLINE void count_digits() {
      local.ranking.clear();
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) local.ranking.count(digit(item));
    }

    template <bool ByAtomics>
    DPSORT_INLINE void reorder() {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        keys[item] ^= tile.p.opaque_zero;  // Else the digits from the counting are kept, and registers spill.
        const u32 slot =
            ByAtomics ? local.ranking.claim_by_atomics(digit(item)) : local.ranking.claim_by_ballots(digit(item));
        local.keys[slot] = keys[item];
        if constexpr (Tile::kHasValues) local.values[slot] = values[item];
      }
    }

    DPSORT_INLINE void look_back(u32 bin_start, u32 bin_size) {
      if (!local.ranking.owns_digit()) return;
      u64 patience = tile.p.patience;
      local.slot_to_place[thread_id()] = tile.template place_digit<Window>(thread_id(), bin_size, patience) - bin_start;
    }

    template <class Stored>
    DPSORT_INLINE void write_out() {
      Key* keys_out = tile.keys_out();
      Stored* values_out = tile.template values_out<Stored>();
      const bool writes_keys = tile.writes_keys();
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const u32 slot = item * Threads + thread_id();
        if (!exists(slot)) break;
        const Key key = local.keys[slot];
        const Count place = local.slot_to_place[tile.digit(key)] + slot;
        if (writes_keys) keys_out[place] = key;
        if constexpr (Tile::kHasValues) values_out[place] = local.values[slot];
      }
    }
  };
};

}  // namespace dpsort
