// `rankdata` after its sort: each key's rank, from its set of equal keys (statistics/sets.hpp).
//
// Ranks are doubled, so that a mean is an integer too, and 0 stands for NaN. A thread takes several keys in step, since
// each has a chain of loads to wait for.
#pragma once

#include "core/any_key.hpp"
#include "core/places.hpp"
#include "layout/scatter.hpp"

namespace dpsort {

// kSpread gives dense ranks from 0 that are shifted up to fill 32 bits, with NaN as the greatest key. Two of those make
// a key with no constant bits in its middle, which a partition sort takes several times as long over.
enum class TieRule : u32 { kAverage, kMin, kMax, kDense, kOrdinal, kSpread };

template <class Order, class Index, u32 Threads, u32 Items>
struct RankKeys {
  struct Params {
    Order order;
    const typename Order::Key* sorted;  // The rows lie back to back, and sets are numbered through all of them.
    u64 rows;
    u64 length;
    const Index* sets;    // Of each sorted key.
    const Index* starts;  // Of each set, and then the end of the last.
    TieRule ties;
    bool omits_nan;            // Or else one makes its whole row NaN.
    IndexRows sorted_indices;  // If absent, the ranks stay in the order of the sorted keys.
    NumberRows ranks;
  };
  struct Local {};

  static void run(const Params& params, Local&) {
    const Params p = params;  // A private copy, which no store can be suspected of changing.
    const u64 tiles = divide_up<u64>(p.length, kWidth * Items);
    for_each_place<Threads>(p.rows, min(tiles * kWidth, p.length), [&](u64 row, u64 thread) {
      rank(p, row, thread / kWidth * kWidth * Items + thread % kWidth);
    });
  }

 private:
  static constexpr u32 kWidth = min(Threads, kLanes);

  static DPSORT_INLINE void rank(const Params& p, u64 row, Index own) {
    const Index first = row * p.length, last = p.length - 1;
    const auto place = [&](u32 item) { return min<Index>(own + item * kWidth, last); };
    const auto set_at = [&](Index at) { return p.sets[first + at]; };
    const auto start_of = [&](Index set) { return p.starts[set] - first; };
    const auto is_nan_at = [&](Index at) { return holds_nan(p.order, p.order.radix_key(p.sorted[first + at])); };
    const bool has_nan = p.ties != TieRule::kSpread && is_nan_at(last);  // NaNs come last.
    Index numbers[Items], indices[Items];
    const auto each = [](auto step) {
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < Items; ++item) step(item);
    };

    each([&](u32 item) { indices[item] = place(item); });
    if (p.sorted_indices.present()) {
      each([&](u32 item) { indices[item] = p.sorted_indices.row(row).load_unsigned(place(item)); });
    }
    if (p.ties != TieRule::kOrdinal) each([&](u32 item) { numbers[item] = set_at(place(item)); });
    if (p.ties == TieRule::kOrdinal) {
      each([&](u32 item) { numbers[item] = 2 * (place(item) + 1); });
    } else if (p.ties == TieRule::kDense) {
      each([&](u32 item) { numbers[item] = 2 * (numbers[item] - set_at(0) + 1); });
    } else if (p.ties == TieRule::kSpread) {
      const u32 shift = 32 - bit_width(u32(set_at(last) - set_at(0)) | 1);
      each([&](u32 item) { numbers[item] = (numbers[item] - set_at(0)) << shift; });
    } else {
      const u32 of_least = p.ties == TieRule::kMin ? 2 : p.ties == TieRule::kAverage;
      each([&](u32 item) {
        numbers[item] = of_least * (start_of(numbers[item]) + 1) + (2 - of_least) * start_of(numbers[item] + 1);
      });
    }
    if (has_nan) each([&](u32 item) { numbers[item] = p.omits_nan && !is_nan_at(place(item)) ? numbers[item] : 0; });
    each([&](u32 item) {
      if (own + item * kWidth <= last) p.ranks.store(row, indices[item], numbers[item]);
    });
  }
};

}  // namespace dpsort
