// Orders a run by interpolation: estimates where each key belongs, deals the keys into bins of a few by that estimate,
// and lets sorting networks do the rest. Crowded bins stretch the estimates, or else end the attempt.
#pragma once

#include "core/rank_range.hpp"
#include "core/scan.hpp"
#include "sort/runs/words.hpp"

namespace dpsort {

template <u32 Threads, u32 Items>
class Interpolation {
  static_assert(Threads * Items < 1 << 16, "a start and a count share a word");
  static_assert(Items % 4 == 0);

 public:
  static constexpr u32 kBinsPerThread = 4;
  static constexpr u32 kBins = Threads * kBinsPerThread;

  struct Local {
    alignas(16) u32 bins[kBins];
    GroupScan<u32, Threads> scan;

    // With a barrier to follow.
    void clear() {
      Bytes16* vectors = reinterpret_cast<Bytes16*>(bins);
      DPSORT_UNROLL
      for (u32 first = 0; first < kBins / 4; first += Threads) vectors[first + thread_id()] = {};
    }
  };

  static u32 place_of(u32 item) { return item * Threads + thread_id(); }

  // Where the span leaves room, estimates include the place. That makes them exact, and spreads equal keys over bins.
  template <class Rank>
  DPSORT_INLINE Interpolation(Local& local, const Rank (&ranks)[Items], RankRange<Rank> range, u32 size)
      : local_(local), size_(size) {
    const u32 unused_bits = leading_zeros((range.high - range.low) | 1), place_bits = bit_width((size - 1) | 1);
    const u32 needed_bits = kBitsIn<Rank> - unused_bits + place_bits;
    const bool is_exact = needed_bits <= 32;
    format_ = {is_exact ? 32 - needed_bits : 0, (1u << place_bits) - 1, !is_exact,
               is_exact ? 32 - needed_bits + place_bits : 0};
    const u32 place_unit = is_exact ? 1u << format_.place_shift : 0;
    const auto leading = [&](Rank rank) { return u32((rank - range.low) << unused_bits >> (kBitsIn<Rank> - 32)); };
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) estimates_[item] = leading(ranks[item]) + scaled_place(item, place_unit);
    slope_ = (kBins << 16) / (((leading(range.high) + (size - 1) * place_unit) >> 16) + 1);
  }

  // Leaves the words sorted, unless it returns false. The bins must be clear.
  DPSORT_INLINE bool sort(OrderWords<Threads, Items>& words) {
    if (!open_bins(kCrowd)) {
      u32 stretches = 0;
      DPSORT_NO_UNROLL
      do {
        if (stretches++ == kStretches) return false;
        stretch();
      } while (!open_bins(2 * kCrowd));
    }
    deal(words);
    words.pad(size_);
    barrier();
    words.sort_nearly_sorted(size_);
    return true;
  }

  WordFormat format() const { return format_; }

 private:
  static constexpr u32 kStretches = 2;
  static constexpr u32 kCrowd = 24;
  static constexpr u32 kHalf = 1 << 16;  // Runs are shorter than this, so two numbers share a word.

  // In this form the compiler keeps no register for each item's place.
  static u32 scaled_place(u32 item, u32 unit) { return item * (Threads * unit) + thread_id() * unit; }
  u32 bin(u32 item) const { return multiply_high(estimates_[item], slope_); }

  // Calls use(item, fetch(item)) for this thread's keys, with a few fetches in flight.
  template <class Fetch, class Use>
  DPSORT_INLINE void for_each_item(Fetch fetch, Use use) {
    const u32 held = opaque((size_ + (Threads - 1 - thread_id())) / Threads);
    DPSORT_UNROLL
    for (u32 first = 0; first < Items; first += 4) {
      if (first + 4 <= held) {
        u32 fetched[4];
        DPSORT_UNROLL
        for (u32 step = 0; step < 4; ++step) fetched[step] = fetch(first + step);
        DPSORT_UNROLL
        for (u32 step = 0; step < 4; ++step) use(first + step, fetched[step]);
      } else if (first < held) {
        DPSORT_UNROLL
        for (u32 item = first; item < first + 3; ++item) {
          if (item < held) use(item, fetch(item));
        }
      }
    }
  }

  // Counts, and turns the counts into starts. If a bin is crowded, each keeps its count too, and the answer is false.
  DPSORT_INLINE bool open_bins(u32 crowd) {
    for_each_item([&](u32 item) { return bin(item); }, [&](u32, u32 bin) { local_add(local_.bins + bin, 1); });
    barrier();
    u32* stored = local_.bins + thread_id() * kBinsPerThread;
    u32 own[kBinsPerThread], total = 0, most = 0;
    load_words(own, stored);
    DPSORT_UNROLL
    for (u32 bin = 0; bin < kBinsPerThread; ++bin) {
      total += own[bin];
      most = greater(most, own[bin]);
    }
    u32 start = local_.scan.exclusive_sum(total + (most > crowd ? kHalf : 0)) % kHalf;
    const u32 count_unit = local_.scan.total() >= kHalf ? kHalf : 0;
    DPSORT_UNROLL
    for (u32 bin = 0; bin < kBinsPerThread; ++bin) {
      const u32 count = own[bin];
      own[bin] = start + count * count_unit;
      start += count;
    }
    store_words(stored, own);
    barrier();
    return count_unit == 0;
  }

  // Gives each bin a part of the scale in proportion to its keys.
  DPSORT_INLINE void stretch() {
    const u32 unit = ~0u / size_;
    for_each_item([&](u32 item) { return local_.bins[bin(item)]; },
                  [&](u32 item, u32 bin) {
                    estimates_[item] =
                        bin % kHalf * unit + multiply_high(estimates_[item] * slope_, bin / kHalf * unit);
                  });
    slope_ = kBins;
    format_ = {0, format_.place_mask, true, 0};
    barrier();
    local_.clear();
    barrier();
  }

  DPSORT_INLINE void deal(OrderWords<Threads, Items>& words) {
    const u32 place_unit = format_.may_tie, kept_bits = ~(format_.place_mask * place_unit);
    for_each_item(
        [&](u32 item) { return local_add(local_.bins + bin(item), 1); },
        [&](u32 item, u32 slot) { words[slot] = (estimates_[item] & kept_bits) | scaled_place(item, place_unit); });
  }

  Local& local_;
  const u32 size_;
  WordFormat format_;
  u32 slope_;
  u32 estimates_[Items];
};

}  // namespace dpsort
