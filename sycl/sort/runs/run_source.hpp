// The runs that one launch sorts, each on its own: the rows, their pieces, or the buckets and segments of one size
// class.
#pragma once

#include "core/key_order.hpp"
#include "sort/columns.hpp"
#include "sort/partition/scattered_run.hpp"

namespace dpsort {

// The source of a scattered run is its whole segment.
struct Run : Segment {
  ScatteredRun scattered;
  bool is_piece;  // Of a long bucket, so that it needs no sorting here.
  bool keeps_keys;
  bool widens_values;
};

// The places of a sorted run that a selection wants. A sort sets neither field, and so pays nothing for this.
struct WantedPlaces {
  u32 skipped;  // At the start.
  u32 dropped;  // At the end.

  bool holds(u32 place, u32 length) const { return place >= skipped && (dropped == 0 || place < length - dropped); }
};

struct RunSource {
  Columns columns;
  Offsets offsets;
  const u32* listed;  // The number of buckets, then that of segments. Null for rows.
  const Bucket* buckets;
  const Segment* parents;
  const u32* segments;
  u32 pieces;  // Of each row, if not 0.
  u32 piece_length;
  BinStarts bin_starts;
  WantedPlaces wanted;  // Heeded only where rows carry indices, and never by SerialSort.

  u64 count() const { return listed ? u64(listed[0]) + listed[1] : columns.rows * max(pieces, 1u); }

  Segment at(u64 number) const {
    if (pieces) {
      const u32 begin = u32(number) % pieces * piece_length;
      return columns.part(u32(number) / pieces, begin, min<u64>(begin + piece_length, columns.length));
    }
    return listed ? listed_at(number) : columns.row(number);
  }

  Segment listed_at(u64 number) const {
    if (number >= listed[0]) return offsets.segment(columns, segments[number - listed[0]]);
    const Bucket bucket = buckets[number];
    return columns.child(parents[bucket.parent], bucket);
  }

  // Runs that may be scattered are always listed.
  template <bool MayBeScattered>
  DPSORT_INLINE Run run_at(u32 number) const {
    Run run{MayBeScattered ? listed_at(number) : at(number), {}, false, columns.keep_keys, columns.widens_values()};
    if (!MayBeScattered || number >= listed[0]) return run;
    const Bucket bucket = buckets[number];
    const Segment& parent = parents[bucket.parent];
    run.is_piece = bucket.is_piece;
    if (bucket.is_scattered()) {
      const u32 tiles = divide_up(u32(parent.length), bin_starts.tile_size);
      run.scattered = {parent.first_tile, tiles, bucket.first_bin, bucket.end_bin, bucket.skipped};
      run.keys.source = parent.keys.alternate;
      run.values.source = parent.values.alternate;
    }
    if (bucket.is_oversized) {
      run.keeps_keys = true;
      run.widens_values = false;
      run.values.output -= u64(bucket.skipped) * (columns.values.output_size - columns.values.size);
    }
    return run;
  }
};

template <class Order>
struct RunParams {
  RunSource runs;
  Order order;
};

// The value at a place of a run's source.
template <class Value>
Value value_at(u64 source, u64 first_index, u32 place) {
  return source ? global_pointer<const Value>(source)[place] : index_as<Value>(first_index + place);
}

}  // namespace dpsort
