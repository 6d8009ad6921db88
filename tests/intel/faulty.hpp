// A kernel that breaks one rule, chosen at run time, for test_interpreter.py. It takes two groups.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Threads>
struct Faulty {
  struct Params {
    u32 fault;
    u32* input;  // Each thread's id.
    u32* result;
    u32* scratch;
  };
  struct Local {
    u32 words[Threads];
  };

  static void run(const Params& p, Local& local) {
    const u32 thread = thread_id(), own = p.input[thread];
    u32& result = p.result[group_id() * Threads + thread];
    switch (p.fault) {
      case 0:
        result = p.input[own + 1];
        break;
      case 1:
        local.words[own + 1] = own;
        break;
      case 2:
        global_add(global_pointer<u32>(reinterpret_cast<u64>(p.scratch) + own), 1u);
        break;
      case 3:
        p.input[thread] = 7;
        break;
      case 4:
        result = local.words[own];
        break;
      case 5:
        result = p.input[local.words[own] % Threads];
        break;
      case 6:
        if (p.scratch[own] > 5) barrier();
        break;
      case 7:
        local.words[own / 2] = own;
        barrier();
        result = local.words[own / 2];
        break;
      case 8:
        local.words[own] = own;
        local_add(&local.words[Threads - 1 - own], 1);
        break;
      case 9:
        if (own < 32) barrier();
        break;
      case 10:
        p.scratch[own] = group_id();
        break;
      default:
        local.words[own] = 3 * own;
        barrier();
        result = local.words[Threads - 1 - own] + group_id();
    }
  }
};

}  // namespace dpsort
