// One sub-group selects the k lowest ranks of a row, exactly, with ties going to the lower index.
//
// Places past the row's end hold kWorstRank. They have the highest indices, so they lose even to a real key of that
// rank, as long as 1 <= k <= the row's length.
#pragma once

#include "core/rank_range.hpp"
#include "core/subgroup_sort.hpp"

namespace dpsort {

// A row in registers. Lanes take turns holding `Run` adjacent items, which is what a vector load gives them.
// find_cut and gather accept any other row that has Rank, places and for_each.
template <class RankType, u32 Items, u32 Run = 1>
struct RegisterRow {
  using Rank = RankType;
  static constexpr u32 kMostInLane = Items;

  Rank ranks[Items];

  static constexpr u32 places() { return Items * kLanes; }
  static u32 index_of(u32 item) { return item / Run * (Run * kLanes) + item % Run + lane_id() * Run; }

  // Calls visit(rank, index) for each of this lane's items.
  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) visit(ranks[item], index_of(item));
  }
};

template <class Row>
DPSORT_INLINE typename Row::Rank best_in_lane(const Row& row) {
  using Rank = typename Row::Rank;
  Rank best = kWorstRank<Rank>;
  row.for_each([&](Rank rank, u32) { best = lesser(best, rank); });
  return best;
}

// For small k. All lanes call emit(place, winner) for each winner, best first. The row is used up.
template <class Rank, u32 Items, u32 Run, class Emit>
DPSORT_INLINE void select_by_rounds(RegisterRow<Rank, Items, Run>& row, u32 k, Emit emit) {
  static_assert(Items <= 32, "one word has a bit for each item");
  u32 untaken = ~0u;  // Tells a real key of the worst rank from one that has won already.
  DPSORT_NO_UNROLL
  for (u32 place = 0; place < k; ++place) {
    const Rank best = subgroup_min(best_in_lane(row));
    u32 matches = 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (row.ranks[item] == best) matches |= 1u << item;
    }
    matches &= untaken;
    const u32 first_match = matches & (0 - matches);
    const u32 offered = matches ? row.index_of(31 - leading_zeros(first_match)) : kLastIndex;
    const u32 winner = subgroup_min(offered);
    emit(place, Ranked<Rank>{winner, best});

    const u32 taken = offered == winner ? first_match : 0;
    untaken &= ~taken;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (taken & 1u << item) row.ranks[item] = kWorstRank<Rank>;
    }
  }
}

// Divides a row into its best items and the others.
template <class Rank>
struct Cut {
  Ranked<Rank> last;  // The last that would be admitted. The row need not hold it.
  u32 in_lane;
  u32 total;

  bool splits_ties() const { return last.index != kLastIndex; }
  u32 admitted_in_lower_lanes() const { return subgroup_inclusive_sum(in_lane) - in_lane; }
  bool admits(Rank rank, u32 index) const { return !last.precedes({index, rank}); }
};

namespace select_detail {

template <class Row, class Rank>
DPSORT_INLINE Cut<Rank> cut_after_rank(const Row& row, Rank last) {
  u32 in_lane = 0;
  row.for_each([&](Rank rank, u32) { count_if_at_most(in_lane, rank, last); });
  return {{kLastIndex, last}, in_lane, subgroup_sum(in_lane)};
}

// Bisects the indices of the items that tie at rank `tied`.
template <class Row, class Rank>
DPSORT_INLINE Cut<Rank> cut_among_ties(const Row& row, Rank tied, u32 fewest, u32 most) {
  for (u32 low = 0, high = row.places() - 1;;) {
    Cut<Rank> cut{{(low + high) / 2, tied}, 0, 0};
    row.for_each([&](Rank rank, u32 index) { cut.in_lane += cut.admits(rank, index); });
    cut.total = subgroup_sum(cut.in_lane);
    if (cut.total < fewest) {
      low = cut.last.index + 1;
    } else if (cut.total > most) {
      high = cut.last.index - 1;
    } else {
      return cut;
    }
  }
}

// If the lanes form k squads, the worst of the squads' best items has at least k at or before it, and seldom many more.
template <class Rank>
DPSORT_INLINE Rank first_probe(Rank lane_best, u32 k) {
  DPSORT_UNROLL
  for (u32 squads = kLanes / 2; squads >= 4; squads /= 2) {
    if (k <= squads) lane_best = lesser(lane_best, shuffle_xor(lane_best, squads));
  }
  return subgroup_max(lane_best == kWorstRank<Rank> ? Rank(0) : lane_best);
}

// Moves both ends inwards to ranks that the row holds. Ranks outside wrap around to large distances.
template <class Row, class Rank>
DPSORT_INLINE void shrink_to_keys(const Row& row, Rank& low, Rank& high) {
  Rank above_low = kWorstRank<Rank>, below_high = kWorstRank<Rank>;
  row.for_each([&](Rank rank, u32) {
    above_low = lesser<Rank>(above_low, rank - low);
    below_high = lesser<Rank>(below_high, high - rank);
  });
  low += subgroup_min(above_low);
  high -= subgroup_min(below_high);
}

// About range * part / whole, but away from both ends, so that the range shrinks by a share whatever the keys are.
template <class Rank>
DPSORT_INLINE Rank interpolate(Rank range, u32 part, u32 whole) {
  if (range < 2 * kLanes) return range / 2;
  const u32 shares = count_ones(ballot((2 * lane_id() + 1) * whole <= 2 * kLanes * part));  // Spares a division.
  return range / kLanes * clamped(shares, 2u, kLanes - 2);
}

}  // namespace select_detail

