// Gives each bucket its place, and puts it on the list of the kernel that takes it next. One thread per digit.
//
// With exact counts that precedes the sweep. With sampled ones, room is reserved before it, and the buckets are listed
// after it, if they all kept to their room.
#pragma once

#include "core/scan.hpp"
#include "sort/partition/round.hpp"

namespace dpsort {

template <class Rank>
struct ReserveRoom {
  struct Params {
    Round<Rank> round;
    u32 spare_share;
    u32 spare_keys;
  };
  using Local = GroupScan<u32, kDigitValues>;

  static void run(const Params& p, Local& scan) {
    if (!p.round.is_accepted(group_id())) return;
    u32& entry = p.round.tables.counts_of(group_id(), 0)[thread_id()];
    const u32 estimate = entry * p.round.stride;
    entry = scan.exclusive_sum(estimate + estimate / p.spare_share + p.spare_keys);
  }
};

template <class Rank>
struct ListBuckets {
  struct Params {
    Round<Rank> round;
    Columns columns;
    RunLists<Bucket> runs;
    SegmentList oversized;
    u32 keys_per_oversized;  // Bounds that list. A segment with more such buckets is left to onesweep whole.
    u32 merged_length;
    u32 first_parent;
    u32 room;
  };
  struct Local {
    GroupScan<u32, kDigitValues> sizes;
    GroupScan<u32, kDigitValues> oversized;
    u32 begins[kDigitValues + 1];
  };

  static void run(const Params& p, Local& local) {
    for (u32 index = group_id(); index < p.round.tables.segment_count(); index += group_count()) {
      const Segment segment = p.round.tables.segments[index];
      if (segment.ranked_passes && !list(p, local, segment, index)) p.round.leave_to_onesweep(index);
      barrier();
    }
  }

 private:
  static DPSORT_INLINE bool list(const Params& p, Local& local, const Segment& segment, u32 index) {
    const u32 digit = thread_id();
    const bool has_gaps = p.round.stride != 0;
    u32* starts = p.round.tables.counts_of(index, 0);
    u32& by_digit = p.round.splits[index].by_digit[digit];
    const u32 length = has_gaps ? by_digit : starts[digit], begin = local.sizes.exclusive_sum(length);
    local.begins[digit + 1] = begin + length;
    if (digit == 0) local.begins[0] = 0;

    local.oversized.exclusive_sum(length > p.round.longest_run);
    const bool are_too_many = local.oversized.total() > 1 + u32(segment.length) / p.keys_per_oversized;
    const bool overflowed = has_gaps && starts[digit] + length > (digit < kLastDigit ? starts[digit + 1] : p.room);
    if (barrier_and_any(are_too_many || overflowed)) return false;

    const u32 width = has_gaps ? 1 : merged_width(p, local), first = digit & ~(width - 1);
    Bucket bucket{p.first_parent + index, local.begins[first + width] - local.begins[first], local.begins[first]};
    bucket.spare_begin = has_gaps ? starts[digit] : bucket.begin;
    if (!has_gaps) {
      starts[digit] = begin;
      by_digit = bucket.begin;
    }
    p.runs.append(digit == first && bucket.length > 0, bucket.length, bucket);
    p.oversized.append(length > p.round.longest_run, p.columns.child(segment, bucket));
    return true;
  }

  // Small buckets are finished together: the widest aligned block of digits around this one that is short enough.
  static u32 merged_width(const Params& p, const Local& local) {
    u32 width = 1;
    for (u32 wider = 2; wider <= kDigitValues; wider *= 2) {
      const u32 first = thread_id() & ~(wider - 1);
      if (local.begins[first + wider] - local.begins[first] <= p.merged_length) width = wider;
    }
    return width;
  }
};

}  // namespace dpsort
