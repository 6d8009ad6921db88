// A GPU's last partition pass. Each group orders its tile by bucket, writes it to the same place in the alternate
// buffer, and notes where each bin starts in it. That needs no counts beforehand and no look at other tiles, and all
// writes are whole sectors. The bucket sort then gathers each bucket from all the tiles.
#pragma once

#include "sort/partition/held_by_bucket.hpp"
#include "sort/partition/scattered_run.hpp"

namespace dpsort {

template <class Order, class Value, SweepPolicy Policy>
class PartitionTiles {
  static constexpr u32 kThreads = Policy.tile.threads;
  using Key = typename Order::Key;
  using Tile = PartitionTile<Order, Value, Policy.tile.digit_bits>;

 public:
  struct Params : Tile::Params {
    BinStarts bin_starts;
  };
  struct Local : BucketMemory<Order, Value, Policy.tile> {
    u32 ticket;
  };

  static void run(const Params& p, Local& local) {
    for_each_turn<Policy.turns>(p, local.ticket, [&](u32 number) {
      with_tile<Tile>(p, number, [&](const Tile& tile) {
        if (tile.is_ranked()) partition(p, tile, local);
      });
    });
  }

 private:
  static DPSORT_INLINE void partition(const Params& p, const Tile& work, Local& local) {
    auto& ranking = local.ranking;
    HeldByBucket<Order, Value, Policy.tile> held;
    held.load_and_count(work, local);
    barrier();

    const Tile tile{{p, local.segment, work.segment_index, work.number}};
    const u32 bin_size = ranking.bin_size(), bin_start = ranking.scan_bins(bin_size, tile.size(), bin_size);
    ranking.set_cursors(bin_start);
    barrier();

    if (ranking.owns_digit()) record_bin(p, tile, bin_start, held.keys_in(bin_size));
    held.scatter(tile, local);
    barrier();

    write_out(local, tile);
  }

  static DPSORT_INLINE void record_bin(const Params& p, const Tile& tile, u32 start, u32 size) {
    u16* starts = p.bin_starts.of_tile(tile.segment.first_tile + tile.number);
    starts[thread_id() + 1] = start + size;
    if (thread_id() == 0) starts[0] = 0;
    if (size) global_add(p.tables.counts_of(tile.segment_index, 0) + thread_id(), size);
  }

  // Sub-groups take aligned stretches, so that each store fills whole cache lines. The first wraps round to the end.
  static DPSORT_INLINE void write_out(const Local& local, const Tile& tile) {
    Key* keys = tile.keys_out() + tile.begin();
    Value* values = tile.template values_out<Value>() + tile.begin();
    const u32 size = tile.size(), first = thread_id() - tile.segment.keys.alternate / sizeof(Key) % kLanes;
    DPSORT_UNROLL
    for (u32 item = 0; item < Policy.tile.items; ++item) {
      const u32 slot = item == 0 && first >= kThreads ? first + Policy.tile.size() : first + item * kThreads;
      if (slot >= size) continue;
      keys[slot] = local.keys[slot];
      if constexpr (Tile::kHasValues) values[slot] = local.values[slot];
    }
  }
};

}  // namespace dpsort
