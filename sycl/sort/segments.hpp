// Descriptors of the segments that many groups sort together. Kernels write them, so their number and sizes may depend
// on the data.
#pragma once

#include "core/digits.hpp"

namespace dpsort {

// Where a segment's keys, or its values, live. Passes write the output and the alternate buffer by turns, and the last
// writes the output.
struct Buffers {
  u64 source;  // For values, 0 stands for indices that count up from the segment's first.
  u64 output;
  u64 alternate;

  u64 read_by(bool first_pass, u32 passes_after) const { return first_pass ? source : written_by(passes_after + 1); }
  u64 written_by(u32 passes_after) const { return passes_after % 2 ? alternate : output; }
};

template <class Value>
inline constexpr bool kMayBeIndex = sizeof(Value) == 4 || sizeof(Value) == 8;

template <class Value>
Value index_as(u64 index) {
  if constexpr (kMayBeIndex<Value>) return index;
  return {};
}

// Puts a value in its final place, where 32-bit indices may be wanted as 64-bit ones.
template <class Value>
void deliver_value(u64 output, u64 place, Value value, bool widens) {
  if constexpr (sizeof(Value) == 4) {
    if (widens) return void(global_pointer<u64>(output)[place] = value);
  }
  global_pointer<Value>(output)[place] = value;
}

// What one pass over a segment reads and writes.
struct PassBuffers {
  u64 keys_in;
  u64 values_in;  // 0 for indices that are yet to be made.
  u64 keys_out;
  u64 values_out;
  bool is_last;

  template <class Value>
  const Value* values_from(u64 place) const {
    return values_in ? global_pointer<const Value>(values_in) + place : nullptr;
  }
};

// Segments have at least one tile each, and number their tiles consecutively.
struct alignas(16) Segment {
  Buffers keys;
  Buffers values;
  u64 length;
  u64 first_index;
  u32 first_tile;
  u32 first_status;   // Its first row of status words.
  u16 ranked_passes;  // A bit for each pass that orders by its digit.
  u16 copied_passes;  // A bit for each pass that only moves the data. All other passes are skipped.

  PassBuffers buffers_of(u32 pass) const {
    const u32 running = ranked_passes | copied_passes, after = popcount(running >> pass >> 1);
    const bool is_first = (running & ((1u << pass) - 1)) == 0;
    return {keys.read_by(is_first, after), values.read_by(is_first, after), keys.written_by(after),
            values.written_by(after), after == 0};
  }

  // The passes that must run beside the `ranked` ones. Each goes from one buffer to the other, the last must write
  // the output, and the first must not write the buffer that it reads.
  u32 copies_needed(u32 ranked, bool in_place, bool widens_values) const {
    const u32 first_skipped = ~ranked & (ranked + 1);
    const bool is_odd = popcount(ranked) % 2, keys_are_in_output = keys.source == keys.output;
    if (keys.source == keys.alternate) return is_odd ? 0 : first_skipped;
    if (!in_place && !keys_are_in_output) return ranked ? 0 : 0b1;
    if (ranked) return is_odd ? first_skipped : 0;
    return keys_are_in_output && values.source == values.output && !widens_values ? 0 : 0b11;
  }
};

inline constexpr u32 kNoSegment = ~0u;

// How much of the tables is in use, where kernels fill them.
struct TablesInUse {
  u32 segments;
  u32 tiles;
  u32 status_rows;
  u32 running_passes;  // A bit for each pass of onesweep that any segment takes.
};

// The tables that the kernels of one sort share.
template <class Count>
struct SegmentTables {
  Segment* segments;
  u32* segment_of_tile;  // Null if the plan knows that there is one segment.
  Count* digit_counts;   // [segment][pass][digit]: counts, which later turn into starts.
  Count* status;         // [tile][digit], less each segment's last tile.
  TablesInUse* in_use;   // Null if they are full.
  u32 digit_passes;
  u32 most_segments;
  u32 most_tiles;
  u32 tile_size;

  u32 segment_count() const { return in_use ? in_use->segments : most_segments; }
  u32 tile_count() const { return in_use ? in_use->tiles : most_tiles; }
  u32 segment_index(u32 tile) const {
    return tile >= tile_count() ? kNoSegment : segment_of_tile ? segment_of_tile[tile] : 0;
  }

  Count* counts_of(u32 segment, u32 pass) const {
    return digit_counts + (u64(segment) * digit_passes + pass) * kDigitValues;
  }

  Count* status_of(const Segment& segment, u32 tile, u32 digits) const {
    return status + u64(segment.first_status + tile) * digits;
  }
};

}  // namespace dpsort
