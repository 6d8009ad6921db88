// A group loads a tile into its registers, counts its digits, and lays it out by digit in local memory, stably.
// Every GPU kernel that scatters keys is built on this.
#pragma once

#include "core/debug.hpp"
#include "sort/ranking.hpp"
#include "sort/segments.hpp"

namespace dpsort {

struct TilePolicy {
  u32 threads;
  u32 items;  // For each thread.
  u32 digit_bits;
  bool ranks_by_atomics;

  constexpr u32 size() const { return threads * items; }
};

template <class Key, class Value, TilePolicy Policy, u32 Slots = Policy.size()>
struct TileMemory {
  static_assert(Slots < 1 << 16 && Policy.items <= 128, "a cursor holds a slot and the marks of DigitRanking");

  alignas(16) Key keys[Slots];
  alignas(16) Value values[kIsNothing<Value> ? 1 : Slots];
  DigitRanking<Policy.threads, Policy.digit_bits> ranking;
};

// Its steps are called in the order in which they stand. With `KeepsDigits` each digit is found once, which takes a
// register for every few keys.
template <class Key, class Value, TilePolicy Policy, bool KeepsDigits>
class HeldTile {
  static constexpr u32 kItems = Policy.items;
  static constexpr u32 kBits = Policy.digit_bits;
  static constexpr u32 kLastBin = (1 << kBits) - 1;

 public:
  DPSORT_INLINE void load_keys(const Key* tile, u32 size) {
    size_ = size;
    // A short tile is shared out evenly, which shortens each thread's chain of steps.
    const u32 most = divide_up(size_, Policy.threads * kStep) * kStep * kLanes, begin = subgroup_id() * most;
    first_place_ = begin + lane_id();
    held_ = uniform(min(max(size_, begin) - begin, most));
    const Key* source = own_start(tile);
    DPSORT_UNROLL
    for (u32 item = 0; item < kItems; ++item) keys_[item] = holds(item) ? source[item * kLanes] : 0;
  }

  // Digits that are kept are found a few at a time, since no search can start before an earlier count is issued.
  template <class Ranking, class DigitOf>
  DPSORT_INLINE void count_digits(Ranking& ranking, DigitOf digit_of) {
    constexpr u32 kAtOnce = KeepsDigits ? 4 : 1;
    ranking.clear();
    DPSORT_UNROLL
    for (u32 first = 0; first < kItems; first += kAtOnce) {
      if (!takes_step(first)) continue;
      u32 found[kAtOnce];
      DPSORT_ALWAYS_UNROLL
      for (u32 step = 0; step < kAtOnce; ++step) found[step] = digit(min(first + step, kItems - 1), digit_of);
      DPSORT_ALWAYS_UNROLL
      for (u32 step = 0; step < kAtOnce; ++step) {
        if (first + step >= kItems || !takes_step(first + step)) continue;
        DPSORT_ASSERT(found[step] <= kLastBin);
        ranking.count(found[step]);
        if constexpr (KeepsDigits) keep_digit(first + step, found[step]);
      }
    }
  }

  // After the counting, whose wait for the keys would be a wait for these too. A null `tile` stands for indices.
  DPSORT_INLINE void load_values(const Value* tile, u64 first_index) {
    if constexpr (kMayBeIndex<Value>) {
      if (!tile) {
        DPSORT_UNROLL
        for (u32 item = 0; item < kItems; ++item) values_[item] = first_index + first_place_ + item * kLanes;
        return;
      }
    }
    if constexpr (!kIsNothing<Value>) {
      const Value* source = own_start(tile);
      DPSORT_UNROLL
      for (u32 item = 0; item < kItems; ++item) values_[item] = holds(item) ? source[item * kLanes] : Value{};
    }
  }

  // Of this thread's digit's bin, without the padding of a short tile.
  u32 keys_in(u32 bin_size) const {
    return thread_id() < kLastBin ? bin_size : bin_size - (0 - size_) % (kStep * kLanes);
  }

  // Whether this sub-group holds that padding.
  bool has_padding() const { return held_ % (kStep * kLanes) != 0; }

