// Descriptors of the runs that a onesweep sorts. Kernels write them, so their number and sizes may depend on the data.
#pragma once

#include "core/digits.hpp"

namespace dpsort {

// Where a segment's keys, or its values, live. Passes alternate between home and spare, and the last writes home.
struct Buffers {
  u64 source;  // For values, 0 stands for the indices 0, 1, 2, ...
  u64 home;
  u64 spare;

  u64 read_by(bool first_pass, u32 passes_after) const { return first_pass ? source : written_by(passes_after + 1); }
  u64 written_by(u32 passes_after) const { return passes_after % 2 ? spare : home; }
};

// Segments have at least one tile each, and number their tiles consecutively.
struct alignas(16) Segment {
  Buffers keys;
  Buffers values;
  u64 length;
  u32 first_tile;
  u16 ranked_passes;  // A bit for each pass that orders by its digit.
  u16 copied_passes;  // A bit for each pass that only moves the data. All other passes are skipped.
};

inline constexpr u32 kNoSegment = ~0u;

// The tables that the kernels of one sort share.
template <class Count>
struct SegmentTables {
  Segment* segments;
  u32* segment_of_tile;  // Null if there is one segment. Unused tiles at the end hold kNoSegment.
  Count* digit_counts;   // [segment][pass][digit]: counts, which ChoosePasses turns into starts.
  Count* status;         // [tile][digit], less each segment's last tile.
  u32 digit_passes;
  u32 tiles;

  u32 segment_index(u32 tile) const { return segment_of_tile ? segment_of_tile[tile] : 0; }

  Count* counts_of(u32 segment, u32 pass) const {
    return digit_counts + (u64(segment) * digit_passes + pass) * kDigitValues;
  }

  Count* status_of(u32 segment, u32 tile) const { return status + u64(tile - segment) * kDigitValues; }
};

}  // namespace dpsort
