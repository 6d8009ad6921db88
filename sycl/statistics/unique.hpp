// `unique` after its sort: a key that differs from the one before it starts a set, and a scan numbers the sets.
#pragma once

#include "core/device_scan.hpp"
#include "core/grid.hpp"
#include "core/items.hpp"
#include "core/key_order.hpp"
#include "core/rows.hpp"

namespace dpsort {

template <class Count>
struct UniqueResults {
  u64 size;  // Of all but the inverse. Later sets are left out.
  Rows values;
  IndexRows firsts;
  IndexRows inverse;
  IndexRows counts;
  Count* starts;  // Where `counts` is present: of size + 1 sets, among the sorted keys.
  Count* total;   // Zeroed.
};

// A complex key has two `Parts`.
template <class Order, u32 Parts, class Count, u32 Threads, u32 Items>
class NumberSets {
 public:
  using Part = typename Order::Key;

  struct Params {
    Order order;
    bool nans_are_equal;
    const Part* sorted;
    IndexRows sorted_indices;
    u64 length;
    DeviceScan<Count> scan;
    UniqueResults<Count> results;
    u32* sets;  // If not null, it takes each sorted key's set, for ScatterSets to write the inverse.
  };
  struct Local {
    ThreadSums<u32, Threads> sums;
    typename DeviceScan<Count>::Local scan;
  };

  // Each sub-group has a stretch of the tile, and takes adjacent keys at each step.
  static void run(const Params& p, Local& local) {
    const u32 tile = p.scan.template take_tile<Threads>(local.scan);
    const u64 first = u64(tile) * kTile + thread_id() / kWidth * kWidth * Items + thread_id() % kWidth;
    const u32 marks = Threads > 1 ? mark_starts(p, first) : 0;
    const Sums<u32> sums = local.sums.of(Threads > 1 ? popcount(marks) : count_starts(p, first));
    Count sets = p.scan.template sum_before<Threads>(local.scan, tile, sums.total,
                                                     [&](u32 other) { return count_starts(p, u64(other) * kTile); });
    if constexpr (Threads > 1) sets += shuffle(sums.before, 0);
    for (u32 item = 0; item < Items; ++item) {
      const u64 place = first + item * kWidth;
      const bool starts = Threads > 1 ? marks >> item & 1 : starts_set(p, place);
      u32 lanes = starts, earlier = 0;
      if constexpr (Threads > 1) lanes = ballot(starts), earlier = popcount(lanes & lanes_below());
      if (place < p.length) write(p, place, sets + earlier + starts - 1, starts);
      sets += popcount(lanes);
    }
  }

 private:
  static constexpr u32 kWidth = min(Threads, kLanes), kTile = Threads * Items;

  static DPSORT_INLINE bool starts_set(const Params& p, u64 place) {
    const u64 at = min(place, p.length - 1);  // With no branch, a thread's loads overlap.
    bool differs = false, is_nan = false, follows_nan = false;
    DPSORT_ALWAYS_UNROLL
    for (u32 part = 0; part < Parts; ++part) {
      const auto own = p.order.radix_key(p.sorted[at * Parts + part]);
      const auto before = p.order.radix_key(p.sorted[(at - (at > 0)) * Parts + part]);
      differs |= own != before;
      is_nan |= is_nan_key(p.order, own);
      follows_nan |= is_nan_key(p.order, before);
    }
    return place == 0 || (place == at && (is_nan ? !(follows_nan && p.nans_are_equal) : differs));
  }

  static DPSORT_INLINE u32 mark_starts(const Params& p, u64 first) {
    static_assert(Threads == 1 || Items <= kBitsIn<u32>, "one word has a bit for each item");
    u32 marks = 0;
    _Pragma("unroll 8") for (u32 item = 0; item < Items; ++item) marks |= u32(starts_set(p, first + item * kWidth))
                                                                          << item;
    return marks;
  }

  // In a whole tile.
  static DPSORT_INLINE u32 count_starts(const Params& p, u64 first) {
    u32 count = 0;
    for (u32 each = 0; each < kTile; ++each) count += starts_set(p, first + each);
    return count;
  }

  static DPSORT_INLINE void write(const Params& p, u64 place, Count set, bool starts) {
    const UniqueResults<Count>& out = p.results;
    const bool needs_index = p.sorted_indices.present() && (!p.sets || (starts && out.firsts.present()));
    const u64 index = needs_index ? p.sorted_indices.row(0).load_unsigned(place) : 0;
    if (p.sets) p.sets[place] = set;
    if (out.inverse.present() && !p.sets) out.inverse.row(0).store(index, set);
    if (starts && set < out.size) {
      DPSORT_ALWAYS_UNROLL
      for (u32 part = 0; part < Parts; ++part) {
        out.values.template row<Part>(0)[u64(set) * Parts + part] = p.sorted[place * Parts + part];
      }
      if (out.firsts.present()) out.firsts.row(0).store(set, index);
    }
    if (starts && set <= out.size && out.counts.present()) out.starts[set] = place;
    if (place + 1 == p.length) *out.total = set + 1;
  }
};

// The items are grouped by the high bits of their indices, which are all different. So a group's items are just those
// of its own stretch of the inverse, and it puts them in order in local memory.
template <u32 Threads, u32 Items>
struct ScatterSets {
  static constexpr u32 kTile = Threads * Items;

  struct Params {
    const u32* indices;
    const u32* sets;
    u32 length;
    IndexRows inverse;
  };
  struct Local {
    u32 sets[kTile];
  };

  static void run(const Params& p, Local& local) {
    const u32 first = group_id() * kTile + thread_id();
    u32 indices[Items], sets[Items];
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 place = min(first + item * Threads, p.length - 1);
      indices[item] = p.indices[place], sets[item] = p.sets[place];
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (first + item * Threads < p.length) local.sets[indices[item] % kTile] = sets[item];
    }
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (first + item * Threads < p.length)
        p.inverse.row(0).store(first + item * Threads, local.sets[item * Threads + thread_id()]);
    }
  }
};

// Writes the counts, the padding and the number of sets.
template <class Count, u32 Threads>
struct FinishSets {
  struct Params {
    UniqueResults<Count> results;
    u32 key_size;
    u64 length;
    bool pads;
    IndexRows total;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    constexpr u32 kRun = Threads == 1 ? 1024 : 1;  // A CPU's work-item keeps to whole cache lines.
    const u64 total = *p.results.total, end = p.pads ? p.results.size : min(total, p.results.size);
    if (group_id() == 0 && thread_id() == 0) p.total.row(0).store(0, total);
    for_each_item<Threads>(divide_up<u64>(end, kRun), [&](u64 run) {
      for (u64 set = run * kRun; set < min((run + 1) * kRun, end); ++set) finish(p, set, total);
    });
  }

 private:
  static DPSORT_INLINE void finish(const Params& p, u64 set, u64 total) {
    const UniqueResults<Count>& out = p.results;
    if (out.counts.present()) {
      out.counts.row(0).store(set,
                              set < total ? (set + 1 < total ? out.starts[set + 1] : p.length) - out.starts[set] : 0);
    }
    if (set < total) return;
    store_item(out.values.address(0), set, p.key_size, {});
    if (out.firsts.present()) out.firsts.row(0).store(set, -1);
  }
};

}  // namespace dpsort
