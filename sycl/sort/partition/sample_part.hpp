// Several groups sort one sample with no communication. Each holds all of it, picks the same pivots, and keeps
// only the keys between its own two. Copies of a pivot are merely counted, so a common key overloads no group.
#pragma once

#include "sort/merge_sort.hpp"

namespace dpsort {

template <class RadixKey, u32 Threads, u32 Items>
class SamplePart {
  static constexpr u32 kCandidates = 128;
  static constexpr u32 kFewItems = 3;
  static_assert(Threads >= kCandidates && (Threads & (Threads - 1)) == 0 && Threads * Items < 1 << 16);

 public:
  struct Local {
    RadixKey candidates[kCandidates];
    RadixKey pivots[2];
    u32 passed;  // The keys up to the lower pivot, and in the high half the copies of the higher.
    u32 between;
  };

  // `parts` and `size` are a divisor and a multiple of 128. `own` has each `Threads`th of `radix_keys`, from this
  // thread's on. Barriers come before and after.
  DPSORT_INLINE SamplePart(Local& local, RadixKey* radix_keys, const RadixKey (&own)[Items], u32 size, u32 part,
                           u32 parts)
      : radix_keys_(radix_keys), between_(size) {
    if (parts > 1) {
      pick_pivots(local, size, part * (kCandidates / parts), (part + 1) * (kCandidates / parts));
      keep_own(local, own, size, part == 0);
    }
    if (between_ <= Threads * kFewItems) {
      merge_sort<kFewItems>(radix_keys, between_);
    } else {
      merge_sort<Items>(radix_keys, between_);
    }
  }

  bool holds(u32 slot) const { return slot - below_ < between_ + copies_; }

  // The radix key in a slot of the sorted sample. For another part's slot, just one that is lower or higher than all of
  // ours.
  RadixKey operator[](u32 slot) const {
    if (slot < below_) return low_;
    return slot - below_ < between_ ? radix_keys_[slot - below_] : high_ + !holds(slot);
  }

 private:
  DPSORT_INLINE void pick_pivots(Local& local, u32 size, u32 first, u32 end) {
    constexpr u32 kLaneGroup = Threads / kCandidates;  // Lanes that rank one candidate.
    if (thread_id() < kCandidates) local.candidates[thread_id()] = radix_keys_[thread_id() * (size / kCandidates)];
    if (thread_id() == 0) local.passed = local.between = 0;
    barrier();
    const u32 candidate = thread_id() / kLaneGroup;
    const RadixKey own = local.candidates[candidate];
    u32 through = 0;
    DPSORT_UNROLL
    for (u32 step = 0; step < kCandidates; step += kLaneGroup) {
      const u32 other = step + thread_id() % kLaneGroup;
      through += (local.candidates[other] < own) | ((local.candidates[other] == own) & (other <= candidate));
    }
    for (u32 mask = 1; mask < kLaneGroup; mask *= 2) through += shuffle_xor(through, mask);
    if (thread_id() % kLaneGroup == 0 && through == max(first, 1u)) local.pivots[0] = own;
    if (thread_id() % kLaneGroup == 0 && through == end) local.pivots[1] = end == kCandidates ? ~RadixKey(0) : own;
    barrier();
    low_ = local.pivots[0];
    high_ = local.pivots[1];
  }

  DPSORT_INLINE void keep_own(Local& local, const RadixKey (&own)[Items], u32 size, bool is_first) {
    u32 below = 0, under_high = 0, copies = 0;  // A bit for each item.
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      set_bits_if(own[item] <= low_, below, 1u << item);
      set_bits_if(own[item] < high_, under_high, 1u << item);
      set_bits_if(own[item] == high_, copies, 1u << item);
    }
    const u32 held = (1u << (size + (Threads - 1 - thread_id())) / Threads) - 1;
    below &= is_first ? 0 : held;
    const u32 passed = subgroup_sum(popcount(below) + (popcount(copies & held & ~below) << 16));
    if (lane_id() == 0) local_add(&local.passed, passed);
    if (const u32 kept = under_high & held & ~below) {
      u32 slot = local_add(&local.between, popcount(kept));
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (kept >> item & 1) radix_keys_[slot++] = own[item];
      }
    }
    barrier();
    between_ = local.between, below_ = local.passed & 0xFFFF, copies_ = local.passed >> 16;
  }

  RadixKey* radix_keys_;
  RadixKey low_ = 0;
  RadixKey high_ = 0;
  u32 below_ = 0;  // How many keys lie up to `low_`, between the pivots, and at `high_`.
  u32 between_;
  u32 copies_ = 0;
};

}  // namespace dpsort
