// A stable counting sort of expert ids, which keeps its offsets and pads each expert's part to whole blocks.
//
// The ids are cut into parts and the experts into slices of 256, with a work-group for each pair. A first launch
// counts. In the second, each group sums those counts for itself, so no group waits. A lone group needs only the
// second, in which further groups may count the same ids, just to share the padding.
#pragma once

#include "core/digits.hpp"
#include "core/rows.hpp"
#include "core/scan.hpp"

namespace dpsort {

template <u32 Threads>
class GroupByExpert {
  static_assert(kIsWholeSubgroups<Threads> && Threads >= kDigitValues, "a thread looks after each expert of a slice");
  static constexpr u32 kSubgroups = Threads / kLanes;

 public:
  struct Params {
    IntegerRows ids;
    u32 size;
    u32 experts;
    u32 block;
    u32 capacity;  // Of `order`.
    u32 parts;
    u32 slices;
    u32 stretch;  // The adjacent ids that one sub-group takes.
    u32* counts;  // [part][slice][expert of the slice]
    bool only_counts;
    Rows order;
    Rows offsets;
    Rows block_experts;
  };
  struct Local {
    u32 cursors[kSubgroups][kDigitValues];
    u32 starts[kDigitValues];
    u32 part_starts[kDigitValues];
    u32 sizes[kDigitValues];
    GroupScan<u64, kDigitValues> other_slices;
    GroupScan<u32, kDigitValues> own_slice;
  };

  static void run(const Params& p, Local& local) {
    const u32 in_part = count(p, local);
    if (p.only_counts) {
      if (owns_expert()) p.counts[group_id() * kDigitValues + thread_id()] = in_part;
      return;
    }
    const u32 total = lay_out(p, local, in_part);
    if (!only_pads(p)) place(p, local);
    pad(p, local, total);
  }

 private:
  static constexpr u32 kLoadsInFlight = 4;
  static constexpr u32 kOtherSlice = kDigitValues;

  static bool owns_expert() { return thread_id() < kDigitValues; }
  static u32 part(const Params& p) { return group_id() / p.slices; }
  static u32 slice(const Params& p) { return group_id() % p.slices; }
  static bool only_pads(const Params& p) { return part(p) >= p.parts; }
  static u32 padded(const Params& p, u32 size) { return divide_up(size, p.block) * p.block; }

  // Calls visit(expert of the slice, position) on all lanes together, in the order of the positions.
  template <class Visit>
  static DPSORT_INLINE void for_each_id(const Params& p, Visit visit) {
    const u32 begin = min<u64>(u64((only_pads(p) ? 0 : part(p)) * kSubgroups + subgroup_id()) * p.stretch, p.size);
    const u32 end = min(begin + p.stretch, p.size);
    for (u32 first = begin; first < end; first += kLoadsInFlight * kLanes) {
      u32 digits[kLoadsInFlight];
      DPSORT_UNROLL
      for (u32 each = 0; each < kLoadsInFlight; ++each) {
        const u32 position = first + each * kLanes + lane_id();
        const u64 id = position < end ? p.ids.load(p.ids.address(0), position) : -1;
        digits[each] = id < p.experts && id / kDigitValues == slice(p) ? id % kDigitValues : kOtherSlice;
      }
      DPSORT_UNROLL
      for (u32 each = 0; each < kLoadsInFlight; ++each) {
        if (first + each * kLanes < end) visit(digits[each], first + each * kLanes + lane_id());
      }
    }
  }

  // Leaves each sub-group's cursors behind those of the ones before it. Returns the count of this thread's expert.
  static DPSORT_INLINE u32 count(const Params& p, Local& local) {
    u32* counters = local.cursors[subgroup_id()];
    for (u32 digit = lane_id(); digit < kDigitValues; digit += kLanes) counters[digit] = 0;
    subgroup_barrier();
    for_each_id(p, [&](u32 digit, u32) {
      if (digit != kOtherSlice) local_add(counters + digit, 1);
    });
    barrier();
    u32 sum = 0;
    if (!owns_expert()) return sum;
    DPSORT_UNROLL
    for (u32 subgroup = 0; subgroup < kSubgroups; ++subgroup) {
      const u32 own = local.cursors[subgroup][thread_id()];
      local.cursors[subgroup][thread_id()] = sum;
      sum += own;
    }
    return sum;
  }

