// Orders any run in local memory, a digit at a time. The keys stay put, and the passes permute their places.
#pragma once

#include "sort/ranking.hpp"
#include "sort/runs/words.hpp"

namespace dpsort {

// Lives in local memory.
template <u32 Threads, u32 Items>
class LocalRadixSort {
 public:
  // radix_key_at(place) gives a key's rank. Leaves the places in the words, in order.
  template <class RadixKeyAt>
  DPSORT_INLINE WordFormat sort(OrderWords<Threads, Items>& places, u32 size, RadixKeyAt radix_key_at) {
    const u32 items = divide_up(size, Threads);
    if (thread_id() == 0) varying_passes_ = 0;
    barrier();
    const auto first = radix_key_at(0);
    decltype(radix_key_at(0)) varying_bits = 0;
    for (u32 place = thread_id(); place < items * Threads; place += Threads) {
      places[place] = place;
      if (place < size) varying_bits |= radix_key_at(place) ^ first;
    }
    const u32 passes = subgroup_or(nonzero_digits<kBits>(varying_bits));
    if (lane_id() == 0) local_or(&varying_passes_, passes);
    barrier();

    for (u32 left = varying_passes_, shift = 0; left; left /= 2, shift += kBits) {
      if (left % 2 == 0) continue;
      // Places past the run's end take the last digit, and so stay last.
      order_by(places, items,
               [&](u32 place) { return place < size ? u32(radix_key_at(place) >> shift) & kLast : kLast; });
    }
    return {0, ~0u, false, 0};
  }

 private:
  static constexpr u32 kBits = DigitRanking<Threads>::kBits;
  static constexpr u32 kLast = DigitRanking<Threads>::kValues - 1;

  template <class DigitAt>
  DPSORT_INLINE void order_by(OrderWords<Threads, Items>& places, u32 items, DigitAt digit_at) {
    const u32 first = subgroup_id() * kLanes * items + lane_id();
    u32 entries[Items] = {};  // A place and its digit. Left unset, they would hold registers throughout the kernel.
    ranking_.clear();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item >= items) continue;
      const u32 place = places[first + item * kLanes], digit = digit_at(place);
      ranking_.count(digit);
      entries[item] = place << kBits | digit;
    }
    barrier();
    const u32 bin_size = ranking_.bin_size();
    ranking_.set_cursors(ranking_.scan_bins(bin_size, items * Threads, bin_size));
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item < items) places[ranking_.claim_by_ballots(entries[item] & kLast)] = entries[item] >> kBits;
    }
    barrier();
  }

  DigitRanking<Threads> ranking_;
  u32 varying_passes_;
};

}  // namespace dpsort
