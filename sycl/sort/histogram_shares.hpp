// What every form of the histogram shares: its arguments, and which keys a group counts.
#pragma once

#include "sort/segments.hpp"

namespace dpsort {

template <class Order, class Count>
struct HistogramParams {
  SegmentTables<Count> tables;
  Order order;
  u32 first_bit;
};

// One segment's part of a group's run of tiles.
template <class Key, class Count>
struct HistogramShare {
  u32 segment;
  const Key* keys;
  u32 size;
  Count* totals;
  Count* status;  // To be zeroed.
  u32 status_words;
};

// The plan launches enough groups for a share to stay under 2^31 keys.
template <class Key, u32 Digits = kDigitValues, class Count, class Visit>
DPSORT_INLINE void for_each_share(const SegmentTables<Count>& tables, Visit visit, u32 group = group_id(),
                                  u32 groups = group_count()) {
  const u32 tiles_per_group = divide_up(tables.tile_count(), groups);
  u32 tile = group * tiles_per_group;
  const u32 end_tile = min(tile + tiles_per_group, tables.tile_count());
  while (tile < end_tile) {
    const u32 index = tables.segment_index(tile);
    const Segment& segment = tables.segments[index];
    const u64 begin = u64(tile - segment.first_tile) * tables.tile_size;
    const u32 size = min(segment.length - begin, u64(end_tile - tile) * tables.tile_size);
    const u32 tiles = divide_up(size, tables.tile_size);
    const bool reaches_end = begin + size == segment.length;
    visit(HistogramShare<Key, Count>{
        index, global_pointer<const Key>(segment.keys.source) + begin, size, tables.counts_of(index, 0),
        tables.status_of(segment, tile - segment.first_tile, Digits), (tiles - reaches_end) * Digits});
    tile += tiles;
  }
}

}  // namespace dpsort
