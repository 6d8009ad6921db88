// A work-group sorts distinct items in its local memory.
//
// An item's position is the number of items that precede it. A few are all compared with each other. More are first
// scattered into bins by their leading bits, and compared within each bin. If a bin is overfull, they are merged.
#pragma once

#include "core/debug.hpp"
#include "core/fill.hpp"
#include "core/key_range.hpp"
#include "core/scan.hpp"
#include "core/subgroup_sort.hpp"

namespace dpsort {

inline constexpr u32 kFewItems = 4 * kLanes;

// For up to `Most` items. A lane group takes each, so it needs no barrier.
template <u32 Threads, u32 Most, class Item>
DPSORT_INLINE void sort_by_counting(u32 thread, const Item* items, u32 count, Item* sorted) {
  constexpr u32 kGroup = Threads / Most;
  static_assert(Threads % Most == 0 && kLanes % kGroup == 0, "the items take whole lane groups");

  DPSORT_ASSERT(count <= Most);
  if (thread / kLanes * (kLanes / kGroup) >= count) return;
  const Item own = items[min(thread / kGroup, count - 1)];
  u32 position = 0;
  _Pragma("unroll 4") for (u32 other = thread % kGroup; other < count; other += kGroup) {
    position += items[other].precedes(own);
  }
  DPSORT_UNROLL
  for (u32 step = 1; step < kGroup; step *= 2) position += shuffle_xor(position, step);
  if (thread % kGroup == 0 && thread / kGroup < count) sorted[position] = own;
}

// Lives in local memory.
template <class RadixKey, u32 Threads>
class BlockSort {
 public:
  using Item = IndexedKey<RadixKey>;

  DPSORT_INLINE Item* sort_few(const Item* items, u32 count) {
    sort_by_counting<Threads, kFewItems>(thread_id(), items, count, few_);
    barrier();
    return few_;
  }

  // Returns where they are in order. A barrier comes before the first use of `alternate`, and one at the end.
  DPSORT_INLINE Item* sort(Item* items, Item* alternate, u32 count, u32 row_length) {
    if (count <= kFewItems) return sort_few(items, count);

    KeyRange<RadixKey> keys;
    for_each(count, [&](u32 slot) { keys.include(items[slot].key); });
    fill<Threads>(bins_, kBins);
    keys = range_.join(keys);
    const bool all_tie = keys.low == keys.high;
    const u32 shift = max(bit_width(all_tie ? row_length : keys.high - keys.low), kBinBits) - kBinBits;
    const auto bin_of = [=](Item item) { return u32((all_tie ? item.index : item.key - keys.low) >> shift); };
    for_each(count, [&](u32 slot) { local_add(bins_ + bin_of(items[slot]), 1); });
    barrier();

    if (scan_bins() == Overfull::kSome) {
      DPSORT_COUNT(kWinnersMerged);
      return merge_sort(items, alternate, count);
    }
    for_each(count, [&](u32 slot) { alternate[local_add(bins_ + bin_of(items[slot]), 1)] = items[slot]; });
    barrier();

    for_each(count, [&](u32 slot) {
      const Item own = alternate[slot];
      const u32 first = bin_of(own) ? bins_[bin_of(own) - 1] : 0, end = bins_[bin_of(own)];
      u32 position = first;
      DPSORT_NO_UNROLL
      for (u32 other = first; other < end; ++other) position += alternate[other].precedes(own);
      items[position] = own;
    });
    barrier();
    return items;
  }

 private:
  static constexpr u32 kBinBits = 10, kBins = 1 << kBinBits, kBinsPerThread = kBins / Threads, kFullestBin = 96;
  static_assert(kBins % Threads == 0, "the threads share the bins evenly");
  enum class Overfull { kNone, kSome };

  template <class Visit>
  static DPSORT_INLINE void for_each(u32 count, Visit visit) {
    DPSORT_NO_UNROLL
    for (u32 slot = thread_id(); slot < count; slot += Threads) visit(slot);
  }

  // An exclusive scan of the counts. Ends with a barrier.
  DPSORT_INLINE Overfull scan_bins() {
    u32* own = bins_ + thread_id() * kBinsPerThread;
    u32 counts[kBinsPerThread], total = 0, fullest = 0;
    DPSORT_UNROLL
    for (u32 bin = 0; bin < kBinsPerThread; ++bin) total += counts[bin] = own[bin], fullest = max(fullest, own[bin]);
    u32 start = scan_.exclusive_sum(total);
    DPSORT_UNROLL
    for (u32 bin = 0; bin < kBinsPerThread; ++bin) own[bin] = start, start += counts[bin];
    return barrier_and_any(fullest > kFullestBin) ? Overfull::kSome : Overfull::kNone;
  }

  // Sub-groups sort runs of 32. In each merge, an item finds its position in the other run by binary search.
  static DPSORT_INLINE Item* merge_sort(Item* from, Item* to, u32 count) {
    DPSORT_NO_UNROLL
    for (u32 first = subgroup_id() * kLanes; first < count; first += Threads) {
      SubgroupSort<RadixKey, 1> run;
      run.load(from + first, count - first);
      run.sort();
      if (first + lane_id() < count) from[first + lane_id()] = run.items[0];
    }
    barrier();
    for (u32 run = kLanes; run < count; run *= 2) {
      for_each(count, [&](u32 slot) {
        const u32 other_run = (slot ^ run) & ~(run - 1);
        u32 ahead = 0;
        for (u32 step = run; step > 0; step /= 2) {
          const u32 probe = other_run + ahead + step - 1;
          if (ahead + step <= run && probe < count && from[probe].precedes(from[slot])) ahead += step;
        }
        to[(slot & ~run) + ahead] = from[slot];
      });
      barrier();
      Item* const merged = to;
      to = from, from = merged;
    }
    return from;
  }

  union {
    Item few_[kFewItems];
    u32 bins_[kBins];
  };
  GroupScan<u32, Threads> scan_;
  GroupRange<RadixKey, Threads> range_;
};

}  // namespace dpsort
