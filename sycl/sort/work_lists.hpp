// Lists that kernels fill with work for later ones. The plan sizes each for the most that any input can put on it.
// A whole sub-group calls `append`, and each lane says whether it has something.
#pragma once

#include "sort/segments.hpp"

namespace dpsort {

inline u32 last_lane_of(u32 lanes) { return kLanes - 1 - leading_zeros(lanes); }

// Segments that many groups will work on.
struct SegmentList {
  Segment* segments;
  u32* segment_of_tile;
  TablesInUse* in_use;
  u32 tile_size;

  DPSORT_INLINE void append(bool wanted, Segment segment) const {
    u32 index = 0, tiles = 0;
    if (wanted) {
      tiles = divide_up<u64>(segment.length, tile_size);
      index = global_add(&in_use->segments, 1u);
      segment.first_tile = global_add(&in_use->tiles, tiles);
      segment.first_status = global_add(&in_use->status_rows, tiles - 1);
      segments[index] = segment;
    }
    for (u32 lanes = ballot(wanted); lanes; lanes ^= 1u << last_lane_of(lanes)) {
      const u32 owner = last_lane_of(lanes), its_index = shuffle(index, owner), its_tiles = shuffle(tiles, owner);
      u32* entries = segment_of_tile + shuffle(segment.first_tile, owner);
      for (u32 tile = lane_id(); tile < its_tiles; tile += kLanes) entries[tile] = its_index;
    }
  }
};

// Runs that one group each will sort, by the size of the group that they need.
template <class Entry>
struct RunLists {
  static constexpr u32 kClasses = 8;

  struct SizeClass {
    Entry* entries;
    u32* count;
    u32 longest;  // 0 for a class that isn't used.
  };
  SizeClass classes[kClasses];

  // A run that is too long for every class goes on no list.
  DPSORT_INLINE void append(bool wanted, u64 length, const Entry& entry) const {
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < kClasses; ++each) {
      const bool joins = wanted && length <= classes[each].longest;
      const u32 lanes = ballot(joins);
      if (lanes == 0) continue;
      const u32 first = shuffle(lane_id() == 0 ? global_add(classes[each].count, count_ones(lanes)) : 0, 0);
      if (joins) classes[each].entries[first + count_ones(lanes & lanes_below())] = entry;
      wanted &= !joins;
    }
  }
};

}  // namespace dpsort
