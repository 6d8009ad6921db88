// Turns a segment's digit counts into starts, and decides which of its passes run.
//
// A pass in which all keys have one digit would move nothing, so it is skipped. But each pass that runs goes from one
// buffer to the other, and the keys must end in the output. Where the passes left are the wrong number for that, a
// skipped one runs after all, as a plain copy. The host can't know which, so it launches every pass, and idle ones end
// at once.
#pragma once

#include "core/scan.hpp"
#include "sort/segments.hpp"

namespace dpsort {

template <class Count, u32 Passes>
struct ChoosePasses {
  static_assert(Passes < 16, "a segment has 16 bits to mark its passes, and a copy may add one");

  struct Params {
    SegmentTables<Count> tables;
    bool in_place;
    bool widen_values;
  };
  struct Local {
    GroupScan<Count, kDigitValues> scans[Passes];
    u32 constant_passes;
  };

  // The first threads take a digit each.
  static void run(const Params& p, Local& local, u32 group = group_id(), u32 groups = group_count()) {
    for (u32 index = group; index < p.tables.segment_count(); index += groups) {
      choose(p, local, index);
      barrier();
    }
  }

 private:
  static DPSORT_INLINE void choose(const Params& p, Local& local, u32 index) {
    Segment& segment = p.tables.segments[index];
    const u64 length = segment.length;
    const bool has_digit = thread_id() < kDigitValues;
    Count* column = p.tables.counts_of(index, 0) + thread_id();
    Count counts[Passes];
    DPSORT_UNROLL
    for (u32 pass = 0; pass < Passes; ++pass) {
      counts[pass] = has_digit && pass < p.tables.digit_passes ? column[pass * kDigitValues] : 0;
    }
    if (thread_id() == 0) local.constant_passes = 0;
    barrier();

    DPSORT_UNROLL
    for (u32 pass = 0; pass < Passes; ++pass) {
      if (pass >= p.tables.digit_passes) break;
      if (counts[pass] == length) local_or(&local.constant_passes, 1u << pass);
      const Count start = local.scans[pass].exclusive_sum(counts[pass]);
      if (has_digit) column[pass * kDigitValues] = start;
    }

    if (thread_id() == 0) {
      const u32 ranked = ((1u << p.tables.digit_passes) - 1) & ~local.constant_passes;
      segment.ranked_passes = ranked;
      segment.copied_passes = segment.copies_needed(ranked, p.in_place, p.widen_values);
      if (p.tables.in_use) global_or(&p.tables.in_use->running_passes, ranked | segment.copied_passes);
    }
  }
};

}  // namespace dpsort
