// A GPU's last round. Each group orders its tile by the fitted digit, writes it to the same place in the spare, and
// notes where each bin starts in it. That needs no counts beforehand and no look at other tiles. The finish gathers
// each bucket from all the tiles.
#pragma once

#include "sort/held_tile.hpp"
#include "sort/partition/scattered_run.hpp"

namespace dpsort {

template <class Order, class Value, u32 Threads, u32 Items, bool AtomicRanking, u32 Bits, Turns Taken>
struct PartitionTiles {
  static constexpr u32 kTileSize = Threads * Items;

  using Key = typename Order::Key;
  using Tile = SweepTile<Order, Value, u32, Taken == Turns::kOneShort ? 0 : kTileSize, Bits>;
  struct Params : Tile::Params {
    BinStarts bin_starts;
  };
  struct Local : TileMemory<Tile, Threads, Items> {
    Segment segment;
  };

  static void run(const Params& p, Local& local) {
    if constexpr (Taken != Turns::kMany) {
      take_tile(p, local, group_id());
    } else {
      for (u32 number = group_id(); number < p.tables.tile_count(); number += group_count()) {
        take_tile(p, local, number);
        barrier();
      }
    }
  }

 private:
  static DPSORT_INLINE void take_tile(const Params& p, Local& local, u32 number) {
    const u32 index = p.tables.segment_index(number);
    if (index == kNoSegment) return;
    const Segment segment = p.tables.segments[index];
    const Tile tile{p, segment, index, number - segment.first_tile};
    if (!tile.is_ranked()) return;
    if (Taken != Turns::kOneShort && tile.size() == kTileSize) {
      partition<true>(p, local, tile);
    } else {
      partition<false>(p, local, tile);
    }
  }

  template <bool Full>
  static DPSORT_INLINE void partition(const Params& p, Local& local, const Tile& work) {
    HeldTile<Tile, Threads, Items, Full> held(work, local);
    held.load_keys(work);
    if (thread_id() == 0) local.segment = work.segment;
    held.count_digits(work);
    held.load_values(work);
    barrier();
    const Tile tile{p, local.segment, work.segment_index, work.number};  // From local memory, which frees registers.
    const u32 bin_size = local.ranking.bin_size(), bin_start = local.ranking.open_bins(bin_size, tile.size());
    if (local.ranking.owns_digit()) record_bin(p, tile, bin_start, held.keys_in(bin_size));
    held.template reorder<AtomicRanking>();
    if (thread_id() == Threads - 1) tile.ask_for_a_later_tile();
    barrier();
    write_out<Full>(local, tile);
  }

  static DPSORT_INLINE void record_bin(const Params& p, const Tile& tile, u32 start, u32 size) {
    u16* starts = p.bin_starts.of_tile(tile.segment.first_tile + tile.number);
    starts[thread_id() + 1] = start + size;
    if (thread_id() == 0) starts[0] = 0;
    if (size) global_add(p.tables.counts_of(tile.segment_index, 0) + thread_id(), size);
  }

  // Sub-groups take aligned stretches, so that each store fills whole cache lines. The first wraps round to the end.
  template <bool Full>
  static DPSORT_INLINE void write_out(const Local& local, const Tile& tile) {
    Key* keys = tile.keys_out() + tile.begin();
    Value* values = tile.template values_out<Value>() + tile.begin();
    const u32 size = tile.size(), first = thread_id() - tile.segment.keys.spare / sizeof(Key) % kLanes;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 slot = item == 0 && first >= Threads ? first + kTileSize : first + item * Threads;
      if (!Full && slot >= size) continue;
      keys[slot] = local.keys[slot];
      if constexpr (Tile::kHasValues) values[slot] = local.values[slot];
    }
  }
};

}  // namespace dpsort
