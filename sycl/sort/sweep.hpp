// One pass of onesweep (Adinets and Merrill) on a GPU: a stable partition of each tile by one digit. With `FittedBits`
// the digit is a fitted one, and the pass is a round of the partition sort.
//
//   local memory:  | keys, by slot | values, by slot | cursors [sub-group][digit] | slot-to-place offsets [digit] |
#pragma once

#include "core/debug.hpp"
#include "sort/held_tile.hpp"
#include "sort/partition/slot_map.hpp"
#include "sort/tile_counts.hpp"

namespace dpsort {

// With a `Window` of 0 nobody looks back, since CountTiles has run.
template <class Order, class Value, class Count, u32 Threads, u32 Items, u32 Window, bool AtomicRanking, u32 FittedBits,
          Turns Taken>
struct Sweep {
  static constexpr u32 kTileSize = Threads * Items;

  using Key = typename Order::Key;
  using Tile = SweepTile<Order, Value, Count, Taken == Turns::kOneShort ? 0 : kTileSize, FittedBits>;
  using Params = typename Tile::Params;
  static constexpr bool kSplits = Tile::kSplits;
  static constexpr u32 kBits = Tile::kBits;
  static constexpr u32 kDigits = 1 << kBits;

  struct Fitted {
    u32 routes_by_digit[kDigits];
    u32 routes[kDigits];  // By bin.
    bool has_routes;
    bool has_settled;
    SlotMap<Threads, kTileSize, kDigits> slots;
  };
  struct Local : TileMemory<Tile, Threads, Items> {
    Count slot_to_place[kDigits];
    Segment segment;
    Choose<kSplits, Fitted, Nothing> fitted;
    Choose<Window == 0, TileCountSums<Threads>, Nothing> sums;
    u32 turn;
  };

  static void run(const Params& p, Local& local) {
    if constexpr (Taken != Turns::kMany) {
      sweep_tile(p, local, take_turn(p, local, group_id()));
    } else if (const u32 turns = p.turns()) {
      for (u32 turn = take_turn(p, local, group_id()); turn < turns; turn = take_turn(p, local, turn + group_count())) {
        sweep_tile(p, local, turn);
        barrier();
      }
    }
  }

 private:
  static DPSORT_INLINE void sweep_tile(const Params& p, Local& local, u32 turn) {
    const u32 number = p.schedule.tile_at(turn, p.tables.most_tiles);
    const u32 index = p.tables.segment_index(number);
    if (index == kNoSegment) return;
    const Segment segment = p.tables.segments[index];
    const Tile tile{p, segment, index, number - segment.first_tile};
    if (!kSplits && Window && tile.is_copied()) {
      copy(tile);
    } else if (tile.is_ranked()) {
      if (Taken != Turns::kOneShort && tile.size() == kTileSize) {
        Partition<true>(tile, local).run(tile);
      } else {
        Partition<false>(tile, local).run(tile);
      }
    }
  }

