// Stable ranking of a tile by one digit: count, scan the counts, claim a slot for each key.
//
// Each sub-group owns a consecutive part of the tile, and takes it 32 adjacent keys at a time.
#pragma once

#include "core/digits.hpp"
#include "core/scan.hpp"

namespace dpsort {

// Lives in local memory.
// A thread looks after each digit.
template <u32 Threads, u32 Bits>
class DigitRanking {
  static_assert(Threads >= 1 << Bits);

 public:
  static constexpr u32 kValues = 1 << Bits;

  static bool owns_digit() { return thread_id() < kValues; }

  void clear() {
    Bytes16* counters = reinterpret_cast<Bytes16*>(cursors_[subgroup_id()]);
    DPSORT_UNROLL
    for (u32 first = 0; first < kValues / 4; first += kLanes) {
      if (first + lane_id() < kValues / 4) counters[first + lane_id()] = {};
    }
    subgroup_barrier();
  }

  void count(u32 digit) { local_add(cursor(digit), 1); }

  // The size of this thread's digit's bin. A barrier must follow the counting.
  u32 bin_size() const {
    u32 size = 0;
    if (owns_digit()) {
      DPSORT_UNROLL
      for (u32 subgroup = 0; subgroup < kSubgroups; ++subgroup) size += cursors_[subgroup][thread_id()];
    }
    return size;
  }

  // An exclusive scan of the `slots` that each digit's thread wants for its bin. Holds a barrier.
  DPSORT_INLINE u32 scan_bins(u32 bin_size, u32 tile_size, u32 slots) {
    if (owns_digit()) {
      const bool is_large = any_lane(bin_size > tile_size / kLargeShare);
      if (lane_id() == 0) has_large_bin_[subgroup_id()] = is_large;
    }
    return scan_.exclusive_sum(slots);
  }

  u32 scanned_slots() const { return scan_.total(); }

  // Points each sub-group's cursor at its part of this thread's bin. A barrier must follow.
  DPSORT_INLINE void set_cursors(u32 first_slot) {
    if (!owns_digit()) return;
    DPSORT_UNROLL
    for (u32 subgroup = 0; subgroup < kSubgroups; ++subgroup) {
      const u32 count = cursors_[subgroup][thread_id()];
      cursors_[subgroup][thread_id()] = first_slot * kSlot;
      first_slot += count;
    }
  }

  // Whether lanes would often meet in one bin, which makes claim_by_ballots the faster claim.
  bool is_skewed() const { return any_lane(has_large_bin_[lane_id() % kDigitSubgroups]); }

  u32 claim_in_any_order(u32 digit) { return local_add(cursor(digit), kSlot) / kSlot; }

  // Whether the lanes' digits come in long runs, as those of sorted stretches do.
  static bool come_in_runs(u32 digit) { return popcount(ends_of_runs(digit)) <= kMostRuns; }

  // In any order too. The last lane of each run claims for all of it.
  u32 claim_by_runs(u32 digit) {
    const u32 ends = ends_of_runs(digit), in_run = lane_id() + leading_zeros(ends & lanes_below()) - kLanes;
    const u32 from_here = ends >> lane_id(), last = lane_id() + popcount(~from_here & (from_here - 1));
    const u32 first_slot = last == lane_id() ? local_add(cursor(digit), (in_run + 1) * kSlot) : 0;
    return shuffle(first_slot, last) / kSlot + in_run;
  }

  u32 claim_by_ballots(u32 digit) {
    const u32 peers = lanes_with_same_digit<Bits>(digit);
    const u32 slot = *cursor(digit) / kSlot + popcount(peers & lanes_below());
    subgroup_barrier();
    const bool is_last_peer = peers >> lane_id() == 1;
    if (is_last_peer) *cursor(digit) = (slot + 1) * kSlot;
    subgroup_barrier();
    return slot;
  }

  // Guesses that the hardware serves lanes that meet in one atomic from the lowest up, and verifies it.
  // Each lane adds one slot plus a mark that falls with its number, then reads what was added after it. That is
  // less than its own addition exactly if no lane followed, or one higher lane did. Otherwise ballots decide.
  u32 claim_by_atomics(u32 digit) {
    const u32 mine = kSlot + (kLanes - 1 - lane_id());
    const u32 before = local_add(cursor(digit), mine);
    subgroup_barrier();
    const u32 after = *cursor(digit);
    subgroup_barrier();
    if (!any_lane(after - before >= 2 * mine)) return before / kSlot;
    return after / kSlot - popcount(lanes_with_same_digit<Bits>(digit) & ~lanes_below());
  }

 private:
  static constexpr u32 kSubgroups = Threads / kLanes;
  static constexpr u32 kDigitSubgroups = kValues / kLanes;
  static constexpr u32 kLargeShare = 32;
  static constexpr u32 kMostRuns = 8;
  // A cursor counts slots in its high half and sums marks in its low half: tiles stay under 2^16 keys, 128 a thread.
  static constexpr u32 kSlot = 1 << 16;

  static u32 ends_of_runs(u32 digit) {
    return ballot(digit != shuffle(digit, (lane_id() + 1) % kLanes)) | 1u << (kLanes - 1);
  }

  u32* cursor(u32 digit) { return &cursors_[subgroup_id()][digit]; }

  alignas(16) u32 cursors_[kSubgroups][kValues];
  GroupScan<u32, kValues> scan_;
  u32 has_large_bin_[kDigitSubgroups];
};

}  // namespace dpsort
