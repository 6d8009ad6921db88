// What the debug build counts. The tests read the names from this file.
#pragma once

namespace dpsort {

enum class Event {
  // Selection.
  kGuessMissed,    // The wanted item lay outside the interval that was filtered.
  kFurtherRound,   // A block's or a cluster's search took another round.
  kPartCounted,    // A block, or a cluster's first, counted all keys of its part of the row before it kept any.
  kPartFiltered,   // A block, or a cluster's first, read its part of the row through the filter.
  kPartStreamed,   // The same with no filter, since the cache couldn't hold what was wanted.
  kWinnersMerged,  // A bin of the block sort was overfull.

  // Sampling.
  kMassRound,     // A round of radix select by weight.
  kLogitsReread,  // The kept tokens were not on chip, so writing them took another read of the row.

  // The on-chip sort.
  kMergeSorted,     // Interpolation gave up on a run.
  kTieSwapped,      // Insertion swapped two keys whose words tie.
  kTieSeamsMended,  // A further turn of windows, for ties that were out of order across a seam.

  // Lookback.
  kTileRecounted,  // A thread ran out of patience, and counted an earlier tile's keys itself.

  // Phases in one launch.
  kPhaseAbandoned,  // A group ran out of patience, and left the later phases to the others.

  kCount
};

}  // namespace dpsort
