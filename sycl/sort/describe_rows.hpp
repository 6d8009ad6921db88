// Starts a sort of equal rows: writes a segment for each, and zeroes the counters.
#pragma once

#include "core/fill.hpp"
#include "sort/columns.hpp"

namespace dpsort {

template <class Count, u32 Threads>
struct DescribeRows {
  struct Params {
    SegmentTables<Count> tables;
    Columns columns;
    u32* counters;
    u32 counter_count;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    const u32 row = group_id(), tiles = p.tables.most_tiles / p.tables.most_segments;
    if (thread_id() == 0) {
      Segment segment = p.columns.row(row);
      segment.first_tile = row * tiles;
      segment.first_status = row * (tiles - 1);
      p.tables.segments[row] = segment;
    }
    fill<Threads>(p.tables.counts_of(row, 0), p.tables.digit_passes * kDigitValues);
    if (p.tables.segment_of_tile) fill<Threads>(p.tables.segment_of_tile + row * tiles, tiles, row);
    if (row == 0) fill<Threads>(p.counters, p.counter_count);
  }
};

}  // namespace dpsort
