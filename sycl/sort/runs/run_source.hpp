// The runs that one launch sorts, each on its own: the rows, their pieces, or the buckets and segments of one size
// class.
#pragma once

#include "core/key_order.hpp"
#include "sort/columns.hpp"

namespace dpsort {

struct RunSource {
  Columns columns;
  Offsets offsets;
  const u32* listed;  // The number of buckets, then that of segments. Null for rows.
  const Bucket* buckets;
  const Segment* parents;
  const u32* segments;
  u32 pieces;  // Of each row, if not 0.
  u32 piece_length;

  u64 count() const { return listed ? u64(listed[0]) + listed[1] : columns.rows * greater(pieces, 1u); }

  Segment at(u64 number) const {
    if (pieces) {
      const u32 begin = u32(number) % pieces * piece_length;
      return columns.part(u32(number) / pieces, begin, lesser<u64>(begin + piece_length, columns.length));
    }
    if (!listed) return columns.row(number);
    if (number >= listed[0]) return offsets.segment(columns, segments[number - listed[0]]);
    const Bucket bucket = buckets[number];
    return columns.child(parents[bucket.parent], bucket);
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
