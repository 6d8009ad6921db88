// A least-significant-digit radix sort in which no group waits for another within a pass (Merrill and Grimshaw).
//
// A segment is cut into shares, about one for each compute unit, and a pass has two phases. In the first, a group counts
// the digits of its share. In the second, it scans all shares' counts and scatters its own. That reads the keys twice,
// where onesweep reads them once, but a group that owns a long share can write whole sectors.
//
// The first count also finds which digits vary, and the other passes are skipped. Rows get a launch for each phase.
// Segments that a kernel has listed are often none, so one launch takes all their phases.
#pragma once

#include "core/key_order.hpp"
#include "core/phases.hpp"
#include "sort/reduce_then_scan/sector_scatter.hpp"
#include "sort/reduce_then_scan/share_counts.hpp"
#include "sort/work_lists.hpp"

namespace dpsort {

template <class Order, class Value, ScatterPolicy Policy>
class ReduceThenScan {
  using Key = typename Order::Key;
  using Scatter = SectorScatter<Order, Value, Policy>;
  static constexpr u32 kThreads = Policy.tile.threads;

 public:
  struct Params {
    Columns columns;
    SegmentList listed;  // Its tiles are the shares. For rows, only their size is given.
    u32 shares_per_row;
    u32* counts;          // [share][digit]
    u32* varying_digits;  // For each share, a bit for each pass.
    Phases phases;
    Order order;
    u32 first_bit;
    u32 digit_passes;
    bool in_place;
    u32 opaque_zero;  // A zero that the compiler can't see through.
    u32 prefetches;
  };
  struct Local {
    union {
      ShareCounter<Order, kThreads> counter;
      ShareScan<kThreads> table;
      typename Scatter::Local scatter;
    };
    GroupScan<u32, kDigitValues> scan;
    ScatterShare share;
    u32 ticket;
  };

  static void run(const Params& p, Local& local) {
    TablesInUse* in_use = p.listed.in_use;
    p.phases.run(
        in_use ? uniform(in_use->tiles) : u32(p.columns.rows) * p.shares_per_row, local.ticket,
        [&](u32 phase) { return phase < 2 || !in_use || uniform(in_use->running_passes) >> phase / 2 & 1; },
        [&](u32 phase, u32 share) { ReduceThenScan(p, local, share, phase / 2).take(phase % 2); });
  }

 private:
  const Params& p_;
  Local& local_;
  const u32 share_;
  const u32 pass_;
  Segment segment_;
  u32 shares_;  // Of the segment.

  DPSORT_INLINE ReduceThenScan(const Params& p, Local& local, u32 share, u32 pass)
      : p_(p), local_(local), share_(share), pass_(pass) {
    if (p.listed.in_use) {
      segment_ = p.listed.segments[p.listed.segment_of_tile[share]];
      shares_ = divide_up(u32(segment_.length), p.listed.tile_size);
    } else {
      const u32 row = share / p.shares_per_row;
      segment_ = p.columns.row(row);
      segment_.first_tile = row * p.shares_per_row;
      shares_ = p.shares_per_row;
    }
  }

  DPSORT_INLINE void take(bool scatters) {
    const bool is_first_count = pass_ == 0 && !scatters;
    segment_.ranked_passes = is_first_count ? 1 : uniform(running_passes());
    if (p_.listed.in_use && pass_ == 0 && scatters && share_ == segment_.first_tile && thread_id() == 0) {
      global_or(&p_.listed.in_use->running_passes, segment_.ranked_passes);
    }
    if ((segment_.ranked_passes >> pass_ & 1) == 0) return;
    scatters ? scatter(own_share()) : count(own_share());
  }

  // A pass that is needed only to change buffers orders by its digit all the same, which is constant or sorted.
  DPSORT_INLINE u32 running_passes() const {
    constexpr u32 kDepth = 5;
    u32 varying = 0;
    DPSORT_NO_UNROLL
    for (u32 first = lane_id(); first < shares_; first += kDepth * kLanes) {
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        varying |= p_.varying_digits[segment_.first_tile + lesser(first + step * kLanes, shares_ - 1)];
      }
    }
    varying = subgroup_or(varying);
    return varying | segment_.copies_needed(varying, p_.in_place, p_.columns.widens_values());
  }

  DPSORT_INLINE ScatterShare own_share() const {
    const PassBuffers buffers = segment_.buffers_of(pass_);
    const u32 begin = (share_ - segment_.first_tile) * p_.listed.tile_size;
    return {.buffers = buffers,
            .first_index = segment_.first_index,
            .begin = begin,
            .end = lesser(begin + p_.listed.tile_size, u32(segment_.length)),
            .shift = p_.first_bit + lesser(pass_, p_.digit_passes - 1) * kDigitBits,
            .writes_keys = kIsNothing<Value> || p_.columns.keep_keys || !buffers.is_last,
            .widens_values = buffers.is_last && p_.columns.widens_values()};
  }

  DPSORT_INLINE void count(const ScatterShare& share) const {
    const Key* keys = global_pointer<const Key>(share.buffers.keys_in);
    const u32 varying = local_.counter.count(p_.order, keys + share.begin, share.end - share.begin, share.shift,
                                             p_.order.radix_key(keys[0]), p_.counts + u64(share_) * kDigitValues);
    if (pass_ == 0 && thread_id() == 0) p_.varying_digits[share_] = varying & ((1u << p_.digit_passes) - 1);
  }

  DPSORT_INLINE void scatter(const ScatterShare& share) const {
    Scatter scatter(p_.order, local_.scatter, share);
    if (thread_id() == 0) local_.share = share;
    const u32* counts = p_.counts + u64(segment_.first_tile) * kDigitValues;
    const u32 place = local_.table.place_of_digit(counts, shares_, share_ - segment_.first_tile, local_.scan);
    scatter.run(local_.share, place, p_.opaque_zero, p_.prefetches);
  }
};

}  // namespace dpsort
