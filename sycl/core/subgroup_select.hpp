// One sub-group selects the k lowest radix keys of a row, exactly, with ties going to the lower index.
//
// Places past the row's end hold kWorstKey. They have the highest indices, so they lose even to a real key of that
// radix key, as long as 1 <= k <= the row's length.
#pragma once

#include "core/key_range.hpp"
#include "core/subgroup_sort.hpp"

namespace dpsort {

// A row in registers. Lanes take turns holding `Run` adjacent items, which is what a vector load gives them.
// find_cut and gather accept any other row that has RadixKey, places and for_each.
template <class Word, u32 Items, u32 Run = 1>
struct RegisterRow {
  using RadixKey = Word;
  static constexpr u32 kMostInLane = Items;

  RadixKey keys[Items];

  static constexpr u32 places() { return Items * kLanes; }
  static u32 index_of(u32 item) { return item / Run * (Run * kLanes) + item % Run + lane_id() * Run; }

  // Calls visit(radix key, index) for each of this lane's items.
  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) visit(keys[item], index_of(item));
  }
};

template <class Row>
DPSORT_INLINE typename Row::RadixKey best_in_lane(const Row& row) {
  using RadixKey = typename Row::RadixKey;
  RadixKey best = kWorstKey<RadixKey>;
  row.for_each([&](RadixKey key, u32) { best = min(best, key); });
  return best;
}

// For small k. All lanes call emit(place, winner) for each winner, best first. The row is used up.
template <class RadixKey, u32 Items, u32 Run, class Emit>
DPSORT_INLINE void select_by_rounds(RegisterRow<RadixKey, Items, Run>& row, u32 k, Emit emit) {
  static_assert(Items <= 32, "one word has a bit for each item");
  u32 untaken = ~0u;  // Tells a real key of the worst radix key from one that has won already.
  DPSORT_NO_UNROLL
  for (u32 place = 0; place < k; ++place) {
    const RadixKey best = subgroup_min(best_in_lane(row));
    u32 matches = 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (row.keys[item] == best) matches |= 1u << item;
    }
    matches &= untaken;
    const u32 first_match = matches & (0 - matches);
    const u32 offered = matches ? row.index_of(31 - leading_zeros(first_match)) : kLastIndex;
    const u32 winner = subgroup_min(offered);
    emit(place, IndexedKey<RadixKey>{winner, best});

    const u32 taken = offered == winner ? first_match : 0;
    untaken &= ~taken;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (taken & 1u << item) row.keys[item] = kWorstKey<RadixKey>;
    }
  }
}

// Divides a row into its best items and the others.
template <class RadixKey>
struct Cut {
  IndexedKey<RadixKey> last;  // The last that would be admitted. The row need not hold it.
  u32 in_lane;
  u32 total;

  bool splits_ties() const { return last.index != kLastIndex; }
  u32 admitted_in_lower_lanes() const { return subgroup_inclusive_sum(in_lane) - in_lane; }
  bool admits(RadixKey key, u32 index) const { return !last.precedes({index, key}); }
};

