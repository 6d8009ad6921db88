// What the debug build counts. The tests read the names from this file.
#pragma once

namespace dpsort {

enum class Event {
  // Selection by a work-group.
  kGuessMissed,    // A guessed cutoff admitted too few keys, or too many.
  kRadixFallback,  // Radix select over the whole row gave the cutoff.

  // Selection by a team.
  kTeamHeld,         // The row was held in registers.
  kTeamFiltered,     // The winners were found among the keys that a guess admitted.
  kTeamStreamed,     // Each round read the row.
  kTeamGuessMissed,  // A search failed, and was begun again.
  kTeamExtraRound,   // A round after a search's first.

  // Selection by many work-groups.
  kSplitGuessMissed,  // The rounds read the row, and not the buffer.

  // Quantiles and sampling.
  kBandMissed,    // A wanted rank lay outside its band, so the rounds read the row.
  kLogitsReread,  // The kept tokens were not on chip, so writing them took another read of the row.

  // The on-chip sort.
  kRadixSorted,     // Interpolation gave up on a run.
  kTieSwapped,      // Insertion swapped two keys whose words tie.
  kTieSeamsMended,  // A further turn of windows, for ties that were out of order across a seam.

  // Lookback.
  kTileRecounted,  // A thread ran out of patience, and counted an earlier tile's keys itself.

  kCount
};

}  // namespace dpsort
