// Gives each bucket its place, and puts it on the list of the kernel that takes it next. A thread takes each bucket.
//
// With exact counts that precedes the sweep. With sampled ones, room is reserved before it, and the buckets are listed
// after it, if they all kept to their room. PartitionTiles counts as it goes, so its buckets are listed after it too.
#pragma once

#include "core/scan.hpp"
#include "sort/partition/partition_pass.hpp"

namespace dpsort {

// The alternate buffer's room for buckets whose counts are estimates.
struct Room {
  u32 keys;  // In all.
  u32 slack_share;
  u32 slack_keys;

  u32 for_bucket(u32 estimate) const { return estimate + estimate / slack_share + slack_keys; }
};

// `Threads` is the number of digits, or 1 for a CPU, whose compiler takes seconds over the sub-groups' form.
template <class RadixKey, u32 Bits, u32 Threads>
struct ListBuckets {
  static constexpr u32 kDigits = 1 << Bits;
  static_assert(Threads == kDigits || Threads == 1);

  struct Params {
    PartitionPass<RadixKey, Bits> partition;
    Columns columns;
    RunLists<Bucket> runs;
    SegmentList oversized;
    u32 keys_per_oversized;  // Bounds that list. A segment with more such buckets is left to onesweep whole.
    u32 merged_length;
    u32 first_parent;
    Room room;
    bool only_reserves;
    bool are_scattered;
    bool may_settle;  // Whether the sweep may write keys to their final places, since it reads none of those.
  };
  struct Local {
    GroupScan<u64, kDigits> scan;
    u64 before[kDigits + 1];  // Tallies of the earlier buckets.
  };

  static void run(const Params& p, Local& local, u32 group = group_id(), u32 groups = group_count()) {
    for (u32 index = group; index < p.partition.tables.segment_count(); index += groups) {
      const Segment segment = p.partition.tables.segments[index];
      if constexpr (Threads == 1) {
        if (!segment.ranked_passes || !list_alone(p, local, segment, index)) p.partition.leave_to_fallback_alone(index);
      } else if (p.only_reserves) {
        if (segment.ranked_passes) reserve_room(p, local, index);
        barrier();
      } else {
        if (!segment.ranked_passes || !list(p, local, segment, index)) p.partition.leave_to_fallback(index);
        barrier();
      }
    }
  }

 private:
  // A tally sums three things in one word: keys, buckets that need sorting, and those of them that are oversized.
  static constexpr u64 kUnsorted = u64(1) << 32;
  static constexpr u64 kOversized = u64(1) << 48;

  // What the count tells of one digit's keys.
  struct Count {
    u32 length;
    bool needs_sorting;
    bool is_oversized;

    u64 tally() const { return length + needs_sorting * kUnsorted + is_oversized * kOversized; }
  };

  // A digit's bucket, with any that are merged with it, and how it goes on the list of runs.
  struct Placed {
    Bucket bucket;
    bool is_listed_whole;
    bool is_listed_in_pieces;
  };

  static DPSORT_INLINE void reserve_room(const Params& p, Local& local, u32 index) {
    u32& entry = p.partition.tables.counts_of(index, 0)[thread_id()];
    entry = local.scan.exclusive_sum(p.room.for_bucket(entry * p.partition.stride));
  }

  static DPSORT_INLINE bool list(const Params& p, Local& local, const Segment& segment, u32 index) {
    const bool has_digit = thread_id() < kDigits;
    const u32 digit = thread_id() % kDigits;
    const Count count = count_of(p, index, digit);
    const u64 through = local.scan.exclusive_sum(count.tally()) + count.tally();
    if (has_digit) local.before[digit + 1] = through;
    if (thread_id() == 0) local.before[0] = 0;

    const bool gives_up = has_too_many_oversized(p, segment, local.scan.total());
    if (barrier_and_any(gives_up || has_overflowed(p, index, digit, count))) return false;
    if (!has_digit) return true;

    const Placed placed = place(p, local, index, digit, count);
    p.runs.append(placed.is_listed_whole, placed.bucket.length, placed.bucket);
    p.runs.append_in_pieces(placed.is_listed_in_pieces, placed.bucket);
    p.oversized.append(count.is_oversized, p.columns.child(segment, placed.bucket));
    return true;
  }

