// Stable ranking of a tile by one digit: rank within each thread, scan the counts, add each thread's cursors.
//
// Each thread owns a consecutive part of the tile and a row of counters. To sum the rows, the 64 threads split the
// table into 8 bands of rows by 8 slices of digits:
//
//                digit 0 .. 31 | 32 .. 63 | ... | 224 .. 255
//   rows 0 .. 7      thread 0  | thread 1 | ... | thread 7       <- these also own their slice's status words
//   rows 8 .. 15     thread 8  | thread 9 | ... | thread 15
//   ...
#pragma once

#include "esimd/lanes.hpp"

namespace dpsort {

// For each lane, the lanes of `digits` that hold its `wanted` digit.
DPSORT_INLINE Lanes<u32> lanes_holding(Lanes<u32> wanted, Lanes<u32> digits) {
  Lanes<u32> lanes = ~0u;
  DPSORT_UNROLL
  for (u32 bit = 1; bit < kDigitValues; bit *= 2) {
    const u32 set = ballot((digits & bit) != 0);
    lanes &= pick((wanted & bit) != 0, Lanes<u32>(set), Lanes<u32>(~set));
  }
  return lanes;
}

// Comes first in local memory. Counters have 16 bits, so tiles stay under 2^16 keys.
class EsimdRanking {
  static constexpr u32 kSlices = kDigitValues / kLanes;
  static constexpr u32 kBands = kEsimdThreads / kSlices;
  static constexpr u32 kRowsPerBand = kEsimdThreads / kBands;

 public:
  struct Local {
    u16 counters[kEsimdThreads][kDigitValues];
    u16 band_counts[kBands][kDigitValues];
    u32 patch_totals[kEsimdThreads];
  };
  struct Bins {
    Lanes<u32> starts;
    Lanes<u32> sizes;
  };

  static DPSORT_INLINE bool owns_digits() { return thread_id() < kSlices; }
  static DPSORT_INLINE u32 first_digit() { return slice() * kLanes; }

  static DPSORT_INLINE void clear() {
    DPSORT_UNROLL
    for (u32 first = 0; first < kDigitValues; first += kLanes) row(thread_id()).store(first, 0);
  }

  // Counts this thread's next 32 keys. Returns, for each, how many of the thread's earlier keys have its digit.
  static DPSORT_INLINE Lanes<u32> count(Lanes<u32> digits) {
    const Lanes<u32> peers = lanes_holding(digits, digits);
    // A mask in place of the shift would make the compiler combine the ballots twice.
    const Lanes<u32> so_far = row(thread_id()).gather(digits) + popcount(peers << (kLanes - 1 - lane_ids()));
    const LaneMask is_last_peer = (peers >> lane_ids()) == 1;
    row(thread_id()).scatter(digits, so_far, is_last_peer);
    return so_far - 1;
  }

  // Turns the counters into cursors, and returns the bins of this thread's slice. It holds the barriers it needs.
  static DPSORT_INLINE Bins count_and_scan() {
    barrier();
    sum_patch();
    barrier();
    Lanes<u32> sizes = 0, in_earlier_bands = 0;
    DPSORT_UNROLL
    for (u32 other = 0; other < kBands; ++other) {
      if (other == band()) in_earlier_bands = sizes;
      sizes += band_counts(other).load(first_digit());
    }
    const Lanes<u32> starts = inclusive_sum_of_lanes(sizes) - sizes + keys_in_earlier_slices();
    point_cursors(starts + in_earlier_bands);
    barrier();
    return {starts, sizes};
  }

  static DPSORT_INLINE Lanes<u32> slots(Lanes<u32> digits, Lanes<u32> earlier) {
    return row(thread_id()).gather(digits) + earlier;
  }

 private:
  static DPSORT_INLINE u32 slice() { return thread_id() % kSlices; }
  static DPSORT_INLINE u32 band() { return thread_id() / kSlices; }

  static DPSORT_INLINE LocalArray<u16> row(u32 thread) {
    return LocalArray<u16>{offsetof(Local, counters)}.from(thread * kDigitValues);
  }
  static DPSORT_INLINE LocalArray<u16> band_counts(u32 band) {
    return LocalArray<u16>{offsetof(Local, band_counts)}.from(band * kDigitValues);
  }
  static DPSORT_INLINE LocalArray<u32> patch_totals() { return {offsetof(Local, patch_totals)}; }

  static DPSORT_INLINE void sum_patch() {
    Lanes<u32> counts = 0;
    DPSORT_UNROLL
    for (u32 step = 0; step < kRowsPerBand; ++step) counts += row(band() * kRowsPerBand + step).load(first_digit());
    band_counts(band()).store(first_digit(), counts);
    patch_totals().store_one(thread_id(), sum_of_lanes(counts));
  }

  static DPSORT_INLINE u32 keys_in_earlier_slices() {
    const Lanes<u32> totals = patch_totals().load(0) + patch_totals().load(kLanes);
    return sum_of_lanes(pick((lane_ids() & (kSlices - 1)) < slice(), totals, Lanes<u32>(0)));
  }

  static DPSORT_INLINE void point_cursors(Lanes<u32> cursors) {
    DPSORT_UNROLL
    for (u32 step = 0; step < kRowsPerBand; ++step) {
      const LocalArray<u16> counters = row(band() * kRowsPerBand + step);
      const Lanes<u32> counts = counters.load(first_digit());
      counters.store(first_digit(), cursors);
      cursors += counts;
    }
  }
};

}  // namespace dpsort
