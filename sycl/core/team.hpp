// A team: `Members` sets of `Threads` threads that run at the same time, and can reach each other's local memory.
//
// The CUDA backend replaces this header with its team.cuh, where each member is a block of a cluster, and a
// launch may have fewer members, by a power of two. SYCL has no such
// launch, so here the members share one work-group. For that, all of them must call `barrier` equally often.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Members, u32 Threads>
struct Team {
  static constexpr u32 kMembersInGroup = Members;

  static constexpr u32 size() { return Members; }
  static constexpr u32 size_bits() { return log2_of(Members); }
  static u32 number() { return group_id(); }
  static u32 member() { return subgroup_id() / (Threads / kLanes); }
  // Within the member.
  static u32 thread() { return thread_id() % Threads; }
  static u32 subgroup() { return subgroup_id() % (Threads / kLanes); }

  // Shows the others what each member has put in its own memory.
  static void meet() { barrier(); }
  // A last meeting in two halves. No member may end while another still reads its memory.
  static void stop_reading() {}
  static void wait_for_others() {}

  template <class Memory>
  static Memory& own(Memory (&in_group)[kMembersInGroup]) {
    return in_group[member()];
  }
  template <class Memory, class WordIn>
  static u32 read(u32 other, Memory (&in_group)[kMembersInGroup], WordIn word_in) {
    return *word_in(in_group[other]);
  }

  // Items for the first member. Lives in a work-group's local memory, and serves once: `open`, a meeting, `send`,
  // `close`, and on the first member `receive`, with the exact number sent.
  template <class Item, u32 Capacity>
  struct Inbox {
    Item items[Capacity];

    void open() {}
    void send(u32 slot, Item item) { items[slot] = item; }
    void close() { barrier(); }
    const Item* receive(u32) { return items; }
  };
};

}  // namespace dpsort