// For any k: a radix select with two bins a pass. It splits the range of ranks that still holds the k-th where the
// counts so far expect it, and stops at the first cut that admits from k to `most` items. So room to spare saves
// passes, and with most = k the cut is exact.
template <class Row>
DPSORT_INLINE Cut<typename Row::Rank> find_cut(const Row& row, u32 k, u32 most) {
  using Rank = typename Row::Rank;
  const Rank lane_best = best_in_lane(row);
  Rank low = subgroup_min(lane_best), high = kWorstRank<Rank>;
  constexpr u32 kUncounted = ~0u;
  const u32 aim = (k + most) / 2;
  u32 before_low = 0, through_high = kUncounted;
  Rank probe = greater(low, select_detail::first_probe(lane_best, k));
  // Should that probe fall short, steps double from the scale of the best keys: half of all ranks is much too far.
  Rank reach = (probe - low) / 2;
  while (true) {
    const Cut<Rank> cut = select_detail::cut_after_rank(row, probe);
    if (cut.total >= k && cut.total <= most) return cut;
    const bool split_nothing = cut.total == before_low || cut.total == through_high;
    if (cut.total < k) {
      low = probe + 1;
      before_low = cut.total;
    } else {
      high = probe;
      through_high = cut.total;
    }
    if (split_nothing) select_detail::shrink_to_keys(row, low, high);
    if (low == high) return select_detail::cut_among_ties(row, low, k, most);
    const Rank step = through_high == kUncounted
                          ? lesser<Rank>((high - low) / 2, reach)
                          : select_detail::interpolate<Rank>(high - low, aim - before_low, through_high - before_low);
    probe = low + step;
    reach = 2 * step + 1;
  }
}

// Calls visit(item) for each of this lane's items that `cut` admits.
template <class Row, class Rank, class Visit>
DPSORT_INLINE void for_each_admitted(const Row& row, const Cut<Rank>& cut, Visit visit) {
  if (cut.splits_ties()) {
    row.for_each([&](Rank rank, u32 index) {
      if (cut.admits(rank, index)) visit(Ranked<Rank>{index, rank});
    });
  } else {
    row.for_each([&](Rank rank, u32 index) {
      if (rank <= cut.last.rank) visit(Ranked<Rank>{index, rank});
    });
  }
}

// The lane that holds an admitted item calls store(slot, item). The slots are 0 to cut.total - 1, in no useful order.
template <class Row, class Rank, class Store>
DPSORT_INLINE void gather(const Row& row, const Cut<Rank>& cut, Store store) {
  u32 slot = cut.admitted_in_lower_lanes();
  for_each_admitted(row, cut, [&](Ranked<Rank> item) { store(slot++, item); });
}

// Of numbers up to `Most`. A ballot for each bit takes a few more steps than a scan, but they don't wait for each
// other.
template <u32 Most>
DPSORT_INLINE u32 sum_of_lower_lanes(u32 own) {
  u32 sum = 0;
  DPSORT_UNROLL
  for (u32 bit = 0; bit <= log2_of(Most); ++bit) sum += count_ones(ballot(own >> bit & 1) & lanes_below()) << bit;
  return sum;
}

// For at most 32 items that `cut` admits: each lane takes one, and counts those ahead of it, which is quicker than a
// network. It then calls emit(place, item).
template <class Row, class Emit>
DPSORT_INLINE void place_admitted(const Row& row, const Cut<u32>& cut, Ranked<u32>* staging, Emit emit) {
  struct alignas(16) Four {
    Ranked<u32> items[4];
  };
  if (lane_id() >= cut.total) staging[lane_id()] = Ranked<u32>::last();
  Ranked<u32>* next = staging + sum_of_lower_lanes<lesser(Row::kMostInLane, kLanes)>(cut.in_lane);
  for_each_admitted(row, cut, [&](Ranked<u32> item) { *next++ = item; });
  subgroup_barrier();
  const Ranked<u32> own = staging[lane_id()];
  u32 place = 0;
  DPSORT_UNROLL
  for (u32 first = 0; first < kLanes; first += 4) {
    if (first % 8 == 0 && first >= greater(cut.total, 16u)) break;
    const Four others = *reinterpret_cast<const Four*>(staging + first);
    DPSORT_ALWAYS_UNROLL
    for (const Ranked<u32>& other : others.items) place += other.precedes(own);
  }
  subgroup_barrier();
  if (lane_id() < cut.total) emit(place, own);
}

// Sorts the items that `cut` admits, at most Slots * 32, through as many in local memory that are this sub-group's own.
template <u32 Slots, class Row, class Rank>
DPSORT_INLINE SubgroupSort<Rank, Slots> sort_admitted(const Row& row, const Cut<Rank>& cut, Ranked<Rank>* staging) {
  Ranked<Rank>* next = staging + cut.admitted_in_lower_lanes();
  for_each_admitted(row, cut, [&](Ranked<Rank> item) { *next++ = item; });
  subgroup_barrier();
  SubgroupSort<Rank, Slots> best;
  best.load(staging, cut.total);
  subgroup_barrier();
  best.sort();
  return best;
}

}  // namespace dpsort