  static DPSORT_INLINE bool list_alone(const Params& p, Local& local, const Segment& segment, u32 index) {
    local.before[0] = 0;
    for (u32 digit = 0; digit < kDigits; ++digit) {
      const Count count = count_of(p, index, digit);
      if (has_overflowed(p, index, digit, count)) return false;
      local.before[digit + 1] = local.before[digit] + count.tally();
    }
    if (has_too_many_oversized(p, segment, local.before[kDigits])) return false;

    for (u32 digit = 0; digit < kDigits; ++digit) {
      const Count count = count_of(p, index, digit);
      const Placed placed = place(p, local, index, digit, count);
      if (placed.is_listed_whole) p.runs.append_alone(placed.bucket.length, placed.bucket);
      if (placed.is_listed_in_pieces) p.runs.append_in_pieces_alone(placed.bucket);
      if (count.is_oversized) p.oversized.append_alone(p.columns.child(segment, placed.bucket));
    }
    return true;
  }

  static bool has_gaps(const Params& p) { return p.partition.stride != 0; }

  static DPSORT_INLINE Count count_of(const Params& p, u32 index, u32 digit) {
    const auto& classifier = p.partition.classifiers[index];
    const u32 length = has_gaps(p) ? classifier.by_digit[digit] : p.partition.tables.counts_of(index, 0)[digit];
    const bool needs_sorting = length > 0 && !(classifier.has_tree && classifier.tree.has_one_key(digit));
    return {length, needs_sorting, needs_sorting && length > p.partition.longest_run};
  }

  static bool has_too_many_oversized(const Params& p, const Segment& segment, u64 total_tally) {
    return total_tally / kOversized > 1 + u32(segment.length) / p.keys_per_oversized;
  }

  static DPSORT_INLINE bool has_overflowed(const Params& p, u32 index, u32 digit, const Count& count) {
    const u32* starts = p.partition.tables.counts_of(index, 0);
    return has_gaps(p) && starts[digit] + count.length > (digit + 1 < kDigits ? starts[digit + 1] : p.room.keys);
  }

  // Also tells a sweep that is still to come where the digit's keys go.
  static DPSORT_INLINE Placed place(const Params& p, const Local& local, u32 index, u32 digit, const Count& count) {
    auto& classifier = p.partition.classifiers[index];
    u32* starts = p.partition.tables.counts_of(index, 0);
    const u32 width = has_gaps(p) ? 1 : merged_width(p, local, digit), first = digit & ~(width - 1);
    const u64 tally = local.before[first + width] - local.before[first];
    Bucket bucket{p.first_parent + index, u32(tally), u32(local.before[first])};
    bucket.alternate_begin = has_gaps(p) ? starts[digit] : bucket.begin;
    if (p.are_scattered) {
      bucket.first_bin = first;
      bucket.end_bin = first + width;
      bucket.is_oversized = count.is_oversized;
    }
    const bool is_settled = p.may_settle && tally < kUnsorted;
    if (!has_gaps(p)) {
      starts[digit] = local.before[digit];
      classifier.by_digit[digit] = is_settled ? kSettled : bucket.begin;
    }
    if (is_settled && count.length > 0) store_relaxed(&classifier.has_settled, 1u);
    const bool is_cut = count.needs_sorting ? bucket.is_oversized : count.length > p.runs.classes[0].longest;
    return {bucket, digit == first && bucket.length > 0 && !is_settled && !is_cut, is_cut && !is_settled};
  }

  // Small buckets are sorted together: the widest aligned block of them around this one that is short enough.
  static u32 merged_width(const Params& p, const Local& local, u32 digit) {
    u32 width = 1;
    for (u32 wider = 2; wider <= kDigits; wider *= 2) {
      const u32 first = digit & ~(wider - 1);
      if (u32(local.before[first + wider] - local.before[first]) <= p.merged_length) width = wider;
    }
    return width;
  }
};

}  // namespace dpsort