  // The cursors must be set. `opaque_zero` stops the compiler from holding each counted digit in a register of its own.
  template <class Memory, class DigitOf = Nothing>
  DPSORT_INLINE void scatter(Memory& local, u32 opaque_zero, DigitOf digit_of = {}) {
    if (Policy.ranks_by_atomics && !local.ranking.is_skewed()) {
      scatter_by(local, opaque_zero, digit_of, [&](u32 digit) { return local.ranking.claim_by_atomics(digit); });
    } else {
      scatter_by(local, opaque_zero, digit_of, [&](u32 digit) { return local.ranking.claim_by_ballots(digit); });
    }
  }

  // The same with no care for the order within a bin, if that is quicker. Returns whether it was.
  template <class Memory>
  DPSORT_INLINE bool scatter_in_any_order(Memory& local, u32 opaque_zero) {
    if (local.ranking.come_in_runs(kept_digit(0))) {
      scatter_by(local, opaque_zero, Nothing{}, [&](u32 digit) { return local.ranking.claim_by_runs(digit); });
    } else if (!local.ranking.is_skewed()) {
      scatter_by(local, opaque_zero, Nothing{}, [&](u32 digit) { return local.ranking.claim_in_any_order(digit); });
    } else {
      return false;
    }
    return true;
  }

 private:
  // A short tile's sub-group skips its items in steps of so many, within which their latencies overlap.
  static constexpr u32 kStep = kItems % 4 == 0 ? 4 : 1;
  static constexpr u32 kKeptPerWord = 32 / kBits;

  // By way of an integer, or NVIDIA's compiler works the address out again for each conditional load.
  template <class T>
  const T* own_start(const T* tile) const {
    return global_pointer<const T>(reinterpret_cast<u64>(tile + first_place_));
  }

  bool holds(u32 item) const { return i32(item * kLanes) < i32(held_ - lane_id()); }
  bool takes_step(u32 item) const { return item / kStep * kStep * kLanes < held_; }

  // The padding of a short tile's last step counts as the last digit, and so lands behind all the keys.
  template <class DigitOf>
  u32 digit(u32 item, DigitOf digit_of) const {
    const u32 own = digit_of(keys_[item]);
    return holds(item) ? own : kLastBin;
  }

  void keep_digit(u32 item, u32 digit) {
    u32& word = kept_digits_[item / kKeptPerWord];
    word = (item % kKeptPerWord ? word : 0) + (digit << item % kKeptPerWord * kBits);
  }
  u32 kept_digit(u32 item) const {
    return opaque(kept_digits_[item / kKeptPerWord] >> item % kKeptPerWord * kBits & kLastBin);
  }

  template <class DigitOf>
  DPSORT_INLINE u32 digit_again(u32 item, u32 opaque_zero, DigitOf digit_of) {
    if constexpr (KeepsDigits) {
      if (item % kKeptPerWord == 0) kept_digits_[item / kKeptPerWord] ^= opaque_zero;
      return kept_digit(item);
    } else {
      keys_[item] ^= opaque_zero;
      return digit(item, digit_of);
    }
  }

  template <class Memory, class DigitOf, class Claim>
  DPSORT_INLINE void scatter_by(Memory& local, u32 opaque_zero, DigitOf digit_of, Claim claim) {
    DPSORT_UNROLL
    for (u32 item = 0; item < kItems; ++item) {
      if (!takes_step(item)) continue;
      const u32 slot = claim(digit_again(item, opaque_zero, digit_of));
      DPSORT_ASSERT(slot < sizeof(local.keys) / sizeof(Key));
      local.keys[slot] = keys_[item];
      if constexpr (!kIsNothing<Value>) local.values[slot] = values_[item];
    }
  }

  u32 size_;
  u32 first_place_;
  u32 held_;  // By the whole sub-group.
  WordFor<Key> keys_[kItems];
  Value values_[kItems];
  u32 kept_digits_[KeepsDigits ? divide_up(kItems, kKeptPerWord) : 1] = {};
};

}  // namespace dpsort
