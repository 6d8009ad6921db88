// Starts a sort of the caller's segments: lists them by length.
#pragma once

#include "core/items.hpp"
#include "sort/columns.hpp"
#include "sort/work_lists.hpp"

namespace dpsort {

template <u32 Threads>
struct BinSegments {
  struct Params {
    Columns columns;
    Offsets offsets;
    RunLists<u32> runs;
    SegmentList long_segments;
    u32 longest_unlisted;  // The kernel for these finds them by itself.
    u32 longest_run;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    const u32 segments = p.offsets.segments;
    for (u64 first = group_id() * Threads; first < segments; first += group_count() * Threads) {
      const u64 number = first + thread_id();
      const Segment segment = number < segments ? p.offsets.segment(p.columns, number) : Segment{};
      p.runs.append(segment.length > p.longest_unlisted, segment.length, number);
      p.long_segments.append(segment.length > p.longest_run, segment);
    }
    const u64 length = p.columns.length;
    keep(p.columns, 0, segments ? p.offsets.at(0) : length);
    if (segments) keep(p.columns, p.offsets.at(segments), length);
  }

 private:
  // Items outside all segments stay where they are. Both are read first, since either may take the other's place.
  static void keep(const Columns& columns, u64 begin, u64 end) {
    const Column &keys = columns.keys, &values = columns.values;
    for (u64 place = begin + group_id() * Threads + thread_id(); place < end; place += group_count() * Threads) {
      const Bytes16 key = load_item(keys.source.base, place, keys.size);
      const Bytes16 index = {{u32(place), u32(place >> 32)}};
      const Bytes16 value = values.source.present() ? load_item(values.source.base, place, values.size) : index;
      if (columns.keep_keys) store_item(keys.output.base, place, keys.size, key);
      store_item(values.output.base, place, values.output_size, value);
    }
  }
};

}  // namespace dpsort
