// PartitionTiles leaves a bucket scattered: a stretch of it lies in each tile. The group that sorts the bucket has to
// map each of its positions to an address, and does so here with no search.
//
// Each stretch leaves a mark, its place in the segment, where it starts in the run, and again at each 32nd key. A
// sub-group then reads 32 words, and each lane counts on from the nearest mark below it.
#pragma once

#include "core/scan.hpp"

namespace dpsort {

// For each tile, where its bins start in it, and where the last ends.
struct BinStarts {
  u16* words;
  u32 row_size;
  u32 tile_size;

  u16* of_tile(u32 tile) const { return words + u64(tile) * row_size; }
};

// A run's part of one tile.
struct Stretch {
  u32 packed;

  u32 start() const { return packed & 0xffff; }
  u32 length() const { return packed >> 16; }
};

struct ScatteredRun {
  u32 first_tile;
  u32 tiles;  // 0 for a run that lies in one piece.
  u32 first_bin;
  u32 end_bin;
  u32 skipped;  // The keys of those bins that earlier runs take.

  DPSORT_INLINE Stretch stretch(const BinStarts& starts, u32 tile) const {
    if (tile >= tiles) return {};
    const u16* row = starts.of_tile(first_tile + tile);
    return {row[first_bin] | u32(row[end_bin] - row[first_bin]) << 16};
  }

  // `own` is this thread's first stretch. `marks` has room for Threads * Items words. Barriers come before and after.
  template <u32 Threads, u32 Items>
  DPSORT_INLINE void mark(const BinStarts& starts, Stretch own, u32 size, u32* marks,
                          GroupScan<u32, Threads>& scan) const {
    DPSORT_UNROLL
    for (u32 first = 0; first < Items * Threads; first += 4 * Threads) {
      reinterpret_cast<Bytes16*>(marks + first)[thread_id()] = {};
    }
    DPSORT_NO_UNROLL
    for (u32 first = 0, earlier = 0; first < tiles && earlier < skipped + size; first += Threads) {
      const u32 tile = first + thread_id();
      if (first > 0) own = stretch(starts, tile);
      const u32 start = own.start(), length = own.length();
      const u32 before = earlier + scan.exclusive_sum(length);
      earlier += scan.total();
      const u32 to_mark = tile * starts.tile_size + start + skipped - before + 1;
      const u32 last = min(max(before + length, skipped) - skipped, size);
      for (u32 place = max(before, skipped) - skipped; place < last; place = (place | (kLanes - 1)) + 1) {
        marks[place] = place + to_mark;
      }
      barrier();
    }
  }

  // Where a key of the run lies in the segment. A sub-group asks for 32 aligned places.
  static DPSORT_INLINE u32 source_of(const u32* marks, u32 place, u32 size) {
    // The lanes back to the nearest mark. A shuffle could fetch that too, but would spill on Arc A.
    const u32 back = leading_zeros((ballot(marks[place] != 0) | 1) << (kLanes - 1 - lane_id()));
    return (place < size ? marks[place - back] + back : marks[0]) - 1;
  }
};

}  // namespace dpsort
