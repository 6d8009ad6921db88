// Sorts a few items in one sub-group's registers, with a bitonic network.
#pragma once

#include "core/group.hpp"
#include "core/indexed_key.hpp"

namespace dpsort {

// `Slots` items in each lane, a power of two. Once sorted, items[slot] is number place_of(slot) in the order.
template <class RadixKey, u32 Slots>
struct SubgroupSort {
  static_assert(is_power_of_two(Slots));

  using Item = IndexedKey<RadixKey>;
  static constexpr u32 kCapacity = Slots * kLanes;

  Item items[Slots];

  static u32 place_of(u32 slot) { return lane_id() * Slots + slot; }

  DPSORT_INLINE void load(const Item* source, u32 count) {
    DPSORT_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot) {
      const u32 place = slot * kLanes + lane_id();
      items[slot] = place < count ? source[place] : Item::last();
    }
  }

  // Each merge starts with a mirrored step, so that every exchange puts the better item at the lower place.
  DPSORT_INLINE void sort() {
    DPSORT_UNROLL
    for (u32 level = 0; level < kLevels; ++level) {
      exchange((2u << level) - 1, 1u << level);
      DPSORT_UNROLL
      for (u32 step = 1; step < kLevels; ++step) {
        if (step <= level) exchange(1u << (level - step), 1u << (level - step));
      }
    }
  }

 private:
  static constexpr u32 kLevels = log2_of(kCapacity);

  // Orders each pair of places p and p ^ partner, which differ in no bit above `top_bit`.
  DPSORT_INLINE void exchange(u32 partner, u32 top_bit) {
    Item others[Slots];
    DPSORT_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot) {
      Item other = items[slot ^ partner % Slots];
      if (partner >= Slots)
        other = {shuffle_xor(other.index, partner / Slots), shuffle_xor(other.key, partner / Slots)};
      others[slot] = other;
    }
    DPSORT_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot) {
      const Item mine = items[slot], other = others[slot];
      bool swaps;
      if (partner >= Slots) {
        swaps = other.precedes(mine) != ((lane_id() & top_bit / Slots) != 0);
      } else {
        swaps = slot & top_bit ? mine.precedes(other) : other.precedes(mine);
      }
      items[slot] = {swaps ? other.index : mine.index, swaps ? other.key : mine.key};
    }
  }
};

}  // namespace dpsort
