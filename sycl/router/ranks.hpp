// A token's row of radix keys, in registers or in local memory. The router calls an expert's radix key its rank: an
// unsigned number made from its logit or biased score, and lowest for the best.
#pragma once

#include "core/subgroup_select.hpp"
#include "router/tiles.hpp"

namespace dpsort {

// Experts that can't compete have kWorstKey, and so lose even to NaN.
inline constexpr u32 kNanRank = kWorstKey<u32> - 1;

// The order of FloatOrder, descending, in fewer instructions: here the keys are floats already.
inline u32 flip_positive(u32 bits) { return bits ^ (~u32(i32(bits) >> 31) & 0x7fffffff); }
inline u32 rank_of(float key) { return is_nan(key) ? kNanRank : flip_positive(bits_of_float(plus_zero(key))); }
inline float key_of(u32 rank) { return float_from_bits(flip_positive(rank)); }

// A row of any length in local memory. Each lane touches only its own quads, of four adjacent experts (tiles.hpp).
struct LocalRanks {
  using RadixKey = u32;
  static constexpr u32 kMostInLane = ~0u;

  Quad<u32>* quads;
  u32 length;

  u32 places() const { return divide_up(length, kStripe) * kStripe; }
  u32* items() const { return reinterpret_cast<u32*>(quads); }

  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    const Quad<u32>* mine = quads + lane_id();
    for (u32 first = 0; first < length; first += kStripe, mine += kLanes) {
      const Quad<u32> quad = *mine;
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < kQuad; ++item) visit(quad.items[item], first + place_in_tile(item));
    }
  }

  // Calls change(ranks, index of the first) for each of this lane's quads.
  template <class Change>
  DPSORT_INLINE void change_quads(Change change) {
    for (u32 first = 0; first < length; first += kStripe) {
      Quad<u32> quad = quads[first / kQuad + lane_id()];
      change(quad.items, first + place_in_tile(0));
      quads[first / kQuad + lane_id()] = quad;
    }
  }

  template <u32 Items, class Work>
  DPSORT_INLINE void for_each_tile(Work work) const {
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < length; first += Items * kLanes) work(first);
  }

  template <u32 Items>
  DPSORT_INLINE void put_tile(u32 first, const u32 (&words)[Items]) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; item += kQuad) {
      if (first + item * kLanes >= length) continue;
      quads[(first + item * kLanes) / kQuad + lane_id()] = {words[item], words[item + 1], words[item + 2],
                                                            words[item + 3]};
    }
  }

  template <u32 Items>
  DPSORT_INLINE void get_tile(u32 first, u32 (&words)[Items]) const {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; item += kQuad) {
      const Quad<u32> quad = quads[min(first + item * kLanes, places() - kStripe) / kQuad + lane_id()];
      DPSORT_ALWAYS_UNROLL
      for (u32 place = 0; place < kQuad; ++place) words[item + place] = quad.items[place];
    }
  }
};

// One tile in registers, with the interface of LocalRanks.
template <u32 Items>
struct RegisterRanks : RegisterRow<u32, Items, kQuad> {
  template <class Change>
  DPSORT_INLINE void change_quads(Change change) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; item += kQuad) change(this->keys + item, place_in_tile(item));
  }

  template <u32, class Work>
  DPSORT_INLINE void for_each_tile(Work work) const {
    work(0);
  }

  DPSORT_INLINE void put_tile(u32, const u32 (&words)[Items]) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) this->keys[item] = words[item];
  }

  DPSORT_INLINE void get_tile(u32, u32 (&words)[Items]) const {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) words[item] = this->keys[item];
  }
};

}  // namespace dpsort
