// Where there are no clusters, several blocks filter a row in a launch of their own, and one block then searches what
// they kept. All make the same guess, nothing needs zeroing, and no block waits.
#pragma once

#include "core/scan.hpp"
#include "select/filter.hpp"

namespace dpsort {

inline constexpr u32 kMostPrefilters = 16;

// What a row's pre-filters leave in global memory. The whole block calls each function.
template <class Item, class Sample, u32 Capacity>
struct Prefiltered {
  Sample sample;
  FilterCounts counts[kMostPrefilters];
  Item items[kMostPrefilters][Capacity];

  template <u32 Threads, class Part>
  DPSORT_INLINE void store(u32 block, const Sample& own_sample, const Part& part) {
    if (block == 0) copy<Threads>(own_sample, sample);
    if (thread_id() == 0) counts[block] = part.counts;
    for (u32 slot = thread_id(); slot < min(part.counts.admitted, part.capacity); slot += Threads) {
      items[block][slot] = part.cache[slot];
    }
  }

  // Returns whether the part's cache had room for all their items. Ends with a barrier.
  template <u32 Threads, class Part>
  DPSORT_INLINE bool load(u32 block_bits, Sample& own_sample, Part& part) const {
    const FilterCounts own = lane_id() >> block_bits == 0 ? counts[lane_id()] : FilterCounts{};
    const FilterCounts all{subgroup_sum(own.admitted), subgroup_sum(own.ahead), subgroup_sum(own.nans)};
    copy<Threads>(sample, own_sample);
    if (thread_id() == 0 && all.admitted <= part.capacity) part.counts = all;

    const u32 block = (thread_id() << block_bits) / Threads, readers = Threads >> block_bits;
    const u32 size = shuffle(own.admitted, block), end = shuffle(subgroup_inclusive_sum(own.admitted), block);
    if (all.admitted <= part.capacity) {
      _Pragma("unroll 4") for (u32 slot = thread_id() % readers; slot < size; slot += readers) {
        part.cache[end - size + slot] = items[block][slot];
      }
    }
    barrier();
    return all.admitted <= part.capacity;
  }

 private:
  template <u32 Threads>
  static DPSORT_INLINE void copy(const Sample& from, Sample& to) {
    for (u32 word = thread_id(); word < sizeof(Sample) / sizeof(u32); word += Threads) {
      reinterpret_cast<u32*>(&to)[word] = reinterpret_cast<const u32*>(&from)[word];
    }
  }
};

}  // namespace dpsort
