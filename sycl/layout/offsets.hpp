// Makes the caller's offsets safe to cut a row by: each is clamped to the row, and raised to the highest before it. So
// no two segments overlap, whatever the offsets hold.
//
// That is a running maximum. Each group takes a share of the offsets. With several groups, a first launch only finds
// each share's maximum, and in the second a group starts from those of the shares before its own.
#pragma once

#include "core/rows.hpp"

namespace dpsort {

template <class Offset, u32 Threads, u32 Items>
class RaiseOffsets {
 public:
  struct Params {
    IntegerRows given;
    u32 count;
    Offset length;
    u32 share;  // A multiple of Threads * Items.
    Offset* share_maxima;
    Offset* raised;  // Null in a first launch.
  };
  struct Local {
    Offset subgroup_maxima[Threads / kLanes];
  };

  static void run(const Params& p, Local& local) {
    const bool writes = p.raised != nullptr;
    const u32 begin = group_id() * p.share, end = min(begin + p.share, p.count);
    Offset own = 0;
    for (u32 group = thread_id(); group < (writes ? group_id() : 0); group += Threads) {
      own = max(own, p.share_maxima[group]);
    }
    Offset highest = scan(local, own).total;

    for (u32 tile = begin; tile < end; tile += Threads * Items) {
      const u32 first = tile + thread_id() * Items;
      Offset offsets[Items];
      own = 0;
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const i64 given = p.given.load(p.given.rows.base, min(first + item, end - 1));
        offsets[item] = own = max<Offset>(own, clamped<i64>(given, 0, p.length));
      }
      const Maxima maxima = scan(local, own);
      const Offset before = max(highest, maxima.before);
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (writes && first + item < end) p.raised[first + item] = max(before, offsets[item]);
      }
      highest = max(highest, maxima.total);
    }
    if (!writes && thread_id() == 0) p.share_maxima[group_id()] = highest;
  }

 private:
  struct Maxima {
    Offset before;  // Of the threads before this one.
    Offset total;
  };

  static DPSORT_INLINE Maxima scan(Local& local, Offset own) {
    const u32 lane = lane_id();
    DPSORT_UNROLL
    for (u32 step = 1; step < kLanes; step *= 2) own = max(own, shuffle(own, lane - min(lane, step)));
    if (lane == kLanes - 1) local.subgroup_maxima[subgroup_id()] = own;
    const Offset previous = shuffle(own, lane - min(lane, 1u));
    Maxima maxima{lane == 0 ? 0 : previous, 0};
    barrier();
    DPSORT_UNROLL
    for (u32 subgroup = 0; subgroup < Threads / kLanes; ++subgroup) {
      if (subgroup == subgroup_id()) maxima.before = max(maxima.before, maxima.total);
      maxima.total = max(maxima.total, local.subgroup_maxima[subgroup]);
    }
    barrier();
    return maxima;
  }
};

}  // namespace dpsort
