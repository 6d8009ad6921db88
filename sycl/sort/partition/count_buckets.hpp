// Counts the keys of each bucket, or a sample of them, and zeroes the tiles' status words on the way.
#pragma once

#include "core/key_order.hpp"
#include "core/sample.hpp"
#include "core/stream.hpp"
#include "sort/counters.hpp"
#include "sort/histogram_shares.hpp"
#include "sort/partition/partition_pass.hpp"

namespace dpsort {

template <class Order, u32 Bits, u32 Threads, u32 Copies>
struct CountBuckets {
  using Key = typename Order::Key;
  using Share = HistogramShare<Key, u32>;

  struct Params {
    PartitionPass<typename Order::RadixKey, Bits> partition;
    Order order;
  };
  struct Local {
    Counters<1 << Bits, Threads, Copies> counters;
    SplitterTree<typename Order::RadixKey, Bits> tree;
  };

  static void run(const Params& p, Local& local) {
    for_each_share<Key, 1 << Bits>(p.partition.tables, [&](const Share& share) {
      if (!p.partition.is_accepted(share.segment)) return;
      const auto& classifier = p.partition.classifiers[share.segment];
      fill<Threads>(share.status, share.status_words);
      local.counters.clear();
      classifier.template copy_tree<Threads>(local.tree);
      barrier();
      classifier.with_digits(p.order, local.tree, [&](auto digit_of) {
        if (p.partition.stride) {
          for_each_sample(share, p.partition.stride, salt_of(share.keys, p.partition.salts_samples),
                          [&](WordFor<Key> key) { local.counters.count(digit_of(key)); });
        } else {
          for_each_key<Threads, kLoadsInFlight>(share.keys, share.size, digit_of,
                                                [&](u32 digit, u32) { local.counters.count(digit); });
        }
      });
      barrier();
      local.counters.add_to(share.totals);
      barrier();
    });
  }

 private:
  // Pairs of neighbours would halve the memory accesses, but where neighbours are alike the slack would be too little.
  template <class Visit>
  static DPSORT_INLINE void for_each_sample(const Share& share, u32 stride, u32 salt, Visit visit) {
    const u32 samples = share.size / stride;
    const u32 own_hashes = salt + group_id() * samples;  // Or on keys with a period, all groups would err alike.
    for (u32 first = thread_id(); first < samples; first += kLoadsInFlight * Threads) {
      WordFor<Key> keys[kLoadsInFlight];
      DPSORT_UNROLL
      for (u32 step = 0; step < kLoadsInFlight; ++step) {
        const u32 stratum = min(first + step * Threads, samples - 1);
        keys[step] = share.keys[stratum * stride + multiply_high(jitter(own_hashes + stratum), stride)];
      }
      DPSORT_UNROLL
      for (u32 step = 0; step < kLoadsInFlight; ++step) {
        if (first + step * Threads < samples) visit(keys[step]);
      }
    }
  }
};

}  // namespace dpsort
