// All of onesweep in one launch, for segments that kernels have listed. There are often none, and then a single launch
// ends at once, in place of up to twelve.
#pragma once

#include "core/phases.hpp"
#include "sort/choose_passes.hpp"
#include "sort/histogram.hpp"
#include "sort/sweep.hpp"

namespace dpsort {

template <class Order, class Value, class Count, SweepPolicy Policy, u32 HistogramCopies>
class OnesweepInPhases {
  static constexpr u32 kThreads = Policy.tile.threads;
  using Histogram = DigitHistogram<Order, Count, kThreads, HistogramCopies>;
  using Chooser = ChoosePasses<Count, sizeof(typename Order::Key)>;
  using Pass = Sweep<Order, Value, Count, Policy>;
  enum Phase : u32 { kZero, kCount, kChoose, kFirstPass };

 public:
  struct Params {
    typename Pass::Params first_pass;
    Phases phases;
    u32 passes;
    bool in_place;
  };
  struct Local {
    union {
      typename Histogram::Local histogram;
      typename Chooser::Local chooser;
      typename Pass::Local pass;
    };
    Phases::Local phases;
  };

  static void run(const Params& p, Local& local) {
    const SegmentTables<Count>& tables = p.first_pass.tables;
    const u32 segments = uniform(tables.segment_count()), tiles = uniform(tables.tile_count());
    if (group_id() >= tiles) return;
    const auto run_phase = [&](u32 phase, u32 tasks, auto work) {
      return p.phases.run(phase, tasks, local.phases, [&](u32 task) { work(task, tasks); });
    };

    const auto zero = [&](u32 segment, u32) {
      fill<kThreads>(tables.counts_of(segment, 0), tables.digit_passes * kDigitValues);
    };
    const auto count = [&](u32 task, u32 tasks) {
      Histogram::run({tables, p.first_pass.order, p.first_pass.shift}, local.histogram, task, tasks);
    };
    const auto choose = [&](u32 task, u32 tasks) {
      Chooser::run({tables, p.in_place, p.first_pass.widen_values}, local.chooser, task, tasks);
    };
    if (!run_phase(kZero, segments, zero)) return;
    if (!run_phase(kCount, min(tiles, group_count()), count)) return;
    if (!run_phase(kChoose, segments, choose)) return;

    for (u32 number = 0; number < p.passes; ++number) {
      if ((uniform(tables.in_use->running_passes) >> number & 1) == 0) continue;
      typename Pass::Params pass = p.first_pass;
      pass.pass = number;
      pass.shift += number * kDigitBits;
      if (!run_phase(kFirstPass + number, tiles, [&](u32 tile, u32) { Pass::take_tile(pass, local.pass, tile); }))
        return;
    }
  }
};

}  // namespace dpsort
