// The team of sycl/core/team.hpp, as a cluster of blocks. The hardware starts a cluster whole or not at all, so no
// member can wait for one that has no room to run.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Members, u32 Threads>
struct Team {
  static constexpr u32 kMembersInGroup = 1;

  static u32 number() { return group_id() / Members; }
  static u32 member() { return group_id() % Members; }
  static u32 thread() { return thread_id(); }
  static u32 subgroup() { return subgroup_id(); }

  static void meet() {
    if constexpr (Members == 1) {
      barrier();
    } else {
      asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" : : : "memory");
    }
  }

  template <class Memory>
  static Memory& own(Memory (&in_group)[kMembersInGroup]) {
    return in_group[0];
  }
  template <class Memory>
  static Memory& first(Memory (&in_group)[kMembersInGroup]) {
    Memory* memory = in_group;
    if constexpr (Members > 1) asm("mapa.u64 %0, %0, 0;" : "+l"(memory));
    return *memory;
  }
  // By a 32-bit address, since many are in flight.
  template <class Memory, class WordIn>
  static u32 read(u32 other, Memory (&in_group)[kMembersInGroup], WordIn word_in) {
    const u32* own = word_in(in_group[0]);
    if constexpr (Members == 1) {
      return *own;
    } else {
      u32 word = __cvta_generic_to_shared(own);
      asm volatile("mapa.shared::cluster.u32 %0, %0, %1; ld.shared::cluster.u32 %0, [%0];"
                   : "+r"(word)
                   : "r"(other)
                   : "memory");
      return word;
    }
  }
};

}  // namespace dpsort
