// The end of a row whose top_k is small: its tokens are put in order, and one sub-group sums their masses.
#pragma once

#include "core/few_ranked.hpp"
#include "core/registers.hpp"
#include "core/scan.hpp"
#include "sampling/tokens.hpp"

namespace dpsort {

// Lives in local memory. The whole group calls each function.
template <class Source, u32 Threads>
class FewTokens {
 public:
  static constexpr u32 kMost = 4 * kLanes;

  // With a barrier to follow.
  void clear() {
    if (thread_id() == 0) count_ = 0;
  }

  // For up to `kMost` tokens, which may be more than top_k. Returns how many they are.
  DPSORT_INLINE u32 put_in_order(const Source& tokens) {
    tokens.for_each([&](const Logit& logit) {
      listed_[local_add(&count_, 1)] = {logit.index, tokens.logits.row.radix_key(logit.key)};
    });
    barrier();
    place_each<Threads, kMost>(
        thread_id(), count_, [&](u32 number) { return listed_[number]; },
        [&](u32 number, u32 place) { ordered_[place] = token_of(listed_[number].key, listed_[number].index); });
    barrier();
    return count_;
  }

  Token best() const { return ordered_[0]; }

  // Among the first `count`, at least one. Returns the token drawn with `random_word()`. With no draw, it is the last
  // that top_k and top_p keep, with the mass that all filters keep.
  template <class RandomWord>
  DPSORT_INLINE FoundToken cut_or_draw(const Source& tokens, u32 count, const Weights& weights,
                                       const RowSettings& settings, bool draws, RandomWord random_word) {
    if (subgroup_id() == 0) {
      u64 sums[kPerLane], own = 0, likely = 0;
      DPSORT_ALWAYS_UNROLL
      for (u32 each = 0; each < kPerLane; ++each) {
        const u32 place = lane_id() * kPerLane + each;
        const float gap = weights.gap(tokens.logits.of(ordered_[lesser(place, count - 1)]).value);
        sums[each] = own += place < count ? weights.mass(gap) : 0;
        if (gap <= settings.widest_gap) likely = own;
      }
      const u64 through = subgroup_inclusive_sum(own);
      DPSORT_ALWAYS_UNROLL
      for (u64& sum : sums) sum += through - own;

      u32 place = settings.has_top_p() ? reaching(sums, settings.nucleus_of(shuffle(through, kLanes - 1))) : count - 1;
      const u64 in_lane = pick_register<kPerLane>(place % kPerLane, [&](u32 each) { return sums[each]; });
      u64 kept = shuffle(in_lane, place / kPerLane);
      if (settings.has_min_p()) kept = lesser(kept, sum_of_lanes(likely));
      if (draws) place = reaching(sums, drawn_mass(random_word(), kept));
      if (lane_id() == 0) found_ = {ordered_[place], 0, kept};
    }
    barrier();
    return found_;
  }

 private:
  static constexpr u32 kPerLane = kMost / kLanes;

  // The first place whose running sum is at least `wanted`.
  static DPSORT_INLINE u32 reaching(const u64 (&sums)[kPerLane], u64 wanted) {
    u32 short_of = 0;
    DPSORT_ALWAYS_UNROLL
    for (const u64 sum : sums) short_of += sum < wanted;
    return subgroup_sum(short_of);
  }

  IndexedKey<u32> listed_[kMost];
  Token ordered_[kMost];
  FoundToken found_;
  u32 count_;
};

}  // namespace dpsort
