// Starts a onesweep over equal rows: writes a segment for each, and zeroes the counters.
#pragma once

#include "core/rows.hpp"
#include "sort/segments.hpp"

namespace dpsort {

template <class Count, u32 Threads>
struct DescribeRows {
  struct BufferRows {
    Rows source;
    Rows home;
    Rows spare;

    Buffers of(u32 row) const { return {source.address(row), home.address(row), spare.address(row)}; }
  };
  struct Params {
    SegmentTables<Count> tables;
    BufferRows keys;
    BufferRows values;
    u64 length;
    u32 tiles_per_row;
    u32* tickets;
    u32 ticket_count;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    const u32 row = group_id(), first_tile = row * p.tiles_per_row;
    if (thread_id() == 0) p.tables.segments[row] = {p.keys.of(row), p.values.of(row), p.length, first_tile, 0, 0};
    fill(p.tables.counts_of(row, 0), p.tables.digit_passes * kDigitValues, Count(0));
    if (p.tables.segment_of_tile) fill(p.tables.segment_of_tile + first_tile, p.tiles_per_row, row);
    if (row == 0) fill(p.tickets, p.ticket_count, 0u);
  }

 private:
  template <class T>
  static void fill(T* target, u32 count, T value) {
    for (u32 place = thread_id(); place < count; place += Threads) target[place] = value;
  }
};

}  // namespace dpsort
