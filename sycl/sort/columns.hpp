// The arrays of one sort, and the segments that they are cut into.
#pragma once

#include "core/rows.hpp"
#include "sort/segments.hpp"

namespace dpsort {

// The keys, or what travels with them.
struct Column {
  Rows source;
  Rows output;
  Rows alternate;
  u32 size;
  u32 output_size;  // Twice `size` for 32-bit indices that end as 64-bit ones. Until then they lie packed.

  Buffers row(u64 number) const { return {source.address(number), output.address(number), alternate.address(number)}; }

  Buffers from(const Buffers& whole, u64 begin, u64 alternate_begin) const {
    return {whole.source ? whole.source + begin * size : 0, whole.output + begin * output_size,
            whole.alternate + alternate_begin * size};
  }
};

// Some of a segment's keys, which a partition has parted from the others.
struct alignas(16) Bucket {
  u32 parent;
  u32 length;
  u32 begin;
  u32 alternate_begin;  // Beyond `begin` if the partition left gaps.
  u32 skipped;          // For a piece of a long bucket: the keys of the earlier pieces.
  u16 first_bin;
  u16 end_bin;        // If not 0, the keys lie in these bins of each of the parent's tiles.
  bool is_oversized;  // Too long for the bucket sort, which only moves it to the output for the fallback.
  bool is_piece;

  bool is_scattered() const { return end_bin != 0; }
  Bucket piece(u32 from, u32 most) const {
    return {
        parent, min(length - from, most), begin + from, alternate_begin + from, from, first_bin, end_bin, is_oversized,
        true};
  }
};

struct Columns {
  Column keys;
  Column values;
  u64 rows;
  u64 length;
  bool keep_keys;  // Whether the sorted keys are wanted.

  bool widens_values() const { return values.output_size > values.size; }

  Segment row(u64 number) const { return {keys.row(number), values.row(number), length}; }

  Segment part(u32 row, u64 begin, u64 end) const {
    return {keys.from(keys.row(row), begin, begin), values.from(values.row(row), begin, begin), end - begin, begin};
  }

  Segment child(const Segment& parent, const Bucket& bucket) const {
    const u32 passes_after = popcount(parent.ranked_passes) - 1;
    const auto moved = [&](const Column& column, const Buffers& whole) {
      Buffers buffers = column.from(whole, bucket.begin, bucket.alternate_begin);
      buffers.source = bucket.is_scattered() ? buffers.output : buffers.written_by(passes_after);
      return buffers;
    };
    return {moved(keys, parent.keys), moved(values, parent.values), bucket.length};
  }
};

// The caller's offsets into the one row, as layout/offsets.hpp leaves them, or how many keys of each row are sorted.
struct Offsets {
  u64 address;
  bool wide;
  u32 segments;
  bool are_lengths;

  bool present() const { return address != 0; }
  u64 at(u32 place) const { return IndexRows::Row{address, wide}.load_unsigned(place); }
  Segment segment(const Columns& columns, u32 number) const {
    return columns.part(are_lengths ? number : 0, are_lengths ? 0 : at(number), at(number + !are_lengths));
  }
};

}  // namespace dpsort
