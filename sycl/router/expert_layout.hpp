// Lays sorted expert ids out in whole blocks. A search finds where each expert's ids start, a scan of their padded
// numbers gives each expert's offset, and each id then moves by the difference.
//
//   sorted ids   0 1 1 1 3 x          with blocks of 2, where x is an invalid id and . is padding
//   laid out     0 . 1 1 1 . 3 . . .
//
// A `Sorted` has expert(place) and position(place). Its invalid ids come last, as the expert after the last.
#pragma once

#include "core/key_range.hpp"
#include "core/rows.hpp"
#include "core/scan.hpp"

namespace dpsort {

struct alignas(8) ExpertPart {
  u32 start;   // Among the sorted ids.
  u32 offset;  // In `order`.
};

// The place of the first id that is not below `expert`. Each step probes 2^Bits - 1 places at once.
template <u32 Bits, class Sorted>
DPSORT_INLINE u32 first_place_of(const Sorted& sorted, u32 size, u32 expert) {
  u32 place = 0;
  for (u32 steps = divide_up(bit_width(size), Bits); steps > 0; --steps) {
    const u32 shift = (steps - 1) * Bits, room = (size - place) >> shift;
    u32 passed = 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 probe = 1; probe < 1 << Bits; ++probe) {
      const u32 end = max(place + (min(probe, room) << shift), 1u);  // With no branch, the loads overlap.
      passed += (probe <= room) & (sorted.expert(end - 1) < expert);
    }
    place += passed << shift;
  }
  return place;
}

struct ExpertLayout {
  u32 size;  // The number of ids.
  u32 experts;
  u32 block;
  u32 capacity;  // Of `order`.
  Rows order;
  Rows offsets;
  Rows block_experts;

  u32 padded(u32 ids) const { return divide_up(ids, block) * block; }

  // Writes the experts from `first` up to `end`. part_of(expert) must know `end` too. So many threads share that.
  template <class Sorted, class PartOf>
  DPSORT_INLINE void write_experts(const Sorted& sorted, u32 first, u32 end, u32 thread, u32 threads,
                                   PartOf part_of) const {
    constexpr u32 kLanesPerExpert = 8;  // They fill a sector.
    const u32 end_place = part_of(end).start;
    for (u32 place = part_of(first).start + thread; place < end_place; place += threads) {
      const u32 expert = sorted.expert(place), position = sorted.position(place);
      const ExpertPart part = part_of(expert);
      const u32 slot = part.offset + (place - part.start);
      order.row<i32>(0)[slot] = position;
      if (slot % block == 0) block_experts.row<i32>(0)[slot / block] = expert;  // No block starts with padding.
    }
    // The last threads go first here, since they have the fewest ids.
    for (u32 task = threads - 1 - thread; task < (end - first) * kLanesPerExpert; task += threads) {
      const u32 expert = first + task / kLanesPerExpert, lane = task % kLanesPerExpert;
      const ExpertPart part = part_of(expert), next = part_of(expert + 1);
      if (lane == 0) offsets.row<i32>(0)[expert] = part.offset;
      for (u32 slot = part.offset + (next.start - part.start) + lane; slot < next.offset; slot += kLanesPerExpert) {
        order.row<i32>(0)[slot] = size;
      }
    }
  }

  // Writes what follows the last expert. All threads of a launch call it.
  template <u32 Threads>
  DPSORT_INLINE void write_tail(u32 total) const {
    const u32 thread = group_id() * Threads + thread_id(), threads = group_count() * Threads;
    if (thread == 0) offsets.row<i32>(0)[experts] = total;
    for (u32 slot = total + thread; slot < capacity; slot += threads) {
      order.row<i32>(0)[slot] = size;
      if (slot % block == 0) block_experts.row<i32>(0)[slot / block] = -1;
    }
  }
};

// The parts of a slice of the experts, and of the one after it. Lives in local memory.
template <u32 Threads>
struct ExpertSlice {
  static constexpr u32 kExperts = Threads - 1;

  ExpertPart parts[Threads];
  GroupScan<u32, Threads> scan;

  // The slice starts with the expert `first`, at `offset`. Holds barriers, and ends with one.
  template <u32 SearchBits, class Sorted>
  DPSORT_INLINE void find(const ExpertLayout& layout, const Sorted& sorted, u32 first, u32 offset) {
    const u32 expert = first + thread_id();
    const u32 start = expert <= layout.experts ? first_place_of<SearchBits>(sorted, layout.size, expert) : 0;
    parts[thread_id()].start = start;
    barrier();
    const u32 ids = thread_id() < kExperts && expert < layout.experts ? parts[thread_id() + 1].start - start : 0;
    parts[thread_id()].offset = offset + scan.exclusive_sum(layout.padded(ids));
    barrier();
  }

  u32 end_offset() const { return parts[kExperts].offset; }
};

}  // namespace dpsort
