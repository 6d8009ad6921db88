// Counts the keys of each bucket on a CPU, and zeroes the tiles' status words on the way. It takes no samples, which
// would save a CPU nothing.
#pragma once

#include "core/key_order.hpp"
#include "sort/counters.hpp"
#include "sort/histogram_shares.hpp"
#include "sort/partition/partition_pass.hpp"
#include "sort/partition/serial_digits.hpp"

namespace dpsort {

template <class Order, u32 TileSize>
struct SerialCount {
  using Key = typename Order::Key;
  static constexpr u32 kBatch = 1024;

  struct Params {
    PartitionPass<typename Order::RadixKey, kDigitBits> partition;
    Order order;
  };
  using Local = Counters<kDigitValues, 1, 1>;

  static void run(const Params& p, Local& counters) {
    for_each_share<Key>(p.partition.tables, [&](const HistogramShare<Key, u32> share) {
      if (!p.partition.is_accepted(share.segment)) return;
      const SerialDigits<Order, TileSize> digit_map(p.order, p.partition.classifiers[share.segment], share.size);
      fill<1>(share.status, share.status_words);
      counters.clear();
      for (u32 first = 0; first < share.size; first += kBatch) {
        const u32 size = min(share.size - first, kBatch);
        u8 digits[kBatch];
        digit_map.find(share.keys + first, size, digits);
        DPSORT_UNROLL_BY_4
        for (u32 place = 0; place < size; ++place) counters.count(digits[place]);
      }
      counters.add_to(share.totals);
    });
  }
};

}  // namespace dpsort
