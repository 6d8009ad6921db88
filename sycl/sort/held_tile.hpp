// A group loads a tile into its registers, counts its digits, and lays it out by digit in local memory, stably.
#pragma once

#include "core/debug.hpp"
#include "sort/ranking.hpp"
#include "sort/sweep_tile.hpp"

namespace dpsort {

template <class Tile, u32 Threads, u32 Items>
struct TileMemory {
  static_assert(Threads * Items < 1 << 16 && Items <= 128, "a cursor holds a slot and the marks of DigitRanking");

  alignas(16) typename Tile::Key keys[Threads * Items];
  alignas(16) typename Tile::Value values[Tile::kHasValues ? Threads * Items : 1];
  DigitRanking<Threads, Tile::kBits> ranking;
  Choose<Tile::kSplits, typename Tile::Tree, Nothing> tree;
};

// Its steps are called in the order in which they stand.
template <class Tile, u32 Threads, u32 Items, bool Full>
class HeldTile {
  using Key = typename Tile::Key;
  using Value = typename Tile::Value;
  static constexpr bool kSplits = Tile::kSplits;
  static constexpr u32 kBits = Tile::kBits;
  static constexpr u32 kDigits = 1 << kBits;

 public:
  DPSORT_INLINE HeldTile(const Tile& work, TileMemory<Tile, Threads, Items>& local)
      : p_(work.p),
        local_(local),
        size_(work.size()),
        items_(Full ? Items : divide_up(size_, Threads)),
        share_(Full ? 0 : uniform(own_share())) {}

  DPSORT_INLINE void load_keys(const Tile& work) {
    const Key* source = work.keys_in() + work.begin() + first_place();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) keys_[item] = holds(item) ? source[item * kLanes] : 0;
  }

  // Digits are found a few at a time, since no search can start before an earlier count is issued.
  DPSORT_INLINE void count_digits(const Tile& work) {
    constexpr u32 kAtOnce = kSplits ? 4 : 1;
    const typename Tile::Tree* tree = nullptr;
    if constexpr (kSplits) {
      work.split().template copy_tree<Threads>(local_.tree);
      tree = &local_.tree;
    }
    local_.ranking.clear();
    work.with_digits(tree, [&](auto digit_of) {
      DPSORT_UNROLL
      for (u32 first = 0; first < Items; first += kAtOnce) {
        if (!some_lane_holds(first)) continue;
        u32 found[kAtOnce];
        DPSORT_ALWAYS_UNROLL
        for (u32 step = 0; step < kAtOnce; ++step) found[step] = digit(lesser(first + step, Items - 1), digit_of);
        DPSORT_ALWAYS_UNROLL
        for (u32 step = 0; step < kAtOnce; ++step) {
          if (first + step < Items && some_lane_holds(first + step)) count(first + step, found[step]);
        }
      }
    });
  }

  DPSORT_INLINE void load_values(const Tile& work) {
    if constexpr (kMayBeIndex<Value>) {
      if (work.makes_indices()) {
        DPSORT_UNROLL
        for (u32 item = 0; item < Items; ++item) values_[item] = work.first_index() + first_place() + item * kLanes;
        return;
      }
    }
    if constexpr (Tile::kHasValues) {
      const Value* source = work.values_in() + work.begin() + first_place();
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) values_[item] = holds(item) ? source[item * kLanes] : Value{};
    }
  }

  // The bins must be open.
  template <bool AtomicRanking>
  DPSORT_INLINE void reorder() {
    const bool ignores_order = AtomicRanking && kMayIgnoreOrder && !any_lane(needs_order_);
    if (ignores_order && local_.ranking.come_in_runs(kept_digit(0))) {
      reorder_by([&](u32 digit) { return local_.ranking.claim_by_runs(digit); });
    } else if (!AtomicRanking || local_.ranking.is_crowded()) {
      reorder_by([&](u32 digit) { return local_.ranking.claim_by_ballots(digit); });
    } else if (ignores_order) {
      reorder_by([&](u32 digit) { return local_.ranking.claim_in_any_order(digit); });
    } else {
      reorder_by([&](u32 digit) { return local_.ranking.claim_by_atomics(digit); });
    }
  }

  // Of this thread's digit's bin, without what fills up a short tile.
  u32 keys_in(u32 bin_size) const {
    return Full || thread_id() < kDigits - 1 ? bin_size : bin_size - (0 - size_) % kLanes;
  }

 private:
  // Between keys that carry nothing, a partition need keep only the order of equal ones with different bits.
  static constexpr bool kMayIgnoreOrder = Full && kSplits && !Tile::kHasValues && Tile::Order::kInvertible;
  static constexpr u32 kKeptPerWord = 32 / kBits;

  u32 first_of_subgroup() const { return subgroup_id() * kLanes * items_; }
  u32 first_place() const { return first_of_subgroup() + lane_id(); }
  // How many keys the sub-group holds. A short tile is shared out evenly, which shortens each thread's chain of steps.
  u32 own_share() const { return lesser(greater(size_, first_of_subgroup()) - first_of_subgroup(), kLanes * items_); }
  bool holds(u32 item) const { return Full || item * kLanes + lane_id() < share_; }
  bool some_lane_holds(u32 item) const { return Full || item * kLanes < share_; }

  // What a short tile's last 32 places lack counts as the last digit, and so lands behind all its keys.
  template <class DigitOf>
  u32 digit(u32 item, DigitOf digit_of) const {
    return holds(item) ? digit_of(keys_[item]) : kDigits - 1;
  }

  u32 plain_digit(WordFor<Key> key) const { return digit_at(p_.order.radix_key(key), p_.shift); }
  u32 kept_digit(u32 item) const {
    return opaque(kept_digits_[item / kKeptPerWord] >> item % kKeptPerWord * kBits & (kDigits - 1));
  }

  // The opaque zero stops the compiler from keeping each digit from the counting in a register of its own.
  DPSORT_INLINE u32 digit_again(u32 item) {
    if constexpr (kSplits) {
      if (item % kKeptPerWord == 0) kept_digits_[item / kKeptPerWord] ^= p_.opaque_zero;
      return kept_digit(item);
    } else {
      keys_[item] ^= p_.opaque_zero;
      return digit(item, [&](WordFor<Key> key) { return plain_digit(key); });
    }
  }

  DPSORT_INLINE void count(u32 item, u32 digit) {
    DPSORT_ASSERT(digit < kDigits);
    local_.ranking.count(digit);
    const auto rank = p_.order.radix_key(keys_[item]);
    if constexpr (kMayIgnoreOrder) needs_order_ |= !p_.order.is_one_to_one(rank, rank);
    if constexpr (kSplits) kept_digits_[item / kKeptPerWord] += digit << item % kKeptPerWord * kBits;
  }

  template <class Claim>
  DPSORT_INLINE void reorder_by(Claim claim) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (!some_lane_holds(item)) continue;
      const u32 slot = claim(digit_again(item));
      DPSORT_ASSERT(slot < Threads * Items);
      local_.keys[slot] = keys_[item];
      if constexpr (Tile::kHasValues) local_.values[slot] = values_[item];
    }
  }

  const typename Tile::Params& p_;
  TileMemory<Tile, Threads, Items>& local_;
  const u32 size_;
  const u32 items_;
  const u32 share_;
  WordFor<Key> keys_[Items];
  Value values_[Items];
  bool needs_order_ = false;
  u32 kept_digits_[kSplits ? divide_up(Items, kKeptPerWord) : 1] = {};  // Fitted ones cost too much to find again.
};

}  // namespace dpsort
