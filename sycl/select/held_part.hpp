// A member's part of a row that is short enough for its registers. Nothing needs to be filtered, so the keys are loaded
// at once, beside the sample, and the sample only has to suggest a range of ranks for the first round's bins.
#pragma once

#include "core/bit_sets.hpp"
#include "core/debug.hpp"
#include "core/pool.hpp"
#include "core/registers.hpp"
#include "core/sample.hpp"
#include "core/subgroup_sort.hpp"
#include "select/sources.hpp"

namespace dpsort {

template <class Row, class Team, u32 Threads, u32 Items>
class HeldPart {
  static_assert(Items <= kBitsIn<u32>, "one word has a bit for each item");
  static_assert(Threads * Items < 1 << 16, "places in a part, and their number, have 16 bits");
  using RadixKey = typename Row::RadixKey;

 public:
  struct Memory {
    RadixKey samples[Threads];
    u16 winners[Threads * Items];
    u32 counts;  // The finalists in the upper half, and the winners.
  };
  using Ranges = GroupRange<RadixKey, Threads * Team::kMembersInGroup>;

  // Starts the loads.
  DPSORT_INLINE HeldPart(const Row& row, Memory& memory)
      : row_(row), memory_(memory), part_(part_of_row<Team>(row.length)) {
    DPSORT_ASSERT(part_.size <= Threads * Items);
    // A sub-group's samples lie far apart, or in an ordered row a whole set would be of the worst keys.
    using Places = SamplePlaces<u32, Threads>;
    const u32 run = lane_id() / Places::kRun * (Threads / kLanes) + Team::subgroup();
    sampled_ = row.keys[Places{row.length}(run * Places::kRun + lane_id() % Places::kRun)];
    const auto* keys = row.keys + part_.begin + Team::thread();
    for_each_item([&](u32 item) { ranks_[item] = keys[item * Threads]; });
  }

  // Lanes form sets, so small and so many that one is nearly sure to have no winner. The worst of the sets' best is
  // then behind the k-th key, and not by far. Every member finds the same. Holds a barrier, and must come before all
  // below.
  DPSORT_INLINE KeyRange<RadixKey> guess_range(Ranges& ranges) {
    RadixKey best = memory_.samples[Team::thread()] = row_.radix_key(sampled_);
    if (Team::thread() == 0) memory_.counts = 0;
    DPSORT_UNROLL
    for (u32 set = 2; set <= kLanes; set *= 2) {
      const RadixKey other = shuffle_xor(best, kLanes / set);
      if (set * row_.k * greater(2 * set * kLanes / Threads, 1u) <= 2 * row_.length) best = lesser(best, other);
    }
    const KeyRange<RadixKey> range = ranges.join({best, best});
    for_each_item([&](u32 item) { ranks_[item] = row_.radix_key(ranks_[item]); });
    return range;
  }

  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    for_each_item([&](u32 item) { visit(ranks_[item], part_.begin + place_of(item)); });
  }

  static constexpr u32 sample_size() { return Threads; }
  RadixKey sample(u32 number) const { return memory_.samples[number]; }
  static u32 last_index_of(RadixKey) { return ~0u; }

  // Lists the keys ahead of the bracket, and calls take_finalist(number, item) for each inside it.
  template <class Range, class TakeFinalist>
  DPSORT_INLINE void sift(const Range& bracket, TakeFinalist take_finalist) const {
    u32 better = 0, no_worse = 0;
    for_each_item([&](u32 item) {
      set_bits_if(ranks_[item] < bracket.low, better, 1u << item);
      set_bits_if(ranks_[item] <= bracket.high, no_worse, 1u << item);
    });
    const u32 wins = better | (no_worse & items_before(bracket.first));
    const u32 inside = no_worse & items_before(bracket.last + 1) & ~wins;
    if (!(wins | inside)) return;

    const u32 firsts = local_add(&memory_.counts, count_ones(inside) << 16 | count_ones(wins));
    u32 winner = firsts & 0xFFFF, finalist = firsts >> 16;
    DPSORT_ASSERT(winner + count_ones(wins) <= part_.size);
    for_each_set_bit(inside, [&](u32 item) {
      const RadixKey rank = pick_register<Items>(item, [&](u32 each) { return ranks_[each]; });
      take_finalist(finalist++, IndexedKey<RadixKey>{part_.begin + place_of(item), rank});
    });
    for_each_set_bit(wins, [&](u32 item) { memory_.winners[winner++] = place_of(item); });
  }

  // Calls visit(number, index) for each that was listed before the last barrier.
  template <class Visit>
  DPSORT_INLINE void for_each_winner(Visit visit) const {
    const u32 count = memory_.counts & 0xFFFF;
    DPSORT_NO_UNROLL
    for (u32 number = Team::thread(); number < count; number += Threads)
      visit(number, part_.begin + memory_.winners[number]);
  }

 private:
  static u32 place_of(u32 item) { return item * Threads + Team::thread(); }

  // A bit for each of this thread's items whose index is lower.
  u32 items_before(u32 index) const {
    const u32 count = divide_up(index - lesser(index, part_.begin + Team::thread()), Threads);
    return (u64(1) << lesser(count, Items)) - 1;
  }

  template <class Visit>
  DPSORT_INLINE void for_each_item(Visit visit) const {
    const i32 remaining = part_.size - Team::thread();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (i32(item * Threads) >= remaining) break;
      visit(item);
    }
  }

  const Row& row_;
  Memory& memory_;
  RowPart part_;
  RadixKey sampled_;
  RadixKey ranks_[Items];
};

}  // namespace dpsort
