// Turns a segment's digit counts into starts, and decides which of its passes run.
#pragma once

#include "core/scan.hpp"
#include "sort/segments.hpp"

namespace dpsort {

template <class Count, u32 Passes>
struct ChoosePasses {
  struct Params {
    SegmentTables<Count> tables;
    bool in_place;
  };
  struct Local {
    GroupScan<Count, kDigitValues> scans[Passes];
    u32 constant_passes;
  };

  // One group per segment, one thread per digit.
  static void run(const Params& p, Local& local) {
    Segment& segment = p.tables.segments[group_id()];
    const u64 length = segment.length;
    Count* column = p.tables.counts_of(group_id(), 0) + thread_id();
    Count counts[Passes];
    DPSORT_UNROLL
    for (u32 pass = 0; pass < Passes; ++pass) {
      counts[pass] = pass < p.tables.digit_passes ? column[pass * kDigitValues] : 0;
    }
    if (thread_id() == 0) local.constant_passes = 0;
    barrier();

    DPSORT_UNROLL
    for (u32 pass = 0; pass < Passes; ++pass) {
      if (counts[pass] == length) local_or(&local.constant_passes, 1u << pass);
      const Count start = local.scans[pass].exclusive_sum(counts[pass]);
      if (pass < p.tables.digit_passes) column[pass * kDigitValues] = start;
    }

    if (thread_id() == 0) {
      const u32 ranked = ((1u << p.tables.digit_passes) - 1) & ~local.constant_passes;
      segment.ranked_passes = ranked;
      segment.copied_passes = copies_needed(ranked, p.in_place);
    }
  }

 private:
  // Some pass must write home. In place, the first must not, so their number must be even.
  static u32 copies_needed(u32 ranked, bool in_place) {
    if (ranked == 0) return in_place ? 0b11 : 0b1;
    const u32 first_skipped = ~ranked & (ranked + 1);
    return in_place && count_ones(ranked) % 2 ? first_skipped : 0;
  }
};

}  // namespace dpsort
