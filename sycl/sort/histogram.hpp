// Counts every digit of every key in one read, and zeroes the tiles' status words on the way.
#pragma once

#include "core/key_order.hpp"
#include "core/stream.hpp"
#include "sort/counters.hpp"
#include "sort/histogram_shares.hpp"

namespace dpsort {

template <class Order, class Count, u32 Threads, u32 Copies>
struct DigitHistogram {
  using Key = typename Order::Key;
  using Params = HistogramParams<Order, Count>;
  using Local = Counters<sizeof(Key) * kDigitValues, Threads, Copies>;

  static void run(const Params& p, Local& counters, u32 group = group_id(), u32 groups = group_count()) {
    const auto count_share = [&](const HistogramShare<Key, Count>& share) {
      fill<Threads>(share.status, share.status_words);
      counters.clear();
      barrier();
      count(p, counters, share.keys, share.size);
      barrier();
      counters.add_to(share.totals, p.tables.digit_passes * kDigitValues);
      barrier();
    };
    for_each_share<Key>(p.tables, count_share, group, groups);
  }

 private:
  static DPSORT_INLINE void count(const Params& p, Local& counters, const Key* keys, u32 size) {
    const Order order = p.order;
    const u32 first_bit = p.first_bit;
    for_each_key<Threads, kLoadsInFlight>(keys, size, [=, &counters](WordFor<Key> key, u32) {
      const auto radix_key = order.radix_key(key) >> first_bit;
      DPSORT_ALWAYS_UNROLL
      for (u32 pass = 0; pass < sizeof(Key); ++pass)
        counters.count(pass * kDigitValues + digit_at(radix_key, pass * kDigitBits));
    });
  }
};

}  // namespace dpsort
