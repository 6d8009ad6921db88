// Finishes an on-chip sort whose words (words.hpp) hold only the keys' leading bits.
//
// Sorted words that tie lie in the order of their places, so only unequal keys among them are still out of order.
// Most such ties are short, and each thread mends those of its block by insertion. It gives up on long ones, which
// would hold up the group. Sub-groups sort what is left in windows of 32 words, and then in windows across the seams,
// by turns, until no seam is out of order.
#pragma once

#include "core/bit_sets.hpp"
#include "core/debug.hpp"
#include "core/key_range.hpp"
#include "sort/runs/words.hpp"

namespace dpsort {

// radix_key_at(place) gives the radix key at a place of the run.
template <u32 Threads, u32 Items, class RadixKeyAt>
class Ties {
 public:
  Ties(OrderWords<Threads, Items>& words, WordFormat format, u32 size, RadixKeyAt radix_key_at)
      : words_(words), format_(format), size_(size), radix_key_at_(radix_key_at) {}

  // Barriers come before and after.
  DPSORT_INLINE void mend() const {
    const u32 begin = thread_id() * Items;
    const bool gave_up = begin < size_ && !insert_in_block(begin);
    subgroup_barrier();
    const bool needs_windows = gave_up || (lane_id() > 0 && is_descent(begin));
    const u32 first = lane_id() * Items, last = first + min(size_ - begin, Items) - 1;  // In the sub-group's words.
    u32 windows = subgroup_or(needs_windows ? (1u << first / kLanes) | (1u << last / kLanes) : 0);
    u32 turn = 0;
    do {
      DPSORT_COUNT_IF(turn > 0, kTieSeamsMended);
      for_each_set_bit(windows, [&](u32 window) { sort_window(begin_of(window, turn)); });
      barrier();
      ++turn;
      windows = ballot(lane_id() < Items && is_descent(begin_of(lane_id(), turn) + kLanes / 2));
    } while (barrier_and_any(windows != 0));
  }

 private:
  static constexpr u32 kMostComparisons = 8;

  // A sub-group has `Items` windows. In even turns they cover just its own blocks.
  static u32 begin_of(u32 window, u32 turn) {
    return (subgroup_id() * Items + window) * kLanes + turn % 2 * kLanes / 2;
  }

  auto radix_key_of(u32 word) const { return radix_key_at_(word & format_.place_mask); }

  DPSORT_INLINE bool is_descent(u32 slot) const {
    if (slot >= size_ || !format_.ties(words_[slot - 1], words_[slot])) return false;
    return radix_key_of(words_[slot - 1]) > radix_key_of(words_[slot]);
  }

  // One comparison a step, so that lanes don't wait for each other's inner loops. Returns whether it came to an end.
  DPSORT_INLINE bool insert_in_block(u32 begin) const {
    u32 block[Items], ties = 0;  // Bit i stands for words i and i + 1.
    load_words(block, &words_[begin]);
    DPSORT_UNROLL
    for (u32 item = 0; item < Items - 1; ++item)
      set_bits_if(format_.ties(block[item], block[item + 1]), ties, 1u << item);
    ties &= (1u << (min(size_ - begin, Items) - 1)) - 1;
    if (popcount(ties) > kMostComparisons) return false;

    u32 suspects = ties;
    DPSORT_NO_UNROLL
    for (u32 step = 0; step < kMostComparisons && suspects != 0; ++step) {
      const u32 pair = suspects & (0 - suspects), slot = begin + bit_width(pair);
      const u32 first = words_[slot - 1], second = words_[slot];
      suspects ^= pair;
      if (radix_key_of(first) <= radix_key_of(second)) continue;
      DPSORT_COUNT_THREADS(kTieSwapped);
      words_[slot - 1] = second, words_[slot] = first;
      suspects |= pair >> 1 & ties;
    }
    return suspects == 0;
  }

  // Each key counts those that it passes, as far around it as any words tie.
  DPSORT_INLINE void sort_window(u32 begin) const {
    constexpr u32 kAtOnce = 4;
    const u32 count = min(size_ - begin, kLanes), word = words_[begin + min(lane_id(), count - 1)];
    const auto radix_key = radix_key_of(word);
    const auto passes = [&](u32 distance) {
      return (radix_key > shuffle(radix_key, (lane_id() + distance) % kLanes)) & (lane_id() + distance < count);
    };
    if (!any_lane(passes(1))) return;

    u32 slot = begin + lane_id();
    u32 chains = ballot(format_.ties(word, shuffle(word, (lane_id() + 1) % kLanes)) & (lane_id() + 1 < count));
    DPSORT_NO_UNROLL
    for (u32 reached = 0; chains != 0; reached += kAtOnce) {
      DPSORT_UNROLL
      for (u32 step = 0; step < kAtOnce; ++step) {
        const bool moves_on = passes(reached + step + 1);
        const u32 passed = ballot(moves_on) << (reached + step) << 1;  // In two steps, since the distance may be 32.
        slot += moves_on - (passed >> lane_id() & 1);
        chains &= chains >> 1;
      }
    }
    subgroup_barrier();
    DPSORT_ASSERT(lane_id() >= count || slot - begin < count);
    if (lane_id() < count) words_[slot] = word;
  }

  OrderWords<Threads, Items>& words_;
  const WordFormat format_;
  const u32 size_;
  const RadixKeyAt radix_key_at_;
};

}  // namespace dpsort
