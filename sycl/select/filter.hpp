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

struct NoKey {
  static bool holds(u64) { return false; }
};

// How many of these keys, from the first on, the cutoff admits if they have its own rank.
template <class Keys, class RadixKey, class Index>
u32 tying_keys_of(const Keys& keys, const Cutoff<RadixKey, Index>& cutoff) {
  return cutoff.index < keys.begin ? 0 : lesser<Index>(cutoff.index - keys.begin + 1, keys.size);
}

// Adds the number admitted to *counter, in local memory. If that stays within `capacity`, store(slot, key, place) has
// been called for each.
template <class Order, u32 Threads, class Store>
class Filter {
 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  Filter(const Order& order, u32* counter, u32 capacity, Store store, Turn turn = {})
      : order_(order), counter_(counter), capacity_(capacity), store_(store), turn_(turn) {}

  // Keys of the cutoff's own rank are admitted among the first `tying_keys` alone.
  DPSORT_INLINE void run(const Key* keys, u32 size, RadixKey last_rank, u32 tying_keys) const {
    DPSORT_NO_UNROLL
    for (u32 strict = 0; strict < 2; ++strict) {
      const u32 begin = strict ? tying_keys : 0, end = strict ? size : tying_keys;
      if (begin < end && last_rank >= strict)
        filter({keys + begin, end - begin}, begin, order_.up_to(last_rank - strict));
    }
  }

  // By any test of a key. Places count from `offset`. Keys that are `ahead` are left out, and it returns how many of
  // those this thread met.
  template <class Admitted, class Ahead = NoKey>
  DPSORT_INLINE u32 filter(const VectorRun<Key>& run, u32 offset, const Admitted& admitted, Ahead ahead = {}) const {
    u32 passed = 0;
    // The last sub-group has the fewest vectors, so it takes the loose keys.
    if (const u32 loose = Threads - 1 - thread_id() % Threads; turn_.own == 0 && loose < run.loose_keys()) {
      const Key key = run.keys[run.loose_index(loose)];
      passed = ahead.holds(key);
      if (admitted.holds(key) && !passed) collect(run, offset, run.loose_index(loose), 1);
    }
    const u32 piece = subgroup_id() % (Threads / kLanes) * turn_.count + turn_.own;
    for (u32 first = piece * kLanes * kDepth + lane_id(); first < run.vectors;
         first += turn_.count * Threads * kDepth) {
      Bytes16 vectors[kDepth];
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step)
        vectors[step] = run.load(lesser(first + step * kLanes, run.vectors - 1));
      const u32 real_vectors = lesser(divide_up(run.vectors - first, kLanes), kDepth);
      const u32 left_out = test(vectors, real_vectors, ahead);
      passed += count_ones(left_out);
      if (const u32 found = test(vectors, real_vectors, admitted) & ~left_out)
        collect(run, offset, run.index_of(first), found);
    }
    return passed;
  }

 private:
  static constexpr u32 kPerVector = kKeysPerVector<Key>;
  static constexpr u32 kDepth = lesser<u32>(kLoadsInFlight, kBitsIn<u32> / kPerVector);

  // A bit for each key of this lane's next vectors, which lie 32 apart.
  template <class Keys>
  static DPSORT_INLINE u32 test(const Bytes16 (&vectors)[kDepth], u32 real_vectors, const Keys& keys) {
    u32 found = 0;
    DPSORT_UNROLL
    for (u32 key = 0; key < kDepth * kPerVector; ++key) {
      set_bits_if(keys.holds(key_in<Key>(vectors[key / kPerVector], key % kPerVector)), found, 1u << key);
    }
    return found & ~0u >> (kBitsIn<u32> - real_vectors * kPerVector);
  }

  static u32 test(const Bytes16 (&)[kDepth], u32, NoKey) { return 0; }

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
                               const Cutoff<typename Order::RadixKey, Index>& cutoff, u32* counter, u32 capacity,
                               Store store, Turn turn = {}) {
  Filter<Order, Threads, Store>(keys.order, counter, capacity, store, turn)
      .run(keys.row + keys.begin, keys.size, cutoff.key, tying_keys_of(keys, cutoff));
}

}  // namespace dpsort
