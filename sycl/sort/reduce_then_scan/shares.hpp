// Reduce-then-scan: a least-significant-digit radix sort in which no group waits for another (Merrill and Grimshaw).
//
// Rows are cut into a few long shares for the whole device, and a pass takes two launches. In CountShares a group
// counts the digits of its share. In ScatterShares it scans all the shares' counts, and scatters its own keys. That
// reads them twice, where onesweep reads them once, but a group that owns a long share can write whole sectors.
//
// The first count also finds which digits vary. The launches of a pass by a constant digit then end at once.
#pragma once

#include "core/key_order.hpp"
#include "sort/columns.hpp"

namespace dpsort {

// The arguments of both kernels. A group's id is its share's number.
template <class Order>
struct ShareParams {
  Columns columns;
  u32* counts;          // [share][digit]
  u32* varying_digits;  // For each share, a bit for each pass.
  Order order;
  u32 shares_per_row;
  u32 share_size;
  u32 pass;
  u32 shift;
  u32 opaque_zero;  // A zero that the compiler can't see through.
  bool in_place;
  bool prefetches;  // Whether a group prefetches its next tile.

  // One row is the usual case, and a short sort would notice the divisions.
  u32 row() const { return columns.rows == 1 ? 0 : group_id() / shares_per_row; }
  u32 first_share() const { return row() * shares_per_row; }
  u32 begin() const { return (group_id() - first_share()) * share_size; }
  u32 end() const { return min(begin() + share_size, u32(columns.length)); }

  // This group's row, with all the passes that run as its ranked ones. One that is needed only to change buffers sorts
  // by its digit all the same, which is constant or in order. A whole sub-group calls it, after the first count.
  DPSORT_INLINE Segment row_with_passes() const {
    constexpr u32 kDepth = 5;
    const u32* words = varying_digits + first_share();
    u32 varying = 0;
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < shares_per_row; first += kDepth * kLanes) {
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step)
        varying |= words[min(first + step * kLanes + lane_id(), shares_per_row - 1)];
    }
    Segment segment = columns.rows == 1 ? columns.row(0) : columns.row(row());
    varying = subgroup_or(varying);
    segment.ranked_passes = varying | segment.copies_needed(varying, in_place, columns.widens_values());
    return segment;
  }
};

}  // namespace dpsort
