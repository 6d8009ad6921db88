// What every form of the histogram shares: its arguments, and which keys a group counts.
#pragma once

#include "sort/segments.hpp"

namespace dpsort {

template <class Order, class Count>
struct HistogramParams {
  SegmentTables<Count> tables;
  Order order;
  u32 first_bit;
  u32 tile_size;
  u32 tiles_per_group;
};

// One segment's part of a group's run of tiles.
template <class Key, class Count>
struct HistogramShare {
  const Key* keys;
  u32 size;
  Count* totals;
  Count* status;  // To be zeroed.
  u32 status_words;
};

template <class Order, class Count, class Visit>
DPSORT_INLINE void for_each_share(const HistogramParams<Order, Count>& p, Visit visit) {
  using Key = typename Order::Key;
  u32 tile = group_id() * p.tiles_per_group;
  const u32 end_tile = lesser(tile + p.tiles_per_group, p.tables.tiles);
  while (tile < end_tile) {
    const u32 index = p.tables.segment_index(tile);
    if (index == kNoSegment) return;
    const Segment& segment = p.tables.segments[index];
    const u64 begin = u64(tile - segment.first_tile) * p.tile_size;
    const u32 size = lesser(segment.length - begin, u64(end_tile - tile) * p.tile_size);
    const u32 tiles = divide_up(size, p.tile_size);
    const bool reaches_end = begin + size == segment.length;
    visit(HistogramShare<Key, Count>{global_pointer<const Key>(segment.keys.source) + begin, size,
                                     p.tables.counts_of(index, 0), p.tables.status_of(index, tile),
                                     (tiles - reaches_end) * kDigitValues});
    tile += tiles;
  }
}

}  // namespace dpsort
