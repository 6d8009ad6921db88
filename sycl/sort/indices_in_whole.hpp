// Ends an argsort across devices. What a device has received is a run from each part, with indices into that part.
// The place of an item among the received tells which part it came from, so only those narrow indices have to travel.
#pragma once

#include "core/bisect.hpp"
#include "core/grid.hpp"
#include "core/rows.hpp"

namespace dpsort {

template <u32 Threads>
struct IndicesInWhole {
  struct Run {
    u64 end;         // Among the received.
    u64 part_start;  // In the whole.
  };
  struct Params {
    IndexRows order;  // The places of the received, sorted by key.
    IndexRows indices_in_parts;
    u64 length;
    Rows runs;
    u32 run_count;
    Rows result;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.length, [&](u64 slot) {
      const u64 place = p.order.row(0).load(slot);
      p.result.template row<i64>(0)[slot] = part_start(p, place) + p.indices_in_parts.row(0).load(place);
    });
  }

 private:
  static u64 part_start(const Params& p, u64 place) {
    const auto ends_before = [&](u32 run) { return p.runs.template row<Run>(run)->end <= place; };
    return p.runs.template row<Run>(bisect(0u, p.run_count - 1, ends_before))->part_start;
  }
};

}  // namespace dpsort
