// A partition pass on a GPU, other than the last: each group orders a tile by bucket, stably, and learns where its bins
// go by decoupled lookback.
#pragma once

#include "core/debug.hpp"
#include "sort/partition/held_by_bucket.hpp"
#include "sort/partition/slot_map.hpp"

namespace dpsort {

template <class Order, class Value, SweepPolicy Policy>
class PartitionSweep {
  static constexpr u32 kThreads = Policy.tile.threads;
  static constexpr u32 kDigits = 1 << Policy.tile.digit_bits;
  using Key = typename Order::Key;
  using Tile = PartitionTile<Order, Value, Policy.tile.digit_bits>;

 public:
  using Params = typename Tile::Params;
  // Bins are numbered without the empty ones.
  struct Local : BucketMemory<Order, Value, Policy.tile> {
    u32 slot_to_place[kDigits];
    u32 routes[kDigits];
    u32 routes_by_digit[kDigits];
    SlotMap<kThreads, Policy.tile.size(), kDigits> slots;
    u32 ticket;
    bool has_routes;
  };

  static void run(const Params& p, Local& local) {
    for_each_turn<Policy.turns>(p, local.ticket, [&](u32 number) {
      with_tile<Tile>(p, number, [&](const Tile& tile) {
        if (tile.is_ranked()) sweep(tile, local);
      });
    });
  }

 private:
  static constexpr u32 kBin = 1 << 16;  // The scan sums slots in its low half, and bins with keys in its high half.

  static DPSORT_INLINE void sweep(const Tile& work, Local& local) {
    const u32 size = work.size();
    auto& ranking = local.ranking;
    HeldByBucket<Order, Value, Policy.tile> held;
    load_routes(work, local);
    held.load_and_count(work, local);
    barrier();

    const Tile tile{{work.p, local.segment, work.segment_index, work.number}};
    const u32 bin_size = ranking.bin_size();
    if (ranking.owns_digit()) tile.status().publish_own(thread_id(), bin_size);
    const u32 before = ranking.scan_bins(bin_size, size, bin_size + (bin_size ? kBin : 0));
    if (bin_size) local.slots.enter(before / kBin, before % kBin);
    ranking.set_cursors(before % kBin);
    barrier();

    held.scatter(tile, local);
    local.slots.map_rows(ranking.scanned_slots() / kBin, size);
    if (ranking.owns_digit()) {
      u64 patience = tile.p.patience;
      const u32 place =
          tile.template place_digit<Policy.lookback_window>(thread_id(), held.keys_in(bin_size), patience);
      if (bin_size) {
        local.slot_to_place[before / kBin] = place - before % kBin;
        local.routes[before / kBin] = local.routes_by_digit[thread_id()];
      }
    }
    barrier();

    write_out(tile, local, size);
  }

  // Early, so that no later step waits for memory.
  static DPSORT_INLINE void load_routes(const Tile& tile, Local& local) {
    if (local.ranking.owns_digit()) local.routes_by_digit[thread_id()] = tile.route_of(thread_id());
    if (thread_id() == 0) local.has_routes = tile.has_routes();
  }

  static DPSORT_INLINE void write_out(const Tile& tile, const Local& local, u32 size) {
    const auto routed = tile.routed();
    // Calls write(place, bin, key, value) for this thread's slots.
    const auto for_each_slot = [&](auto write) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Policy.tile.items; ++item) {
        const u32 slot = item * kThreads + thread_id();
        if (slot >= size) break;
        const u32 bin = local.slots.bin_in(item * (kThreads / kLanes) + subgroup_id());
        DPSORT_ASSERT(bin < kDigits && local.slot_to_place[bin] + slot < tile.end_of_output());
        write(local.slot_to_place[bin] + slot, bin, local.keys[slot], local.values[Tile::kHasValues ? slot : 0]);
      }
    };
    if (!local.has_routes) {
      for_each_slot([&](u32 place, u32, Key key, const Value& value) {
        routed.keys[place] = key;
        if constexpr (Tile::kHasValues) routed.values[place] = value;
      });
    } else {
      for_each_slot(
          [&](u32 place, u32 bin, Key key, const Value& value) { routed.write(place, local.routes[bin], key, value); });
    }
  }
};

}  // namespace dpsort
