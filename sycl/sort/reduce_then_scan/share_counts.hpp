// The table between a pass's two phases: how many keys of each share have each digit.
#pragma once

#include "core/scan.hpp"
#include "core/stream.hpp"
#include "sort/counters.hpp"

namespace dpsort {

// Lives in local memory.
template <class Order, u32 Threads>
class ShareCounter {
 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  // Writes one row of the table. Returns a bit for each digit from `shift` up in which a key differs from `model`.
  DPSORT_INLINE u32 count(const Order order, const Key* keys, u32 size, u32 shift, RadixKey model, u32* row) {
    counters_.clear();
    if (thread_id() == 0) varying_digits_ = 0;
    barrier();
    RadixKey varying_bits = 0;
    // Backwards, so that the scatter finds its first keys in the cache.
    for_each_key<Threads, kLoadsInFlight, From::kLast>(keys, size, [&](WordFor<Key> key, u32) {
      const RadixKey radix_key = order.radix_key(key);
      counters_.count(digit_at(radix_key, shift));
      varying_bits |= radix_key ^ model;
    });
    const u32 varying = subgroup_or(nonzero_digits<kDigitBits>(varying_bits >> shift));
    if (lane_id() == 0) local_or(&varying_digits_, varying);
    barrier();
    if (thread_id() < kDigitValues) row[thread_id()] = counters_.total(thread_id());
    return varying_digits_;
  }

 private:
  Counters<kDigitValues, Threads, 16> counters_;
  u32 varying_digits_;
};

// Lives in local memory. Each group scans the table for itself, which takes less time than a launch that does so once.
template <u32 Threads>
class ShareScan {
  static constexpr u32 kVectors = kDigitValues / 4;  // In a row.
  static constexpr u32 kRowsAtOnce = Threads / kVectors;
  static_assert(Threads % kVectors == 0);

 public:
  // Where a share's keys of this thread's digit start. Holds barriers, and its own memory is free after the last.
  DPSORT_INLINE u32 place_of_digit(const u32* table, u32 shares, u32 own_share, GroupScan<u32, kDigitValues>& scan) {
    constexpr u32 kDepth = 5;
    const Bytes16* column = reinterpret_cast<const Bytes16*>(table) + thread_id() % kVectors;
    Bytes16 all = {}, earlier = {};
    DPSORT_NO_UNROLL
    for (u32 first = thread_id() / kVectors; first < shares; first += kDepth * kRowsAtOnce) {
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        const u32 share = first + step * kRowsAtOnce;
        const Bytes16 four = share < shares ? column[share * kVectors] : Bytes16{};
        DPSORT_ALWAYS_UNROLL
        for (u32 word = 0; word < 4; ++word) all.words[word] += four.words[word];
        if (share < own_share) earlier = all;
      }
    }
    reinterpret_cast<Bytes16*>(all_)[thread_id()] = all;
    reinterpret_cast<Bytes16*>(earlier_)[thread_id()] = earlier;
    barrier();
    u32 in_all = 0, in_earlier = 0;
    if (thread_id() < kDigitValues) {
      DPSORT_UNROLL
      for (u32 row = 0; row < kRowsAtOnce; ++row) {
        in_all += all_[row][thread_id()];
        in_earlier += earlier_[row][thread_id()];
      }
    }
    return scan.exclusive_sum(in_all) + in_earlier;
  }

 private:
  alignas(16) u32 all_[kRowsAtOnce][kDigitValues];
  alignas(16) u32 earlier_[kRowsAtOnce][kDigitValues];
};

}  // namespace dpsort
