// Keys in clusters within clusters defeat the bucket sort's interpolation at every scale. A sample shows them: among
// keys that are smooth, or that merely repeat, the gaps on a key's two sides differ 64-fold for one key in 32. Common
// keys are left out, since they get buckets of their own.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// What such keys cost the bucket sort, beside even ones.
inline constexpr float kNestedClustersCost = 2.5f;

// `size` is a multiple of 256, and *lopsided is a zero in local memory. Holds a barrier.
template <u32 Threads, class RadixKey>
DPSORT_INLINE bool has_nested_clusters(const RadixKey* radix_keys, u32 size, u32* lopsided) {
  constexpr u32 kProbes = 128, kLaneGroup = Threads / kProbes, kMostCompared = 1024, kLopsidedRatio = 64,
                kCommonShare = 128;
  const u32 stride = max(size / kMostCompared, 1u), compared = size / stride;
  const RadixKey own = radix_keys[thread_id() / kLaneGroup * (compared / kProbes) * stride];
  RadixKey below = ~RadixKey(0), above = ~RadixKey(0);  // The least gaps, less one. Equal keys wrap around.
  u32 copies = 0;
  for (u32 other = thread_id() % kLaneGroup; other < compared; other += kLaneGroup) {
    const RadixKey radix_key = radix_keys[other * stride];
    below = min<RadixKey>(below, own - radix_key - 1), above = min<RadixKey>(above, radix_key - own - 1);
    copies += radix_key == own;
  }
  for (u32 mask = 1; mask < kLaneGroup; mask *= 2) {
    below = min(below, shuffle_xor(below, mask)), above = min(above, shuffle_xor(above, mask));
    copies += shuffle_xor(copies, mask);
  }
  const bool is_between = below < own && above < RadixKey(~own), is_rare = copies <= compared / kCommonShare;
  if (thread_id() % kLaneGroup == 0 && is_between && is_rare && min(below, above) < max(below, above) / kLopsidedRatio)
    local_add(lopsided, 1);
  barrier();
  return *lopsided > kProbes / 8;
}

}  // namespace dpsort
