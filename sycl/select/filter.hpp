// Streams keys past a cutoff. The one pass both counts exactly what is admitted and collects it.
#pragma once

#include "core/key_order.hpp"
#include "select/bracket.hpp"
#include "select/sources.hpp"

namespace dpsort {

// Gives each lane `count` consecutive slots, with one call of add(total) for the sub-group.
template <class Add>
DPSORT_INLINE auto claim_slots(u32 count, Add add) {
  const u32 inclusive = subgroup_inclusive_sum(count);
  decltype(add(0u)) first = 0;
  if (lane_id() == kLanes - 1) first = add(inclusive);
  return shuffle(first, kLanes - 1) + (inclusive - count);
}

// Adds the number admitted to *counter, in local memory. If that stays within `capacity`, store(slot, key, place) has
// been called for each.
template <class Order, u32 Threads, class Store>
class Filter {
 public:
  using Key = typename Order::Key;
  using Rank = typename Order::Rank;

  Filter(const Order& order, u32* counter, u32 capacity, Store store)
      : order_(order), counter_(counter), capacity_(capacity), store_(store) {}

  // Keys of the cutoff's own rank are admitted among the first `tying_keys` alone.
  DPSORT_INLINE void run(const Key* keys, u32 size, Rank last_rank, u32 tying_keys) const {
    DPSORT_NO_UNROLL
    for (u32 strict = 0; strict < 2; ++strict) {
      const u32 begin = strict ? tying_keys : 0, end = strict ? size : tying_keys;
      const RankWindow<Key> window = order_.up_to(last_rank - strict);
      if (begin < end && last_rank >= strict && !window.is_empty) filter({keys + begin, end - begin}, begin, window);
    }
  }

 private:
  static constexpr u32 kPerVector = kKeysPerVector<Key>;
  static constexpr u32 kDepth = lesser(kLoadsInFlight, kBitsIn<u32> / kPerVector);

  DPSORT_INLINE void filter(const VectorRun<Key>& run, u32 offset, const RankWindow<Key>& window) const {
    // The last sub-group has the fewest vectors, so it takes the loose keys.
    if (const u32 loose = Threads - 1 - thread_id(); loose < run.loose_keys()) {
      const Rank key = run.keys[run.loose_index(loose)];
      const u32 slot = window.holds(order_.rough_rank(key)) ? local_add(counter_, 1) : capacity_;
      if (slot < capacity_) store_(slot, key, offset + run.loose_index(loose));
    }
    for (u32 first = subgroup_id() * kLanes * kDepth; first < run.vectors; first += Threads * kDepth) {
      filter_vectors(run, first + lane_id(), offset, window);
    }
  }

  DPSORT_INLINE void filter_vectors(const VectorRun<Key>& run, u32 first, u32 offset,
                                    const RankWindow<Key>& window) const {
    Bytes16 vectors[kDepth];
    DPSORT_UNROLL
    for (u32 step = 0; step < kDepth; ++step) vectors[step] = run.load(lesser(first + step * kLanes, run.vectors - 1));

    u32 admitted = 0;  // A bit for each key.
    DPSORT_UNROLL
    for (u32 key = 0; key < kDepth * kPerVector; ++key) {
      if (window.holds(order_.rough_rank(key_in<Key>(vectors[key / kPerVector], key % kPerVector))))
        admitted |= 1u << key;
    }
    if (first + (kDepth - 1) * kLanes >= run.vectors) {
      const u32 real_vectors = divide_up(greater(run.vectors, first) - first, kLanes);
      admitted &= (1u << real_vectors * kPerVector) - 1;
    }
    if (!any_lane(admitted != 0)) return;

    u32 slot = claim_slots(count_ones(admitted), [&](u32 total) { return local_add(counter_, total); });
    if (slot + count_ones(admitted) > capacity_) return;
    const u32 first_place = offset + run.index_of(first);
    DPSORT_UNROLL
    for (u32 key = 0; key < kDepth * kPerVector; ++key) {
      if (!(admitted & 1u << key)) continue;
      const u32 step = key / kPerVector, place = key % kPerVector;
      store_(slot++, key_in<Key>(vectors[step], place), first_place + step * kLanes * kPerVector + place);
    }
  }

  const Order& order_;
  u32* counter_;
  u32 capacity_;
  Store store_;
};

// Filters `size` keys of a row, from `begin` on. Places count from there.
template <u32 Threads, class Order, class Index, class Store>
DPSORT_INLINE void filter_keys(const StreamedKeys<Order, Index, Threads>& keys,
                               const Cutoff<typename Order::Rank, Index>& cutoff, u32* counter, u32 capacity,
                               Store store) {
  const u32 tying_keys = cutoff.index < keys.begin ? 0 : lesser<Index>(cutoff.index - keys.begin + 1, keys.size);
  Filter<Order, Threads, Store>(keys.order, counter, capacity, store)
      .run(keys.row + keys.begin, keys.size, cutoff.rank, tying_keys);
}

}  // namespace dpsort
