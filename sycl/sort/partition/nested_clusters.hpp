// Keys in clusters within clusters defeat the finish's interpolation at every scale. A sample shows them: among keys
// that are smooth, or that merely repeat, the gaps on a key's two sides differ 64-fold for one key in 32.
// Common keys are left out, since they get buckets of their own.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// What such keys cost the finish, beside even ones.
inline constexpr float kFinishesForNestedClusters = 2.5f;

// `size` is a multiple of 256, and *lopsided
// is a zero in local memory. Holds a barrier.
template <u32 Threads, class RadixKey>
DPSORT_INLINE bool has_nested_clusters(const RadixKey* ranks, u32 size, u32* lopsided) {
  constexpr u32 kProbes = 128, kSquad = Threads / kProbes, kMostCompared = 1024, kLopsidedRatio = 64,
                kCommonShare = 128;
  const u32 stride = greater(size / kMostCompared, 1u), compared = size / stride;
  const RadixKey own = ranks[thread_id() / kSquad * (compared / kProbes) * stride];
  RadixKey below = ~RadixKey(0), above = ~RadixKey(0);  // The least gaps, less one. Equal ranks wrap around.
  u32 copies = 0;
  for (u32 other = thread_id() % kSquad; other < compared; other += kSquad) {
    const RadixKey rank = ranks[other * stride];
    below = lesser<RadixKey>(below, own - rank - 1), above = lesser<RadixKey>(above, rank - own - 1);
    copies += rank == own;
  }
  for (u32 mask = 1; mask < kSquad; mask *= 2) {
    below = lesser(below, shuffle_xor(below, mask)), above = lesser(above, shuffle_xor(above, mask));
    copies += shuffle_xor(copies, mask);
  }
  const bool is_between = below < own && above < RadixKey(~own), is_rare = copies <= compared / kCommonShare;
  if (thread_id() % kSquad == 0 && is_between && is_rare &&
      lesser(below, above) < greater(below, above) / kLopsidedRatio)
    local_add(lopsided, 1);
  barrier();
  return *lopsided > kProbes / 8;
}

}  // namespace dpsort