  static DPSORT_INLINE void copy(const Tile& tile) {
    constexpr u32 kDepth = greater(Items / 4, 1u);
    const Count begin = tile.begin(), last = begin + tile.size() - 1;
    DPSORT_NO_UNROLL
    for (Count first = begin + thread_id(); first <= last; first += kDepth * Threads) {
      Key keys[kDepth];
      Value values[kDepth];
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        const Count place = lesser<Count>(first + step * Threads, last);
        keys[step] = tile.keys_in()[place];
        values[step] = tile.value_at(place);
      }
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        if (first + step * Threads <= last) tile.write(first + step * Threads, keys[step], values[step]);
      }
    }
  }

  static u32 take_turn(const Params& p, Local& local, u32 strided) {
    if (!p.schedule.ticket) return strided;
    if (thread_id() == 0) local.turn = p.schedule.take_turn();
    barrier();
    return local.turn;
  }

  template <bool Full>
  struct Partition {
    Local& local;
    const Tile tile;  // Reads the segment from local memory, which frees registers. Valid after the first barrier.
    const u32 size;
    HeldTile<Tile, Threads, Items, Full> held;
    u32 summed_place;
    u32 own_bin = thread_id();  // In a round, bins are numbered without the empty ones.

    DPSORT_INLINE Partition(const Tile& work, Local& memory)
        : local(memory),
          tile{work.p, memory.segment, work.segment_index, work.number},
          size(work.size()),
          held(work, memory) {}

    DPSORT_INLINE void run(const Tile& work) {
      if constexpr (Window == 0) {
        const auto& tables = work.p.tables;
        const u32* counts = tables.status + work.segment.first_tile * kDigits;
        summed_place = local.sums.place_of_digit(counts, tables.most_tiles / tables.most_segments, work.number);
      }
      held.load_keys(work);
      if (thread_id() == 0) local.segment = work.segment;
      if constexpr (kSplits) load_routes(work);
      held.count_digits(work);
      held.load_values(work);
      barrier();
      const u32 bin_size = local.ranking.bin_size();
      if (Window && local.ranking.owns_digit()) tile.status().publish_own(thread_id(), bin_size);
      const u32 bin_start = local.ranking.open_bins(bin_size, size, [&](u32 number, u32 start) {
        if constexpr (kSplits) local.fitted.slots.enter(own_bin = number, start);
      });
      held.template reorder<AtomicRanking>();
      if (thread_id() == Threads - 1) tile.ask_for_a_later_tile();
      if constexpr (kSplits) local.fitted.slots.map_rows(local.ranking.bins_with_keys(), size);
      look_back(bin_start, bin_size);
      barrier();
      write_out();
    }

    // Early, so that no later step waits for memory.
    DPSORT_INLINE void load_routes(const Tile& work) {
      if (local.ranking.owns_digit()) local.fitted.routes_by_digit[thread_id()] = work.route_of(thread_id());
      if (thread_id() > 0) return;
      local.fitted.has_routes = work.has_routes();
      local.fitted.has_settled = work.split().has_settled;
    }

    DPSORT_INLINE void look_back(u32 bin_start, u32 bin_size) {
      if (!local.ranking.owns_digit()) return;
      u64 patience = tile.p.patience;
      Count place;
      if constexpr (Window == 0) {
        place = summed_place;
      } else {
        place = tile.template place_digit<Window>(thread_id(), held.keys_in(bin_size), patience);
      }
      if (bin_size == 0) return;
      local.slot_to_place[own_bin] = place - bin_start;
      if constexpr (kSplits) local.fitted.routes[own_bin] = local.fitted.routes_by_digit[thread_id()];
    }

    DPSORT_INLINE void write_out() {
      if constexpr (kSplits) {
        if (local.fitted.has_routes) return write_by_routes();
      } else if constexpr (sizeof(Value) == 4) {
        if (tile.widens_values()) return write_as<u64>();
      }
      write_as<Value>();
    }

    DPSORT_INLINE u32 bin_of(u32 item, Key key) const {
      if constexpr (kSplits) return local.fitted.slots.bin_in(item * (Threads / kLanes) + subgroup_id());
      return digit_at(tile.p.order.radix_key(key), tile.p.shift);
    }

    // Calls write(place, bin, key, value) for this thread's slots.
    template <class Write>
    DPSORT_INLINE void for_each_slot(Write write) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const u32 slot = item * Threads + thread_id();
        if (!Full && slot >= size) break;
        const Key key = local.keys[slot];
        const u32 bin = bin_of(item, key);
        DPSORT_ASSERT(bin < kDigits && local.slot_to_place[bin] + slot < tile.end_of_output());
        write(local.slot_to_place[bin] + slot, bin, key, local.values[Tile::kHasValues ? slot : 0]);
      }
    }

    template <class Stored>
    DPSORT_INLINE void write_as() {
      Key* keys_out = tile.keys_out();
      Stored* values_out = tile.template values_out<Stored>();
      const bool writes_keys = tile.writes_keys();
      for_each_slot([&](Count place, u32, Key key, const Value& value) {
        if (writes_keys) keys_out[place] = key;
        if constexpr (Tile::kHasValues) values_out[place] = value;
      });
    }

    DPSORT_INLINE void write_by_routes() {
      const auto routed = tile.routed();
      if (local.fitted.has_settled) {
        for_each_slot([&](Count place, u32 bin, Key key, const Value& value) {
          routed.write(place, local.fitted.routes[bin], key, value);
        });
      } else if constexpr (sizeof(Value) == 4) {
        for_each_slot([&](Count place, u32 bin, Key key, const Value& value) {
          routed.keys[place] = key;
          routed.values[place + local.fitted.routes[bin]] = value;
        });
      }
    }
  };
};

}  // namespace dpsort
