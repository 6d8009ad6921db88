// `unique` of 8- and 16-bit keys, with no sort: each radix key that a histogram has counted is a set.
//
// Each part of the keys gets a histogram of its own, so nothing needs zeroing. A scan over their sum numbers the sets,
// and the inverse looks each key's number up.
#pragma once

#include "core/digits.hpp"
#include "core/key_order.hpp"
#include "core/thread_sums.hpp"
#include "sort/counters.hpp"
#include "statistics/unique_results.hpp"

namespace dpsort {

// Up to two radix keys are ambiguous: several keys have each, as both zeros do and all NaNs. Such a set takes the bits
// of its first key, so each part notes where that lies.
inline constexpr u32 kAmbiguousKeys = 2;

template <class Bits>
u32 ambiguous_key(const FloatOrder<Bits>& order, u32 which) {
  return which == 0 ? order.flip : order.nan_key;
}
template <class Bits>
u32 ambiguous_key(const IntegerOrder<Bits>&, u32) {
  return ~0u;
}
inline u32 ambiguous_key(const BoolOrder&, u32 which) { return which; }

template <class Order>
struct PartHistograms {
  using Key = typename Order::Key;
  static constexpr u32 kBins = 1 << kBitsIn<Key>;

  Order order;
  const Key* keys;
  u32 length;
  u32 part_length;
  u32 parts;
  u32* counts;  // [part][radix key]
  u32* firsts;  // [part][ambiguous key]: an index, if the part has the key.

  struct Sum {
    u32 count;
    u32 first_part;  // That has the key.
  };

  DPSORT_INLINE Sum sum(u32 bin) const {
    Sum sum{0, 0};
    _Pragma("unroll 16") for (u32 part = 0; part < parts; ++part) {
      sum.count += counts[part * kBins + bin];
      sum.first_part += sum.count == 0;
    }
    return sum;
  }

  DPSORT_INLINE Key first_key(u32 bin, u32 first_part) const {
    DPSORT_ALWAYS_UNROLL
    for (u32 which = 0; which < kAmbiguousKeys; ++which) {
      if (bin == ambiguous_key(order, which)) return keys[firsts[first_part * kAmbiguousKeys + which]];
    }
    if constexpr (Order::kInvertible) return order.key_of(bin);
    return {};
  }
};

// Where local memory has too few counters, neighbouring groups read the same keys, and each counts a slice of the bins.
template <class Order, u32 Threads, u32 Slice, u32 Copies>
struct CountParts {
  static constexpr u32 kBins = PartHistograms<Order>::kBins, kSlices = kBins / Slice;

  struct Params {
    PartHistograms<Order> histograms;
  };
  struct Local {
    Counters<Slice + (kSlices > 1), Threads, Copies> counters;  // The last takes the other slices' keys.
    u32 firsts[kAmbiguousKeys][Threads / kLanes];               // Of each sub-group.
  };

  static void run(const Params& params, Local& local) {
    const PartHistograms<Order> p = params.histograms;  // A private copy, which no store can be suspected of changing.
    const u32 first_bin = group_id() % kSlices * Slice, part = group_id() / kSlices, begin = part * p.part_length;
    local.counters.clear();
    barrier();

    u32 firsts[kAmbiguousKeys] = {~0u, ~0u};
    const auto count = [&](u32 key, u32 place) {
      const u32 bin = p.order.radix_key(key);
      local.counters.count(kSlices > 1 ? min(bin ^ first_bin, Slice) : bin);
      DPSORT_ALWAYS_UNROLL
      for (u32 which = 0; which < kAmbiguousKeys; ++which) {
        firsts[which] = min(firsts[which], bin == ambiguous_key(p.order, which) ? place : ~0u);
      }
    };
    for_each_key<Threads, kLoadsInFlight>(p.keys + begin, min(p.length - begin, p.part_length), count);
    DPSORT_ALWAYS_UNROLL
    for (u32 which = 0; which < kAmbiguousKeys; ++which) {
      const u32 first = subgroup_min(firsts[which]);
      if (lane_id() == 0) local.firsts[which][subgroup_id()] = first;
    }
    barrier();

    for (u32 bin = thread_id(); bin < Slice; bin += Threads) {
      p.counts[part * kBins + first_bin + bin] = local.counters.total(bin);
    }
    for (u32 which = thread_id(); first_bin == 0 && which < kAmbiguousKeys; which += Threads) {
      u32 first = ~0u;
      for (const u32 each : local.firsts[which]) first = min(first, each);
      p.firsts[part * kAmbiguousKeys + which] = begin + first;
    }
  }
};

// A CPU's work-item would mispredict its way through each radix key, so it counts the keys' bits, and then maps those.
template <class Order>
struct SerialCountParts {
  static constexpr u32 kBins = PartHistograms<Order>::kBins;