namespace select_detail {

template <class Row, class RadixKey>
DPSORT_INLINE Cut<RadixKey> cut_after_key(const Row& row, RadixKey last) {
  u32 in_lane = 0;
  row.for_each([&](RadixKey key, u32) { count_if_at_most(in_lane, key, last); });
  return {{kLastIndex, last}, in_lane, subgroup_sum(in_lane)};
}

// Bisects the indices of the items that tie at radix key `tied`.
template <class Row, class RadixKey>
DPSORT_INLINE Cut<RadixKey> cut_among_ties(const Row& row, RadixKey tied, u32 fewest, u32 most) {
  for (u32 low = 0, high = row.places() - 1;;) {
    Cut<RadixKey> cut{{(low + high) / 2, tied}, 0, 0};
    row.for_each([&](RadixKey key, u32 index) { cut.in_lane += cut.admits(key, index); });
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

// If the lanes form k lane groups, the worst of the lane groups' best items has at least k at or before it, and seldom
// many more.
template <class RadixKey>
DPSORT_INLINE RadixKey first_probe(RadixKey lane_best, u32 k) {
  DPSORT_UNROLL
  for (u32 groups = kLanes / 2; groups >= 4; groups /= 2) {
    if (k <= groups) lane_best = min(lane_best, shuffle_xor(lane_best, groups));
  }
  return subgroup_max(lane_best == kWorstKey<RadixKey> ? RadixKey(0) : lane_best);
}

// Moves both ends inwards to radix keys that the row holds. Keys outside wrap around to large distances.
template <class Row, class RadixKey>
DPSORT_INLINE void shrink_to_keys(const Row& row, RadixKey& low, RadixKey& high) {
  RadixKey above_low = kWorstKey<RadixKey>, below_high = kWorstKey<RadixKey>;
  row.for_each([&](RadixKey key, u32) {
    above_low = min<RadixKey>(above_low, key - low);
    below_high = min<RadixKey>(below_high, high - key);
  });
  low += subgroup_min(above_low);
  high -= subgroup_min(below_high);
}

// About range * part / whole, but away from both ends, so that the range shrinks by a share whatever the keys are.
template <class RadixKey>
DPSORT_INLINE RadixKey interpolate(RadixKey range, u32 part, u32 whole) {
  if (range < 2 * kLanes) return range / 2;
  const u32 shares = popcount(ballot((2 * lane_id() + 1) * whole <= 2 * kLanes * part));  // Spares a division.
  return range / kLanes * clamped(shares, 2u, kLanes - 2);
}

}  // namespace select_detail

// For any k: a radix select with two bins a pass. It splits the range of radix keys that still holds the k-th where the
// counts so far expect it, and stops at the first cut that admits from k to `most` items. So room to spare saves
// passes, and with most = k the cut is exact.
template <class Row>
DPSORT_INLINE Cut<typename Row::RadixKey> find_cut(const Row& row, u32 k, u32 most) {
  using RadixKey = typename Row::RadixKey;
  const RadixKey lane_best = best_in_lane(row);
  RadixKey low = subgroup_min(lane_best), high = kWorstKey<RadixKey>;
  constexpr u32 kUncounted = ~0u;
  const u32 aim = (k + most) / 2;
  u32 before_low = 0, through_high = kUncounted;
  RadixKey probe = max(low, select_detail::first_probe(lane_best, k));
  // Should that probe fall short, steps double from the scale of the best keys: half of all radix keys is much too far.
  RadixKey reach = (probe - low) / 2;
  while (true) {
    const Cut<RadixKey> cut = select_detail::cut_after_key(row, probe);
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
    const RadixKey step = through_high == kUncounted ? min<RadixKey>((high - low) / 2, reach)
                                                     : select_detail::interpolate<RadixKey>(
                                                           high - low, aim - before_low, through_high - before_low);
    probe = low + step;
    reach = 2 * step + 1;
  }
}

// Calls visit(item) for each of this lane's items that `cut` admits.
template <class Row, class RadixKey, class Visit>
DPSORT_INLINE void for_each_admitted(const Row& row, const Cut<RadixKey>& cut, Visit visit) {
  if (cut.splits_ties()) {
    row.for_each([&](RadixKey key, u32 index) {
      if (cut.admits(key, index)) visit(IndexedKey<RadixKey>{index, key});
    });
  } else {
    row.for_each([&](RadixKey key, u32 index) {
      if (key <= cut.last.key) visit(IndexedKey<RadixKey>{index, key});
    });
  }
}

// The lane that holds an admitted item calls store(slot, item). The slots are 0 to cut.total - 1, in no useful order.
template <class Row, class RadixKey, class Store>
DPSORT_INLINE void gather(const Row& row, const Cut<RadixKey>& cut, Store store) {
  u32 slot = cut.admitted_in_lower_lanes();
  for_each_admitted(row, cut, [&](IndexedKey<RadixKey> item) { store(slot++, item); });
}

// Of numbers up to `Most`. A ballot for each bit takes a few more steps than a scan, but they don't wait for each
// other.
template <u32 Most>
DPSORT_INLINE u32 sum_of_lower_lanes(u32 own) {
  u32 sum = 0;
  DPSORT_UNROLL
  for (u32 bit = 0; bit <= log2_of(Most); ++bit) sum += popcount(ballot(own >> bit & 1) & lanes_below()) << bit;
  return sum;
}

// For at most 32 items that `cut` admits: each lane takes one, and counts those ahead of it, which is quicker than a
// network. It then calls emit(place, item).
template <class Row, class Emit>
DPSORT_INLINE void place_admitted(const Row& row, const Cut<u32>& cut, IndexedKey<u32>* staging, Emit emit) {
  struct alignas(16) Four {
    IndexedKey<u32> items[4];
  };
  if (lane_id() >= cut.total) staging[lane_id()] = IndexedKey<u32>::last();
  IndexedKey<u32>* next = staging + sum_of_lower_lanes<min(Row::kMostInLane, kLanes)>(cut.in_lane);
  for_each_admitted(row, cut, [&](IndexedKey<u32> item) { *next++ = item; });
  subgroup_barrier();
  const IndexedKey<u32> own = staging[lane_id()];
  u32 place = 0;
  DPSORT_UNROLL
  for (u32 first = 0; first < kLanes; first += 4) {
    if (first % 8 == 0 && first >= max(cut.total, 16u)) break;
    const Four others = *reinterpret_cast<const Four*>(staging + first);
    DPSORT_ALWAYS_UNROLL
    for (const IndexedKey<u32>& other : others.items) place += other.precedes(own);
  }
  subgroup_barrier();
  if (lane_id() < cut.total) emit(place, own);
}

// Sorts the items that `cut` admits, at most Slots * 32, through as many in local memory that are this sub-group's own.
template <u32 Slots, class Row, class RadixKey>
DPSORT_INLINE SubgroupSort<RadixKey, Slots> sort_admitted(const Row& row, const Cut<RadixKey>& cut,
                                                          IndexedKey<RadixKey>* staging) {
  IndexedKey<RadixKey>* next = staging + cut.admitted_in_lower_lanes();
  for_each_admitted(row, cut, [&](IndexedKey<RadixKey> item) { *next++ = item; });
  subgroup_barrier();
  SubgroupSort<RadixKey, Slots> best;
  best.load(staging, cut.total);
  subgroup_barrier();
  best.sort();
  return best;
}

}  // namespace dpsort
