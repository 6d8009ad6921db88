// Brings numbers from the host inside a launch's arguments, which needs no copy and so can be captured in a graph.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Words>
struct WriteConstants {
  struct Params {
    u64* target;
    u64 words[Words];
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    if (thread_id() != 0) return;
    DPSORT_ALWAYS_UNROLL
    for (u32 word = 0; word < Words; ++word) p.target[word] = p.words[word];
  }
};

}  // namespace dpsort
