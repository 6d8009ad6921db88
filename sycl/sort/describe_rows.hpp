// Starts a sort of equal rows: writes a segment for each, and zeroes the counters.
#pragma once

#include "core/fill.hpp"
#include "sort/columns.hpp"

namespace dpsort {

struct RowsToDescribe {
  Columns columns;
  u32* counters;  // Null if an earlier launch has described the segments.
  u32 counter_count;

  // Without its places in the tables, if it is yet to be described.
  template <class Count>
  DPSORT_INLINE Segment read(const SegmentTables<Count>& tables, u32 row) const {
    return counters ? columns.row(row) : tables.segments[row];
  }

  // The whole group calls it.
  template <u32 Threads, class Count>
  DPSORT_INLINE Segment describe_or_read(const SegmentTables<Count>& tables, u32 row) const {
    if (!counters) return tables.segments[row];
    const u32 tiles = tables.most_tiles / tables.most_segments;
    Segment segment = columns.row(row);
    segment.first_tile = row * tiles;
    segment.first_status = row * (tiles - 1);
    if (thread_id() == 0) tables.segments[row] = segment;
    if (tables.segment_of_tile) fill<Threads>(tables.segment_of_tile + row * tiles, tiles, row);
    if (row == 0) fill<Threads>(counters, counter_count);
    return segment;
  }
};

template <class Count, u32 Threads>
struct DescribeRows {
  struct Params {
    SegmentTables<Count> tables;
    RowsToDescribe rows;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    p.rows.template describe_or_read<Threads>(p.tables, group_id());
    fill<Threads>(p.tables.counts_of(group_id(), 0), p.tables.digit_passes * kDigitValues);
  }
};

}  // namespace dpsort
