// The arguments of the kernels that prepare and conclude a partition pass.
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
  u32 longest_run;       // That one group sorts.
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
