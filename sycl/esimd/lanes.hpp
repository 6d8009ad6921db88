// Digits, global memory and local memory, 32 items at a time. Items narrower than 32 bits are widened in registers.
//
// Every access is a message to the load-store cache (LSC), which takes 32 lanes at once. ESIMD's plain gathers,
// scatters and atomics would become older messages of 16.
#pragma once

#include "core/digits.hpp"
#include "core/key_order.hpp"  // After group.hpp, whose `pick` it uses.

namespace dpsort {

template <class T>
using Widened = Lanes<WordFor<T>>;

template <class RadixKey>
DPSORT_INLINE Lanes<u32> digits_at(Lanes<RadixKey> ranks, u32 shift) {
  return Lanes<u32>(ranks >> shift) & kLastDigit;
}

// Block accesses need no more alignment than this, and no less.
template <class T>
inline constexpr u32 kBlockAlignment = sizeof(WordFor<T>);

// With it the message itself widens or narrows each item.
template <class T>
inline constexpr lsc::lsc_data_size kItemSize = sizeof(T) == 1   ? lsc::lsc_data_size::u8u32
                                                : sizeof(T) == 2 ? lsc::lsc_data_size::u16u32
                                                                 : lsc::lsc_data_size::default_size;

template <class T>
DPSORT_INLINE Widened<T> load_each(const T* items, Lanes<u64> places, LaneMask active) {
  return lsc::lsc_gather<T>(items, Lanes<u64>(places * sizeof(T)), active, Lanes<T>(0));
}

template <class T, class Word>
DPSORT_INLINE void store_each(T* items, Lanes<u64> places, Lanes<Word> values, LaneMask active) {
  lsc::lsc_scatter<T>(items, Lanes<u64>(places * sizeof(T)), Lanes<T>(values), active);
}

template <class T>
DPSORT_INLINE void add_to_each(T* counters, Lanes<T> values) {
  lsc::lsc_atomic_update<esimd::atomic_op::add, T, kLanes>(counters, Lanes<u32>(lane_ids() * u32(sizeof(T))), values,
                                                           values != 0);
}

// `Chunks` times 32 adjacent items, from place `first` of a run of `size`. Lanes past the run's end hold zero.
template <class T, u32 Chunks>
struct Stretch {
  Widened<T> chunks[Chunks];

  DPSORT_INLINE void load(const T* items, u32 first, u32 size) {
    if (first + Chunks * kLanes <= size && reinterpret_cast<u64>(items + first) % kBlockAlignment<T> == 0) {
      DPSORT_UNROLL
      for (u32 chunk = 0; chunk < Chunks; ++chunk) {
        chunks[chunk] = esimd::block_load<T, kLanes>(items + first + chunk * kLanes,
                                                     esimd::properties{esimd::alignment<kBlockAlignment<T>>});
      }
    } else {
      DPSORT_UNROLL
      for (u32 chunk = 0; chunk < Chunks; ++chunk) {
        const Lanes<u32> places = lane_ids() + (first + chunk * kLanes);
        chunks[chunk] = load_each(items, places, places < size);
      }
    }
  }
};

// An array in local memory, which ESIMD reaches by offset. Blocks start at multiples of 32 items.
template <class T>
struct LocalArray {
  u32 offset;

  DPSORT_INLINE LocalArray from(u32 place) const { return {offset + place * u32(sizeof(T))}; }

  DPSORT_INLINE Widened<T> load(u32 first) const { return esimd::slm_block_load<T, kLanes>(from(first).offset); }
  DPSORT_INLINE void store(u32 first, Widened<T> values) const {
    esimd::slm_block_store<T, kLanes>(from(first).offset, Lanes<T>(values));
  }

  DPSORT_INLINE Widened<T> gather(Lanes<u32> places) const {
    return lsc::lsc_slm_gather<WordFor<T>, 1, kItemSize<T>>(offsets(places));
  }
  DPSORT_INLINE void scatter(Lanes<u32> places, Widened<T> values, LaneMask active = 1) const {
    lsc::lsc_slm_scatter<WordFor<T>, 1, kItemSize<T>>(offsets(places), values, active);
  }

  DPSORT_INLINE T load_one(u32 place) const {
    return lsc::lsc_slm_gather<T>(esimd::simd<u32, 1>(from(place).offset))[0];
  }
  DPSORT_INLINE void store_one(u32 place, T value) const {
    lsc::lsc_slm_scatter<T>(esimd::simd<u32, 1>(from(place).offset), esimd::simd<T, 1>(value));
  }

  template <esimd::atomic_op Operation>
  DPSORT_INLINE void update(Lanes<u32> places, Lanes<T> values, LaneMask active = 1) const {
    lsc::lsc_slm_atomic_update<Operation, T, kLanes>(offsets(places), values, active);
  }

 private:
  DPSORT_INLINE Lanes<u32> offsets(Lanes<u32> places) const { return places * u32(sizeof(T)) + offset; }
};

}  // namespace dpsort
