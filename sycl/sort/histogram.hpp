// Counts every digit of every key in one read, and zeroes the tiles' status words on the way.
#pragma once

#include "core/key_order.hpp"
#include "core/stream.hpp"
#include "sort/histogram_shares.hpp"

namespace dpsort {

// Each counter has `Copies` copies in adjacent banks. With 32, no two lanes ever meet in a bank.
template <class Order, class Count, u32 Threads, u32 Copies>
struct DigitHistogram {
  using Key = typename Order::Key;
  static constexpr u32 kCounters = sizeof(Key) * kDigitValues;

  using Params = HistogramParams<Order, Count>;
  struct Local {
    u32 counters[kCounters * Copies];
  };

  static void run(const Params& p, Local& local) {
    for_each_share(p, [&](const HistogramShare<Key, Count>& share) {
      zero(share.status, share.status_words);
      zero(local.counters, kCounters * Copies);
      barrier();
      count(p, local, share.keys, share.size);
      barrier();
      add_to_totals(local, share.totals, p.tables.digit_passes * kDigitValues);
      barrier();
    });
  }

 private:
  template <class T>
  static void zero(T* target, u32 count) {
    for (u32 place = thread_id(); place < count; place += Threads) target[place] = 0;
  }

  static DPSORT_INLINE void count(const Params& p, Local& local, const Key* keys, u32 size) {
    u32* counters = local.counters + thread_id() % Copies;
    const Order order = p.order;
    const u32 first_bit = p.first_bit;
    for_each_key<Threads, kLoadsInFlight>(keys, size, [=](WordFor<Key> key, u32) {
      const auto rank = order.rank(key) >> first_bit;
      DPSORT_ALWAYS_UNROLL
      for (u32 pass = 0; pass < sizeof(Key); ++pass) {
        u32* counter = counters + (pass * kDigitValues + digit_at(rank, pass * kDigitBits)) * Copies;
        if constexpr (Threads == 1) {
          ++*counter;
        } else {
          local_add(counter, 1);
        }
      }
    });
  }

  static void add_to_totals(const Local& local, Count* totals, u32 counters) {
    for (u32 counter = thread_id(); counter < counters; counter += Threads) {
      Count sum = 0;
      // Each lane starts at its own copy, to stay in its own bank.
      for (u32 copy = 0; copy < Copies; ++copy) sum += local.counters[counter * Copies + (copy + counter) % Copies];
      if (sum) global_add(totals + counter, sum);
    }
  }
};

}  // namespace dpsort
