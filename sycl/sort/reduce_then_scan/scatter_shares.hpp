// The second launch of a pass of reduce-then-scan: a group finds where its share's digits go, and scatters its keys.
//
// Each group scans the table of counts for itself, which takes less time than a launch that does so once.
#pragma once

#include "sort/reduce_then_scan/sector_scatter.hpp"
#include "sort/reduce_then_scan/shares.hpp"

namespace dpsort {

template <class Order, class Value, ScatterPolicy Policy>
class ScatterShares {
  using Scatter = SectorScatter<Order, Value, Policy>;
  static constexpr u32 kRowVectors = kDigitValues / 4;
  // The last threads sum no counts, and work out the buffers meanwhile.
  static constexpr u32 kRowsAtOnce = Policy.tile.threads / kRowVectors - 1;
  static constexpr u32 kSummingSubgroups = kRowsAtOnce * kRowVectors / kLanes;
  static_assert(Policy.tile.threads % kRowVectors == 0);

 public:
  using Params = ShareParams<Order>;
  struct Sums {
    alignas(16) u32 of_all[kRowsAtOnce][kDigitValues];
    alignas(16) u32 of_earlier[kRowsAtOnce][kDigitValues];
  };
  struct Local {
    union {
      Sums sums;
      typename Scatter::Local scatter;
    };
    GroupScan<u32, kDigitValues> scan;
    ScatterShare share;
  };

  static void run(const Params& p, Local& local) {
    const u32 subgroup = uniform(subgroup_id());
    if (subgroup < kSummingSubgroups) sum_counts(p, local.sums);
    if (subgroup == kSummingSubgroups) describe_share(p, local.share);
    barrier();
    if (uniform(local.share.end) == 0) return;

    Scatter scatter(p.order, local.scatter, local.share, p.shift);
    u32 of_all = 0, of_earlier = 0;
    if (thread_id() < kDigitValues) {
      DPSORT_UNROLL
      for (u32 row = 0; row < kRowsAtOnce; ++row) {
        of_all += local.sums.of_all[row][thread_id()];
        of_earlier += local.sums.of_earlier[row][thread_id()];
      }
    }
    scatter.run(local.scan.exclusive_sum(of_all) + of_earlier, p.opaque_zero, p.prefetches);
  }

 private:
  static DPSORT_INLINE void sum_counts(const Params& p, Sums& sums) {
    constexpr u32 kDepth = divide_up(Policy.summed_shares, kRowsAtOnce);
    const u32 own_share = group_id() - p.first_share();
    const u64 table = reinterpret_cast<u64>(p.counts + u64(p.first_share()) * kDigitValues);
    Bytes16 of_all = {}, of_earlier = {};
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < p.shares_per_row; first += kDepth * kRowsAtOnce) {
      const Bytes16* column =
          global_pointer<const Bytes16>(table + (first * kRowVectors + thread_id()) * sizeof(Bytes16));
      const auto share_of = [&](u32 step) { return first + step * kRowsAtOnce + thread_id() / kRowVectors; };
      Bytes16 loaded[kDepth];
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step)
        loaded[step] = share_of(step) < p.shares_per_row ? column[step * kRowsAtOnce * kRowVectors] : Bytes16{};
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        DPSORT_ALWAYS_UNROLL
        for (u32 word = 0; word < 4; ++word) of_all.words[word] += loaded[step].words[word];
        if (share_of(step) < own_share) of_earlier = of_all;
      }
    }
    reinterpret_cast<Bytes16*>(sums.of_all)[thread_id()] = of_all;
    reinterpret_cast<Bytes16*>(sums.of_earlier)[thread_id()] = of_earlier;
  }

  // A pass that is skipped gets an empty share.
  static DPSORT_INLINE void describe_share(const Params& p, ScatterShare& share) {
    const Segment row = p.row_with_passes();
    const PassBuffers buffers = row.buffers_of(p.pass);
    if (lane_id() > 0) return;
    share = Scatter::aligned({.buffers = buffers,
                              .begin = p.begin(),
                              .end = row.ranked_passes >> p.pass & 1 ? p.end() : 0,
                              .writes_keys = kIsNothing<Value> || p.columns.keep_keys || !buffers.is_last,
                              .widens_values = buffers.is_last && p.columns.widens_values()});
  }
};

}  // namespace dpsort
