// Lists the segments of a selection by their lengths, so that each class of lengths can get a launch of its own.
#pragma once

#include "core/rows.hpp"
#include "core/thread_sums.hpp"

namespace dpsort {

template <u32 Threads>
struct ListRows {
  static constexpr u32 kClasses = 7, kItems = 8;

  struct LengthClass {
    u32* numbers;  // Null for a class that isn't used.
    u32* count;    // Zero at the start.
    u64 shortest;
    u64 longest;
  };
  struct Params {
    IntegerRows offsets;
    u32 segments;
    LengthClass classes[kClasses];
  };
  struct Local {
    ThreadSums<u32, Threads> sums;
    u32 first_slot;
  };

  // A block takes room on each list with one atomic.
  static void run(const Params& p, Local& local) {
    const u64 first = (u64(group_id()) * Threads + thread_id()) * kItems;
    u64 offsets[kItems + 1];
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item <= kItems; ++item)
      offsets[item] = p.offsets.load(p.offsets.rows.base, min<u64>(first + item, p.segments));

    DPSORT_ALWAYS_UNROLL
    for (const LengthClass& each : p.classes) {
      if (!each.numbers) break;
      u32 members = 0;
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < kItems; ++item) {
        const u64 length = offsets[item + 1] - offsets[item];
        set_bits_if(first + item < p.segments && each.shortest <= length && length <= each.longest, members,
                    1u << item);
      }
      const Sums<u32> sums = local.sums.of(popcount(members));
      if (thread_id() == 0 && sums.total > 0) local.first_slot = global_add(each.count, sums.total);
      barrier_of<Threads>();
      for (u32 item = 0, slot = sums.before; members >> item; ++item) {
        if (members >> item & 1) each.numbers[local.first_slot + slot++] = first + item;
      }
    }
  }
};

}  // namespace dpsort
