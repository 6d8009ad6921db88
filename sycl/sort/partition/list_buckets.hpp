// Gives each bucket its place, and puts it on the list of the kernel that takes it next. A thread takes each bucket.
//
// With exact counts that precedes the sweep. With sampled ones, room is reserved before it, and the buckets are listed
// after it, if they all kept to their room. PartitionTiles counts as it goes, so its buckets are listed after it too.
#pragma once

#include "core/scan.hpp"
#include "sort/partition/round.hpp"

namespace dpsort {

template <class Rank, u32 Bits>
struct ReserveRoom {
  struct Params {
    Round<Rank, Bits> round;
    u32 spare_share;
    u32 spare_keys;
  };
  using Local = GroupScan<u32, 1 << Bits>;

  static void run(const Params& p, Local& scan) {
    if (!p.round.is_accepted(group_id())) return;
    u32& entry = p.round.tables.counts_of(group_id(), 0)[thread_id()];
    const u32 estimate = entry * p.round.stride;
    entry = scan.exclusive_sum(estimate + estimate / p.spare_share + p.spare_keys);
  }
};

template <class Rank, u32 Bits>
struct ListBuckets {
  static constexpr u32 kDigits = 1 << Bits;

  struct Params {
    Round<Rank, Bits> round;
    Columns columns;
    RunLists<Bucket> runs;
    SegmentList oversized;
    u32 keys_per_oversized;  // Bounds that list. A segment with more such buckets is left to onesweep whole.
    u32 merged_length;
    u32 first_parent;
    u32 room;
    bool are_scattered;
    bool may_settle;  // Whether the sweep may write keys to their final places, since it reads none of those.
  };
  struct Local {
    GroupScan<u64, kDigits> scan;
    u64 before[kDigits + 1];  // Tallies of the earlier buckets.
  };

  static bool has_work(const Params&) { return true; }

  static void run(const Params& p, Local& local, u32 group = group_id(), u32 groups = group_count()) {
    for (u32 index = group; index < p.round.tables.segment_count(); index += groups) {
      const Segment segment = p.round.tables.segments[index];
      if (segment.ranked_passes && !list(p, local, segment, index)) p.round.leave_to_onesweep(index);
      barrier();
    }
  }

 private:
  // A tally sums three things in one word: keys, buckets that need sorting, and those of them that are oversized.
  static constexpr u64 kUnsorted = u64(1) << 32;
  static constexpr u64 kOversized = u64(1) << 48;

  static DPSORT_INLINE bool list(const Params& p, Local& local, const Segment& segment, u32 index) {
    const bool has_gaps = p.round.stride != 0;
    auto& split = p.round.splits[index];
    const bool has_digit = thread_id() < kDigits;
    const u32 digit = thread_id() % kDigits;
    u32* starts = p.round.tables.counts_of(index, 0);
    const u32 length = has_gaps ? split.by_digit[digit] : starts[digit];
    const bool is_long = length > p.round.longest_run;
    const bool needs_sorting = length > 0 && !(split.has_tree && split.tree.has_one_rank(digit));
    const u64 own = length + needs_sorting * (kUnsorted + is_long * kOversized);
    const u64 through = local.scan.exclusive_sum(own) + own;
    if (has_digit) local.before[digit + 1] = through;
    if (thread_id() == 0) local.before[0] = 0;

    const bool are_too_many = local.scan.total() / kOversized > 1 + u32(segment.length) / p.keys_per_oversized;
    const bool overflowed = has_gaps && starts[digit] + length > (digit + 1 < kDigits ? starts[digit + 1] : p.room);
    if (barrier_and_any(are_too_many || overflowed)) return false;
    if (!has_digit) return true;

    const u32 width = has_gaps ? 1 : merged_width(p, local), first = digit & ~(width - 1);
    const u64 tally = local.before[first + width] - local.before[first];
    Bucket bucket{p.first_parent + index, u32(tally), u32(local.before[first])};
    bucket.spare_begin = has_gaps ? starts[digit] : bucket.begin;
    if (p.are_scattered) {
      bucket.first_bin = first;
      bucket.end_bin = first + width;
      bucket.is_left_over = is_long && needs_sorting;
    }
    const bool is_settled = p.may_settle && tally < kUnsorted;
    if (!has_gaps) {
      starts[digit] = local.before[digit];
      split.by_digit[digit] = is_settled ? kSettled : bucket.begin;
    }
    if (is_settled && length > 0) store_relaxed(&split.has_settled, 1u);
    const bool is_cut = needs_sorting ? bucket.is_left_over : length > p.runs.classes[0].longest;
    p.runs.append(digit == first && bucket.length > 0 && !is_settled && !is_cut, bucket.length, bucket);
    p.runs.append_in_pieces(is_cut && !is_settled, bucket);
    p.oversized.append(is_long && needs_sorting, p.columns.child(segment, bucket));
    return true;
  }

  // Small buckets are finished together: the widest aligned block of them around this one that is short enough.
  static u32 merged_width(const Params& p, const Local& local) {
    u32 width = 1;
    for (u32 wider = 2; wider <= kDigits; wider *= 2) {
      const u32 first = thread_id() & ~(wider - 1);
      if (u32(local.before[first + wider] - local.before[first]) <= p.merged_length) width = wider;
    }
    return width;
  }
};

}  // namespace dpsort
