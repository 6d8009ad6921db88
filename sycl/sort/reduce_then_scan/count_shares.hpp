// The first launch of a pass of reduce-then-scan: how many keys of each share have each digit.
#pragma once

#include "core/fill.hpp"
#include "sort/reduce_then_scan/shares.hpp"

namespace dpsort {

template <class Order, u32 Threads>
class CountShares {
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  static constexpr u32 kCopies = 16;  // Of each counter, so that few lanes meet in a bank.
  static constexpr u32 kVectorsPerDigit = kCopies / 4;
  static constexpr u32 kVectors = kDigitValues * kVectorsPerDigit;
  static_assert(kVectors % Threads == 0);

 public:
  using Params = ShareParams<Order>;
  struct Local {
    alignas(16) u32 counters[kDigitValues][kCopies];
    u32 varying_digits;
  };

  static void run(const Params& p, Local& local) {
    u64 source = p.columns.keys.source.address(p.row());
    if (p.pass > 0) {
      const Segment row = p.row_with_passes();
      if ((row.ranked_passes >> p.pass & 1) == 0) return;
      source = row.buffers_of(p.pass).keys_in;
    }
    const Key* keys = global_pointer<const Key>(source);
    const RadixKey model = p.order.radix_key(keys[0]);
    for_each_own_vector(local, [](u32, Bytes16& counters) { counters = {}; });
    if (thread_id() == 0) local.varying_digits = 0;
    barrier();

    // Backwards, so that the scatter finds its first keys in the cache.
    RadixKey varying_bits = 0;
    for_each_key<Threads, kLoadsInFlight, From::kLast>(
        keys + p.begin(), p.end() - p.begin(), [&](WordFor<Key> key, u32) {
          const RadixKey radix_key = p.order.radix_key(key);
          local_add(&local.counters[digit_at(radix_key, p.shift)][thread_id() % kCopies], 1);
          varying_bits |= radix_key ^ model;
        });
    if (p.pass == 0) {
      const u32 varying = subgroup_or(nonzero_digits<kDigitBits>(varying_bits >> p.shift));
      if (lane_id() == 0) local_or(&local.varying_digits, varying);
    }
    barrier();

    if (p.pass == 0 && thread_id() == 0) p.varying_digits[group_id()] = local.varying_digits;
    for_each_own_vector(local, [&](u32 vector, Bytes16 counters) {
      u32 sum = counters.words[0] + counters.words[1] + counters.words[2] + counters.words[3];
      for (u32 mask = 1; mask < kVectorsPerDigit; mask *= 2) sum += shuffle_xor(sum, mask);
      if (vector % kVectorsPerDigit == 0) p.counts[u64(group_id()) * kDigitValues + vector / kVectorsPerDigit] = sum;
    });
  }

 private:
  template <class Visit>
  static DPSORT_INLINE void for_each_own_vector(Local& local, Visit visit) {
    DPSORT_UNROLL
    for (u32 first = 0; first < kVectors; first += Threads)
      visit(first + thread_id(), reinterpret_cast<Bytes16*>(local.counters)[first + thread_id()]);
  }
};

}  // namespace dpsort
