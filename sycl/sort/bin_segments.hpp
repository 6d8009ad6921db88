// Starts a sort of the caller's segments, or of a prefix of each row: lists them by length.
#pragma once

#include "core/fill.hpp"
#include "core/items.hpp"
#include "core/places.hpp"
#include "sort/columns.hpp"
#include "sort/work_lists.hpp"

namespace dpsort {

template <u32 Threads>
struct BinSegments {
  struct Params {
    Columns columns;
    Offsets offsets;
    IntegerRows lengths;  // The caller's, if `offsets` are lengths. They are clamped and stored there.
    RunLists<u32> runs;
    SegmentList long_segments;
    u32 longest_unlisted;  // The kernel for these finds them by itself.
    u32 longest_run;
    u32* counters;  // Not null if the first group lists all segments. It then zeroes these, which spares a launch.
    u32 counter_count;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    if (p.counters && group_id() == 0) fill<Threads>(p.counters, p.counter_count);
    barrier();
    const u32 segments = p.offsets.segments;
    for (u64 first = group_id() * Threads; first < segments; first += group_count() * Threads) {
      const u64 number = first + thread_id();
      if (p.offsets.are_lengths && number < segments) {
        IndexRows::Row{p.offsets.address, p.offsets.wide}.store(number, length_of(p, number));
      }
      const Segment segment = number < segments ? p.offsets.segment(p.columns, number) : Segment{};
      p.runs.append(segment.length > p.longest_unlisted, segment.length, number);
      p.long_segments.append(segment.length > p.longest_run, segment);
    }
    keep_the_rest(p);
  }

 private:
  static u64 length_of(const Params& p, u64 row) {
    return clamped<i64>(p.lengths.load(p.lengths.address(row), 0), 0, p.columns.length);
  }

  // Items outside all segments stay where they are. A sort in place need not touch them.
  static DPSORT_INLINE void keep_the_rest(const Params& p) {
    const Columns& columns = p.columns;
    const auto stays = [](const Column& column) { return column.source.base == column.output.base; };
    if ((!columns.keep_keys || stays(columns.keys)) && stays(columns.values)) return;
    if (p.offsets.are_lengths) {
      return for_each_place<Threads>(columns.rows, columns.length, [&](u64 row, u64 place) {
        if (place >= length_of(p, row)) keep(columns, row, place);
      });
    }
    const u32 segments = p.offsets.segments;
    const u64 begin = segments ? p.offsets.at(0) : 0, sorted = segments ? p.offsets.at(segments) - begin : 0;
    for_each_item<Threads>(columns.length - sorted,
                           [&](u64 item) { keep(columns, 0, item < begin ? item : item + sorted); });
  }

  // Both are read first, since either may take the other's place.
  static DPSORT_INLINE void keep(const Columns& columns, u64 row, u64 place) {
    const Column &keys = columns.keys, &values = columns.values;
    const Bytes16 key = load_item(keys.source.address(row), place, keys.size);
    const Bytes16 index = {{u32(place), u32(place >> 32)}};
    const Bytes16 value = values.source.present() ? load_item(values.source.address(row), place, values.size) : index;
    if (columns.keep_keys) store_item(keys.output.address(row), place, keys.size, key);
    store_item(values.output.address(row), place, values.output_size, value);
  }
};

}  // namespace dpsort
