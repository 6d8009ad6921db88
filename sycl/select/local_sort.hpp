// Sorts distinct items in local memory: sub-groups sort runs of 32, then each merge finds places by binary search.
#pragma once

#include "core/subgroup_sort.hpp"

namespace dpsort {

template <class Rank>
u32 count_preceding(const Ranked<Rank>* run, u32 size, u32 run_capacity, const Ranked<Rank>& item) {
  u32 found = 0;
  for (u32 step = run_capacity; step > 0; step /= 2) {
    if (found + step <= size && run[found + step - 1].precedes(item)) found += step;
  }
  return found;
}

// Needs a barrier before it, and ends with one.
template <u32 Threads, u32 Items, class Rank>
DPSORT_INLINE void sort_in_local_memory(Ranked<Rank>* items, u32 count) {
  for (u32 first = subgroup_id() * kLanes; first < count; first += Threads) {
    SubgroupSort<Rank, 1> run;
    run.load(items + first, count - first);
    run.sort();
    if (first + lane_id() < count) items[first + lane_id()] = run.items[0];
  }
  barrier();

  for (u32 run = kLanes; run < count; run *= 2) {
    Ranked<Rank> held[Items];
    u32 merged_places[Items];
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 place = item * Threads + thread_id();
      if (place >= count) break;
      held[item] = items[place];
      const u32 partner = lesser((place ^ run) & ~(run - 1), count);
      const u32 preceding = count_preceding(items + partner, lesser(run, count - partner), run, held[item]);
      merged_places[item] = (place & ~run) + preceding;
    }
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item * Threads + thread_id() >= count) break;
      items[merged_places[item]] = held[item];
    }
    barrier();
  }
}

}  // namespace dpsort
