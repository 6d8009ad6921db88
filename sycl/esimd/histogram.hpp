// Counts every digit of every key in one read, in explicit SIMD, and zeroes the tiles' status words on the way.
#pragma once

#include "esimd/lanes.hpp"
#include "sort/histogram_shares.hpp"

namespace dpsort {

// Each counter has `Copies` copies in adjacent banks, so that lanes with one digit seldom meet.
template <class Order, class Count, u32 Copies>
class EsimdHistogram {
  using Key = typename Order::Key;
  static constexpr u32 kCounters = sizeof(Key) * kDigitValues;
  static constexpr u32 kChunksInFlight = 4;
  static constexpr u32 kGroupLanes = kEsimdThreads * kLanes;

 public:
  using Params = HistogramParams<Order, Count>;
  struct Local {
    u32 counters[kCounters * Copies];
  };

  static DPSORT_INLINE void run(const Params& p) {
    for_each_share<Key>(p.tables, [&](const HistogramShare<Key, Count>& share) {
      zero(share.status, share.status_words);
      barrier();
      count(p, share.keys, share.size);
      barrier();
      add_to_totals(share.totals, p.tables.digit_passes * kDigitValues);
      barrier();
    });
  }

 private:
  static DPSORT_INLINE LocalArray<u32> counters() { return {offsetof(Local, counters)}; }

  static DPSORT_INLINE void zero(Count* status, u32 words) {
    for (u32 first = thread_id() * kLanes; first < words; first += kGroupLanes) {
      esimd::block_store<Count, kLanes>(status + first, Lanes<Count>(0));
    }
    for (u32 first = thread_id() * kLanes; first < kCounters * Copies; first += kGroupLanes) counters().store(first, 0);
  }

  static DPSORT_INLINE void count(const Params& p, const Key* keys, u32 size) {
    const Lanes<u32> copy = lane_ids() & (Copies - 1);
    for (u32 first = thread_id() * kChunksInFlight * kLanes; first < size; first += kChunksInFlight * kGroupLanes) {
      Stretch<Key, kChunksInFlight> loaded;
      loaded.load(keys, first, size);
      DPSORT_UNROLL
      for (u32 chunk = 0; chunk < kChunksInFlight; ++chunk) {
        const Widened<Key> ranks = p.order.radix_keys(loaded.chunks[chunk]) >> p.first_bit;
        const LaneMask exists = lane_ids() + (first + chunk * kLanes) < size;
        DPSORT_UNROLL
        for (u32 pass = 0; pass < sizeof(Key); ++pass) {
          const Lanes<u32> counter = digits_at(ranks, pass * kDigitBits) + pass * kDigitValues;
          counters().template update<esimd::atomic_op::add>(counter * Copies + copy, 1, exists);
        }
      }
    }
  }

  static DPSORT_INLINE void add_to_totals(Count* totals, u32 count) {
    for (u32 first = thread_id() * kLanes; first < count; first += kGroupLanes) {
      const Lanes<u32> counter = lane_ids() + first;
      Lanes<u32> sums = 0;
      // Each lane starts at its own copy, to stay in its own bank.
      for (u32 copy = 0; copy < Copies; ++copy) {
        sums += counters().gather(counter * Copies + ((counter + copy) & (Copies - 1)));
      }
      add_to_each(totals + first, Lanes<Count>(sums));
    }
  }
};

}  // namespace dpsort
