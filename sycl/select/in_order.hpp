// Streams keys past a cutoff that admits many of them, and keeps those in the order of their indices.
#pragma once

#include "core/scan.hpp"
#include "select/sources.hpp"

namespace dpsort {

// Calls put(slot, key, index) with slots from `first` on, and returns the next. The whole group calls it.
template <u32 Threads, class Order, class Index, class Put>
DPSORT_INLINE Index filter_in_order(const StreamedKeys<Order, Index, Threads>& keys,
                                    const Cutoff<typename Order::RadixKey, Index>& cutoff,
                                    GroupScan<u32, Threads>& scan, Index first, Put put) {
  constexpr u32 kItems = 8;
  DPSORT_NO_UNROLL
  for (u32 tile = 0; tile < keys.size; tile += Threads * kItems) {
    const auto place_of = [&](u32 item) { return tile + (subgroup_id() * kItems + item) * kLanes + lane_id(); };
    if (const u32 next = tile + Threads * kItems; thread_id() == 0 && next < keys.size)
      prefetch_items(keys.row + keys.begin + next, lesser(keys.size - next, Threads * kItems));
    typename Order::RadixKey held[kItems];
    DPSORT_UNROLL
    for (u32 item = 0; item < kItems; ++item) held[item] = keys.row[keys.begin + lesser(place_of(item), keys.size - 1)];
    u32 wins = 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < kItems; ++item) {
      const bool is_admitted = cutoff.admits(keys.order.radix_key(held[item]), keys.begin + place_of(item));
      set_bits_if(is_admitted & (place_of(item) < keys.size), wins, 1u << item);
    }

    Index slot = first + shuffle(scan.exclusive_sum(count_ones(wins)), 0);
    first += scan.total();
    DPSORT_UNROLL
    for (u32 item = 0; item < kItems; ++item) {
      const u32 winning_lanes = ballot(wins >> item & 1);
      if (wins >> item & 1)
        put(slot + count_ones(winning_lanes & lanes_below()), held[item], keys.begin + place_of(item));
      slot += count_ones(winning_lanes);
    }
    barrier();
  }
  return first;
}

}  // namespace dpsort