  struct Params {
    PartHistograms<Order> histograms;
    u32* counts_by_bits;  // [part][key]
  };
  struct Local {};

  static void run(const Params& params, Local&) {
    const PartHistograms<Order> p = params.histograms;  // A private copy, which no store can be suspected of changing.
    const u32 begin = group_id() * p.part_length, end = min(begin + p.part_length, p.length);
    u32* by_bits = params.counts_by_bits + group_id() * kBins;
    u32* counts = p.counts + group_id() * kBins;
    for (u32 bin = 0; bin < kBins; ++bin) by_bits[bin] = counts[bin] = 0;
    for (u32 place = begin; place < end; ++place) ++by_bits[p.keys[place]];
    for (u32 key = 0; key < kBins; ++key) counts[p.order.radix_key(key)] += by_bits[key];

    for (u32 which = 0; which < kAmbiguousKeys; ++which) {
      const u32 bin = ambiguous_key(p.order, which);
      if (bin >= kBins || counts[bin] == 0) continue;
      u32 first = begin;
      while (p.order.radix_key(p.keys[first]) != bin) ++first;
      p.firsts[group_id() * kAmbiguousKeys + which] = first;
    }
  }
};

// Reduce-then-scan over the bins, of which a group has 256. The 8-bit keys' lone group needs only the second launch.
template <class Order, u32 Threads>
class NumberBins {
 public:
  using Histograms = PartHistograms<Order>;

  struct Params {
    Histograms histograms;
    bool only_counts;
    u32* sets_of_groups;
    UniqueResults results;
    u16* numbers;  // For the inverse: each bin's set.
  };
  struct Local {
    ThreadSums<u32, Threads> in_group;
    ThreadSums<u64, Threads> of_groups;
  };

  static void run(const Params& p, Local& local) {
    const u32 first_bin = group_id() * kDigitValues + thread_id() * kOwnBins;
    const bool has_bins = group_id() < kGroups;  // Further groups only share the padding.
    typename Histograms::Sum sums[kOwnBins] = {};
    u32 own_sets = 0;
    for (u32 own = 0; has_bins && own < kOwnBins; ++own) {
      sums[own] = p.histograms.sum(first_bin + own);
      own_sets += sums[own].count > 0;
    }
    const Sums<u32> in_group = local.in_group.of(own_sets);
    if (p.only_counts) {
      if (thread_id() == 0) p.sets_of_groups[group_id()] = in_group.total;
      return;
    }

    const Sums<u32> of_groups = p.sets_of_groups ? sum_groups(p, local) : Sums<u32>{0, in_group.total};
    p.results.template write_total_and_padding<Threads>(of_groups.total, sizeof(typename Order::Key));
    for (u32 own = 0, set = of_groups.before + in_group.before; own < kOwnBins; ++own) {
      if (sums[own].count > 0) write_set(p, set++, first_bin + own, sums[own]);
    }
  }

 private:
  static constexpr u32 kOwnBins = kDigitValues / Threads, kGroups = Histograms::kBins / kDigitValues;
  static_assert(kDigitValues % Threads == 0);

  // One sum has the sets of all groups in its high half, and those of the earlier groups in its low half.
  static DPSORT_INLINE Sums<u32> sum_groups(const Params& p, Local& local) {
    u64 both = 0;
    for (u32 group = thread_id(); group < kGroups; group += Threads) {
      both += u64(p.sets_of_groups[group]) << 32 | (group < group_id() ? p.sets_of_groups[group] : 0);
    }
    both = local.of_groups.of(both).total;
    return {u32(both), u32(both >> 32)};
  }

  static DPSORT_INLINE void write_set(const Params& p, u32 set, u32 bin, typename Histograms::Sum sum) {
    if (p.numbers) p.numbers[bin] = set;
    if (set >= p.results.size) return;
    p.results.values.template row<typename Order::Key>(0)[set] = p.histograms.first_key(bin, sum.first_part);
    if (p.results.counts.present()) p.results.counts.row(0).store(set, sum.count);
  }
};

template <class Order, u32 Threads, u32 Items>
struct LookUpSets {
  struct Params {
    Order order;
    const typename Order::Key* keys;
    u32 length;
    u32 part_length;
    const u16* numbers;
    IndexRows inverse;
  };
  struct Local {};

  static void run(const Params& params, Local&) {
    const Params p = params;  // A private copy, which no store can be suspected of changing.
    const u32 begin = group_id() * p.part_length, end = min(begin + p.part_length, p.length);
    for (u32 first = begin + thread_id(); first < end; first += Items * Threads) {
      u32 sets[Items];
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        sets[item] = p.numbers[p.order.radix_key(p.keys[min(first + item * Threads, end - 1)])];
      }
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (first + item * Threads < end) p.inverse.row(0).store(first + item * Threads, sets[item]);
      }
    }
  }
};

}  // namespace dpsort
