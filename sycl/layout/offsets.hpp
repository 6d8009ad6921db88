// Makes the caller's offsets safe to cut a row by: each is clamped to the row, and raised to the highest before it. So
// no two segments overlap, whatever the offsets hold.
//
// That is a running maximum. Each group takes a share of the offsets. With several groups, a first launch only finds
// each share's maximum, and in the second a group starts from those of the shares before its own.
#pragma once

#include "core/rows.hpp"

namespace dpsort {

template <u32 Threads, u32 Items>
class RaiseOffsets {
 public:
  struct Params {
    IntegerRows given;
    u64 count;
    u64 length;
    u64 share;  // A multiple of Threads * Items.
    u64* share_maxima;
    IndexRows::Row raised;  // Null in a first launch.
  };
  struct Local {
    u64 subgroup_maxima[Threads / kLanes];
  };

  static void run(const Params& p, Local& local) {
    const bool writes = p.raised.address != 0;
    const u64 begin = group_id() * p.share, end = lesser(begin + p.share, p.count);
    u64 own = 0;
    for (u32 group = thread_id(); group < (writes ? group_id() : 0); group += Threads) {
      own = greater(own, p.share_maxima[group]);
    }
    u64 highest = scan(local, own).total;

    for (u64 tile = begin; tile < end; tile += Threads * Items) {
      const u64 first = tile + thread_id() * Items;
      u64 offsets[Items];
      own = 0;
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const i64 given = p.given.load(p.given.rows.base, lesser(first + item, end - 1));
        offsets[item] = own = greater<u64>(own, clamped<i64>(given, 0, p.length));
      }
      const Maxima maxima = scan(local, own);
      const u64 before = greater(highest, maxima.before);
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (writes && first + item < end) p.raised.store(first + item, greater(before, offsets[item]));
      }
      highest = greater(highest, maxima.total);
    }
    if (!writes && thread_id() == 0) p.share_maxima[group_id()] = highest;
  }

 private:
  struct Maxima {
    u64 before;  // Of the threads before this one.
    u64 total;
  };

  static DPSORT_INLINE Maxima scan(Local& local, u64 own) {
    const u32 lane = lane_id();
    DPSORT_UNROLL
    for (u32 step = 1; step < kLanes; step *= 2) own = greater(own, shuffle(own, lane - lesser(lane, step)));
    if (lane == kLanes - 1) local.subgroup_maxima[subgroup_id()] = own;
    const u64 previous = shuffle(own, lane - lesser(lane, 1u));
    Maxima maxima{lane == 0 ? 0 : previous, 0};
    barrier();
    DPSORT_UNROLL
    for (u32 subgroup = 0; subgroup < Threads / kLanes; ++subgroup) {
      if (subgroup == subgroup_id()) maxima.before = greater(maxima.before, maxima.total);
      maxima.total = greater(maxima.total, local.subgroup_maxima[subgroup]);
    }
    barrier();
    return maxima;
  }
};

}  // namespace dpsort