  // Finds where each expert of the slice starts, and this part's ids of it. Returns the padded total.
  static DPSORT_INLINE u32 lay_out(const Params& p, Local& local, u32 in_part) {
    u32 size = 0, in_earlier_parts = 0, in_earlier_slices = 0, in_all_slices = 0;
    for (u32 other = 0; owns_expert() && other < p.slices; ++other) {
      u32 sum = 0, earlier = 0;
      _Pragma("unroll 16") for (u32 each = 0; each < p.parts; ++each) {
        const u32 count = p.counts ? p.counts[(each * p.slices + other) * kDigitValues + thread_id()] : in_part;
        sum += count;
        earlier += each < part(p) ? count : 0;
      }
      if (other == slice(p)) size = sum, in_earlier_parts = earlier;
      in_earlier_slices += other < slice(p) ? padded(p, sum) : 0;
      in_all_slices += padded(p, sum);
    }
    u32 start = local.own_slice.exclusive_sum(padded(p, size)), total = local.own_slice.total();
    if (p.slices > 1) {
      local.other_slices.exclusive_sum(u64(in_all_slices) << 32 | in_earlier_slices);
      const u64 sums = local.other_slices.total();
      start += u32(sums), total = sums >> 32;
    }
    if (owns_expert()) {
      local.starts[thread_id()] = start;
      local.sizes[thread_id()] = size;
      local.part_starts[thread_id()] = start + in_earlier_parts;
      const u32 expert = slice(p) * kDigitValues + thread_id();
      if (part(p) == 0 && expert < p.experts) p.offsets.template row<i32>(0)[expert] = start;
    }
    barrier();
    return total;
  }

  // No block of an expert's starts with padding, so its first id names its expert.
  static DPSORT_INLINE void place(const Params& p, Local& local) {
    u32* cursors = local.cursors[subgroup_id()];
    for_each_id(p, [&](u32 digit, u32 position) {
      const u32 peers = lanes_with_same_digit<kDigitBits + 1>(digit);
      const u32 in_part = cursors[digit % kDigitValues] + popcount(peers & lanes_below());
      const u32 slot = local.part_starts[digit % kDigitValues] + in_part;
      subgroup_barrier();
      if (digit != kOtherSlice) {
        p.order.template row<i32>(0)[slot] = position;
        if (slot % p.block == 0) p.block_experts.template row<i32>(0)[slot / p.block] = slice(p) * kDigitValues + digit;
        if (peers >> lane_id() == 1) cursors[digit] = in_part + 1;
      }
      subgroup_barrier();
    });
  }

  // A slice's sub-groups take its experts in turn, and all threads share what lies past the total.
  static DPSORT_INLINE void pad(const Params& p, const Local& local, u32 total) {
    i32* order = p.order.template row<i32>(0);
    i32* block_experts = p.block_experts.template row<i32>(0);
    for (u32 digit = part(p) * kSubgroups + subgroup_id(); digit < kDigitValues;
         digit += group_count() / p.slices * kSubgroups) {
      const u32 start = local.starts[digit], end = start + padded(p, local.sizes[digit]);
      for (u32 slot = start + local.sizes[digit] + lane_id(); slot < end; slot += kLanes) order[slot] = p.size;
    }
    const u32 thread = group_id() * Threads + thread_id(), threads = group_count() * Threads;
    for (u32 slot = total + thread; slot < p.capacity; slot += threads) order[slot] = p.size;
    for (u32 block = total / p.block + thread; block < p.capacity / p.block; block += threads)
      block_experts[block] = -1;
    if (thread == 0) p.offsets.template row<i32>(0)[p.experts] = total;
  }
};

}  // namespace dpsort
