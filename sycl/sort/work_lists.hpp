// Lists that kernels fill with work for later ones. The plan sizes each for the most that any input can put on it.
// A whole sub-group calls `append`, and each lane says whether it has something.
#pragma once

#include "sort/columns.hpp"

namespace dpsort {

inline u32 last_lane_of(u32 lanes) { return kLanes - 1 - leading_zeros(lanes); }

// Segments that many groups will work on.
struct SegmentList {
  Segment* segments;
  u32* segment_of_tile;
  TablesInUse* in_use;
  u32 tile_size;

  DPSORT_INLINE void append(bool wanted, Segment segment) const {
    const u32 lanes = ballot(wanted);
    if (lanes == 0) return;
    const u32 tiles = wanted ? tiles_of(segment) : 0, tiles_through = subgroup_inclusive_sum(tiles);
    TablesInUse next{};
    if (lane_id() == kLanes - 1) next = reserve(popcount(lanes), tiles_through);
    const u32 earlier = popcount(lanes & lanes_below()), index = shuffle(next.segments, kLanes - 1) + earlier;
    segment.first_tile = shuffle(next.tiles, kLanes - 1) + (tiles_through - tiles);
    segment.first_status = shuffle(next.status_rows, kLanes - 1) + (tiles_through - tiles) - earlier;
    if (wanted) segments[index] = segment;

    // A segment's first few tiles are entered by its own lane, and any others by all.
    constexpr u32 kFew = 8;
    for (u32 tile = 0; tile < min(tiles, kFew); ++tile) segment_of_tile[segment.first_tile + tile] = index;
    for (u32 left = ballot(tiles > kFew); left; left ^= 1u << last_lane_of(left)) {
      const u32 owner = last_lane_of(left), its_index = shuffle(index, owner), its_tiles = shuffle(tiles, owner);
      u32* entries = segment_of_tile + shuffle(segment.first_tile, owner);
      for (u32 tile = kFew + lane_id(); tile < its_tiles; tile += kLanes) entries[tile] = its_index;
    }
  }

  // For a work-item that has no sub-group.
  void append_alone(Segment segment) const {
    const TablesInUse next = reserve(1, tiles_of(segment));
    segment.first_tile = next.tiles;
    segment.first_status = next.status_rows;
    segments[next.segments] = segment;
    for (u32 tile = 0; tile < tiles_of(segment); ++tile) segment_of_tile[next.tiles + tile] = next.segments;
  }

 private:
  u32 tiles_of(const Segment& segment) const { return divide_up<u64>(segment.length, tile_size); }

  TablesInUse reserve(u32 count, u32 tiles) const {
    return {global_add(&in_use->segments, count), global_add(&in_use->tiles, tiles),
            global_add(&in_use->status_rows, tiles - count)};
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
      const u32 first = shuffle(lane_id() == 0 ? global_add(classes[each].count, popcount(lanes)) : 0, 0);
      if (joins) classes[each].entries[first + popcount(lanes & lanes_below())] = entry;
      wanted &= !joins;
    }
  }

  // For a work-item that has no sub-group.
  void append_alone(u64 length, const Entry& entry) const {
    for (const SizeClass& each : classes) {
      if (length <= each.longest) return void(each.entries[global_add(each.count, 1u)] = entry);
    }
  }

  void append_in_pieces_alone(const Bucket& bucket) const {
    const u32 most = classes[0].longest, pieces = divide_up(bucket.length, most);
    Entry* entries = classes[0].entries + global_add(classes[0].count, pieces);
    for (u32 piece = 0; piece < pieces; ++piece) entries[piece] = bucket.piece(piece * most, most);
  }

  // For a long bucket that needs only to be moved, so that any cuts will do.
  DPSORT_INLINE void append_in_pieces(bool wanted, const Bucket& bucket) const {
    const SizeClass& shortest = classes[0];
    const u32 pieces = wanted ? divide_up(bucket.length, shortest.longest) : 0;
    const u32 first = wanted ? global_add(shortest.count, pieces) : 0;
    for (u32 lanes = ballot(wanted); lanes; lanes ^= 1u << last_lane_of(lanes)) {
      const auto owners = [&](u32 value) { return shuffle(value, last_lane_of(lanes)); };
      const Bucket whole{owners(bucket.parent),
                         owners(bucket.length),
                         owners(bucket.begin),
                         owners(bucket.alternate_begin),
                         0,
                         u16(owners(bucket.first_bin)),
                         u16(owners(bucket.end_bin)),
                         owners(bucket.is_oversized) != 0};
      Entry* entries = shortest.entries + owners(first);
      for (u32 piece = lane_id(), count = owners(pieces); piece < count; piece += kLanes) {
        entries[piece] = whole.piece(piece * shortest.longest, shortest.longest);
      }
    }
  }
};

}  // namespace dpsort
