// Group-limited routing, as in DeepSeek-V3. The experts form equal groups, each scored by the sum of its best few, and
// only the experts of a token's best groups compete. In this file a group is one of experts, not a work-group.
#pragma once

#include "router/ranks.hpp"

namespace dpsort {

struct GroupLimit {
  u32 count;  // 0 for no limit.
  u32 kept;
  u32 size;
  u32 size_reciprocal;  // 2^31 / size, rounded up.
  u32 summed;           // How many of its best experts make a group's score.
  u32 squad_bits;       // 2^squad_bits lanes score each group.
  bool sums_logits;     // A group sums its best logits, not scores. There is no bias then.

  u32 group_of(u32 expert) const { return min<u32>(u64(2 * expert) * size_reciprocal >> 32, count - 1); }
};

// The few lanes that score one group together.
struct GroupSquad {
  const u32* ranks;
  u32 size;
  u32 lanes;

  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    const u32 member = lane_id() & (lanes - 1);
    if (size % kQuad == 0) {
      for (u32 first = 0; first < size; first += lanes * kQuad) {
        if (first + member * kQuad >= size) continue;
        const Quad<u32> quad = reinterpret_cast<const Quad<u32>*>(ranks + first)[member];
        DPSORT_ALWAYS_UNROLL
        for (u32 item = 0; item < kQuad; ++item) visit(quad.items[item]);
      }
    } else {
      for (u32 first = 0; first < size; first += lanes) {
        if (first + member < size) visit(ranks[first + member]);
      }
    }
  }

  template <class T>
  DPSORT_INLINE T sum(T value) const {
    for (u32 distance = 1; distance < lanes; distance *= 2) value += shuffle_xor(value, distance);
    return value;
  }

  // One pass, for count <= Depth: each lane keeps its best few in order. to_scores turns keys into what is summed.
  template <u32 Depth, class ToScores>
  DPSORT_INLINE float sum_of_few_best(u32 count, ToScores to_scores) const {
    u32 best[Depth], others[Depth];
    const auto insert = [&](u32 rank) {
      DPSORT_ALWAYS_UNROLL
      for (u32 place = Depth - 1; place > 0; --place) best[place] = min(best[place], max(best[place - 1], rank));
      best[0] = min(best[0], rank);
    };
    DPSORT_ALWAYS_UNROLL
    for (u32 place = 0; place < Depth; ++place) best[place] = kWorstKey<u32>;
    for_each(insert);
    for (u32 distance = 1; distance < lanes; distance *= 2) {
      DPSORT_ALWAYS_UNROLL
      for (u32 place = 0; place < Depth; ++place) others[place] = shuffle_xor(best[place], distance);
      DPSORT_ALWAYS_UNROLL
      for (u32 place = 0; place < Depth; ++place) insert(others[place]);
    }

    float scores[Depth], total = 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 place = 0; place < Depth; ++place) scores[place] = key_of(best[place]);
    to_scores(scores);
    DPSORT_ALWAYS_UNROLL
    for (u32 place = 0; place < Depth; ++place) total += place < count ? scores[place] : 0.0f;
    return total;
  }

  // Finds, bit by bit, the highest bound with at most `count` ranks below it. Ranks at the bound make up the rest.
  template <class ToScores>
  DPSORT_INLINE float sum_of_many_best(u32 count, ToScores to_scores) const {
    u32 bound = 0, below_bound = 0;
    for (u32 bit = 1u << 31; bit != 0 && any_lane(below_bound != count); bit /= 2) {
      u32 below = 0;
      for_each([&](u32 rank) { count_if_at_most(below, rank, bound + bit - 1); });
      below = sum(below);
      if (below <= count) {
        bound += bit;
        below_bound = below;
      }
    }

    const auto score_of = [&](u32 rank) {
      float score[] = {key_of(rank)};
      to_scores(score);
      return score[0];
    };
    float total = 0;
    for_each([&](u32 rank) { total += rank < bound ? score_of(rank) : 0.0f; });
    total = sum(total);
    return below_bound < count ? total + float(count - below_bound) * score_of(bound) : total;
  }
};

namespace groups_detail {

// The radix key of the score of the group that this lane helps with. Lanes past the last group repeat that one.
template <class ToScores>
DPSORT_INLINE u32 rank_group(const GroupLimit& limit, const u32* ranks, u32 group, ToScores to_scores) {
  const GroupSquad squad{ranks + min(group, limit.count - 1) * limit.size, limit.size, 1u << limit.squad_bits};
  const u32 summed = limit.summed;
  return rank_of(summed <= 2   ? squad.sum_of_few_best<2>(summed, to_scores)
                 : summed <= 4 ? squad.sum_of_few_best<4>(summed, to_scores)
                               : squad.sum_of_many_best(summed, to_scores));
}

// For up to 32 groups. Each lane counts the groups that beat its own, which is kept if those are few enough.
DPSORT_INLINE void judge_few(const GroupLimit& limit, u32* verdicts) {
  const IndexedKey<u32> mine{lane_id(), verdicts[lane_id()]};
  u32 ahead = 0;
  for (u32 first = 0; first < limit.count; first += kQuad) {
    const Quad<u32> others = *reinterpret_cast<const Quad<u32>*>(verdicts + first);
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < kQuad; ++item) ahead += IndexedKey<u32>{first + item, others.items[item]}.precedes(mine);
  }
  subgroup_barrier();
  verdicts[lane_id()] = ahead < limit.kept ? 0 : kWorstKey<u32>;
}

DPSORT_INLINE void judge_many(const GroupLimit& limit, LocalRanks groups) {
  const Cut<u32> cut = find_cut(groups, limit.kept, limit.kept);
  groups.change_quads([&](u32* ranks, u32 first) {
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < kQuad; ++item) ranks[item] = cut.admits(ranks[item], first + item) ? 0 : kWorstKey<u32>;
  });
}

}  // namespace groups_detail

// Gives kWorstKey to the experts of dropped groups. `ranks` is the row in local memory. `groups` is room for the
// groups' ranks, which then turn into masks: 0 to keep, kWorstKey to drop.
template <class Row, class ToScores>
DPSORT_INLINE void apply_group_limit(const GroupLimit& limit, Row& row, const u32* ranks, LocalRanks groups,
                                     ToScores to_scores) {
  u32* verdicts = groups.items();
  groups.quads[groups.places() / kQuad - kLanes + lane_id()] = {~0u, ~0u, ~0u, ~0u};
  subgroup_barrier();
  DPSORT_NO_UNROLL
  for (u32 first = 0; first < limit.count; first += kLanes) {
    const u32 group = first + (lane_id() >> limit.squad_bits);
    const u32 rank = groups_detail::rank_group(limit, ranks, group, to_scores);
    if (group < limit.count && (lane_id() & ((1u << limit.squad_bits) - 1)) == 0) verdicts[group] = rank;
  }
  subgroup_barrier();
  if (limit.count <= kLanes) {
    groups_detail::judge_few(limit, verdicts);
  } else {
    groups_detail::judge_many(limit, groups);
  }
  subgroup_barrier();

  if (limit.size % kQuad == 0) {
    row.change_quads([&](u32* quad, u32 first) {
      const u32 verdict = verdicts[limit.group_of(first)];
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < kQuad; ++item) quad[item] |= verdict;
    });
  } else {
    row.change_quads([&](u32* quad, u32 first) {
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < kQuad; ++item) quad[item] |= verdicts[limit.group_of(first + item)];
    });
  }
}

}  // namespace dpsort
