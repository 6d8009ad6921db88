// Streams keys past a cutoff. The one pass both counts exactly what is admitted and collects it.
#pragma once

#include "core/bit_sets.hpp"
#include "core/key_order.hpp"
#include "select/bracket.hpp"
#include "select/sources.hpp"

namespace dpsort {

// Where several work-groups filter the same keys, they take short pieces in turn.
struct Turn {
  u32 own = 0;
  u32 count = 1;
};

// Adds the number admitted to *counter, in local memory. If that stays within `capacity`, store(slot, key, place) has
// been called for each.
template <class Order, u32 Threads, class Store>
class Filter {
 public:
  using Key = typename Order::Key;
  using Rank = typename Order::Rank;

  Filter(const Order& order, u32* counter, u32 capacity, Store store, Turn turn = {})
      : order_(order), counter_(counter), capacity_(capacity), store_(store), turn_(turn) {}

  // Keys of the cutoff's own rank are admitted among the first `tying_keys` alone.
  DPSORT_INLINE void run(const Key* keys, u32 size, Rank last_rank, u32 tying_keys) const {
    DPSORT_NO_UNROLL
    for (u32 strict = 0; strict < 2; ++strict) {
      const u32 begin = strict ? tying_keys : 0, end = strict ? size : tying_keys;
      if (begin < end && last_rank >= strict)
        filter({keys + begin, end - begin}, begin, order_.up_to(last_rank - strict));
    }
  }

  // By any test of a key. Places count from `offset`.
  template <class Admitted>
  DPSORT_INLINE void filter(const VectorRun<Key>& run, u32 offset, const Admitted& admitted) const {
    // The last sub-group has the fewest vectors, so it takes the loose keys.
    if (const u32 loose = Threads - 1 - thread_id() % Threads; turn_.own == 0 && loose < run.loose_keys()) {
      if (admitted.holds(run.keys[run.loose_index(loose)])) collect(run, offset, run.loose_index(loose), 1);
    }
    const u32 piece = subgroup_id() % (Threads / kLanes) * turn_.count + turn_.own;
    for (u32 first = piece * kLanes * kDepth + lane_id(); first < run.vectors; first += turn_.count * Threads * kDepth) {
      if (const u32 found = test(run, first, admitted)) collect(run, offset, run.index_of(first), found);
    }
  }

 private:
  static constexpr u32 kPerVector = kKeysPerVector<Key>;
  static constexpr u32 kDepth = lesser<u32>(kLoadsInFlight, kBitsIn<u32> / kPerVector);

  // A bit for each admitted key of this lane's next vectors, which lie 32 apart.
  template <class Admitted>
  static DPSORT_INLINE u32 test(const VectorRun<Key>& run, u32 first, const Admitted& admitted) {
    Bytes16 vectors[kDepth];
    DPSORT_UNROLL
    for (u32 step = 0; step < kDepth; ++step) vectors[step] = run.load(lesser(first + step * kLanes, run.vectors - 1));
    u32 found = 0;
    DPSORT_UNROLL
    for (u32 key = 0; key < kDepth * kPerVector; ++key) {
      set_bits_if(admitted.holds(key_in<Key>(vectors[key / kPerVector], key % kPerVector)), found, 1u << key);
    }
    const u32 real_vectors = lesser(divide_up(run.vectors - first, kLanes), kDepth);
    return found & ~0u >> (kBitsIn<u32> - real_vectors * kPerVector);
  }

  // Reads the few keys again, from the nearest cache, since registers can't be picked at run time.
  DPSORT_INLINE void collect(const VectorRun<Key>& run, u32 offset, u32 first_place, u32 found) const {
    u32 slot = local_add(counter_, count_ones(found));
    if (slot + count_ones(found) > capacity_) return;
    for_each_set_bit(found, [&](u32 key) {
      const u32 place = first_place + key + key / kPerVector * (kLanes - 1) * kPerVector;
      store_(slot++, run.keys[place], offset + place);
    });
  }

  const Order& order_;
  u32* counter_;
  u32 capacity_;
  Store store_;
  Turn turn_;
};

// Filters `size` keys of a row, from `begin` on. Places count from there.
template <u32 Threads, class Order, class Index, class Store>
DPSORT_INLINE void filter_keys(const StreamedKeys<Order, Index, Threads>& keys,
                               const Cutoff<typename Order::Rank, Index>& cutoff, u32* counter, u32 capacity,
                               Store store, Turn turn = {}) {
  const u32 tying_keys = cutoff.index < keys.begin ? 0 : lesser<Index>(cutoff.index - keys.begin + 1, keys.size);
  Filter<Order, Threads, Store>(keys.order, counter, capacity, store, turn)
      .run(keys.row + keys.begin, keys.size, cutoff.rank, tying_keys);
}

}  // namespace dpsort
