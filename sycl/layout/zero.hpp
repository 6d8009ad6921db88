// Zeroes counters.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Threads>
struct Zero {
  struct Params {
    Bytes16* target;
    u64 vectors;
    const u32* times;  // If given, the target is that many times as long.
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    const u64 vectors = p.times ? *p.times * p.vectors : p.vectors, stride = u64(group_count()) * Threads;
    for (u64 place = group_id() * Threads + thread_id(); place < vectors; place += stride) p.target[place] = {};
  }
};

}  // namespace dpsort
