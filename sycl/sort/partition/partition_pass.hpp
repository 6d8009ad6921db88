// The partition sort is a stable sample sort: passes cut a segment into buckets, until one group can sort each on chip.
// This file has the arguments that a pass's kernels share. Those are:
//
//   SelectSplitters  sorts a sample, and picks the buckets' bounds from it (digit_map.hpp)
//   CountBuckets     counts the buckets' keys, or in a very long row a sample of them
//   ListBuckets      merges small buckets, and lists each for the on-chip sort, the next pass or the onesweep fallback
//   PartitionSweep   moves the keys, with lookback as in onesweep
//   PartitionTiles   replaces the counting and the sweep in a GPU's last pass
#pragma once

#include "sort/columns.hpp"
#include "sort/partition/digit_map.hpp"
#include "sort/work_lists.hpp"

namespace dpsort {

template <class RadixKey, u32 Bits>
struct PartitionPass {
  SegmentTables<u32> tables;
  Classifier<RadixKey, Bits>* classifiers;
  SegmentList fallback;  // The segments that onesweep sorts in the end.
  u32 longest_run;       // The most keys that one group sorts.
  u32 stride;            // If not 0, counts are of one key in so many, and buckets get some slack.
  bool writes_alternate;
  bool salts_samples;

  // To the sweep, this is the first of one pass if it writes the output, and of two if it writes the alternate buffer.
  // A segment that isn't accepted has no passes, and ListBuckets leaves it to the fallback.
  void accept(u32 index) const { tables.segments[index].ranked_passes = writes_alternate ? 0b11 : 0b1; }
  bool is_accepted(u32 index) const { return tables.segments[index].ranked_passes != 0; }

  // The whole group calls it. The segment's source must still hold its keys, with equal ones in their order.
  DPSORT_INLINE void leave_to_fallback(u32 index) const {
    if (subgroup_id() != 0) return;
    if (thread_id() == 0) tables.segments[index].ranked_passes = 0;
    fallback.append(thread_id() == 0, thread_id() == 0 ? tables.segments[index] : Segment{});
  }

  void leave_to_fallback_alone(u32 index) const {
    tables.segments[index].ranked_passes = 0;
    fallback.append_alone(tables.segments[index]);
  }
};

}  // namespace dpsort
