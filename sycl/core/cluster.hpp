// A cluster: `Blocks` blocks of `Threads` threads that run at the same time, and can reach each other's local memory.
//
// The CUDA backend replaces this header with its cluster.cuh, where a launch may have fewer blocks, by a power of two.
// SYCL has no such launch, so here the blocks share one work-group. All of them must therefore call `barrier` equally
// often, and the whole work-group does what is left to the first block.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Blocks, u32 Threads>
struct Cluster {
  static constexpr u32 kMostBlocks = Blocks, kThreads = Threads, kGroupThreads = Blocks * Threads;

  static constexpr u32 size() { return Blocks; }
  static constexpr u32 size_bits() { return log2_of(Blocks); }
  static constexpr u32 group_bits() { return 0; }  // A cluster has 2^group_bits() work-groups.
  static u32 block() { return Blocks == 1 ? 0 : subgroup_id() * kLanes / Threads; }
  static bool is_first() { return true; }
  // Within the block.
  static u32 thread() { return thread_id() % Threads; }
  static u32 subgroup() { return Threads == 1 ? 0 : subgroup_id() % divide_up(Threads, kLanes); }

  // The condition is the same throughout a block.
  static void barrier_if(bool condition) {
    if (Threads > 1 && (Blocks > 1 || condition)) barrier();
  }

  // Shows the other blocks what each has put in its own memory.
  static void sync() { barrier_if(true); }
  // A last sync in two halves. No block may end while another still reads its memory.
  static void arrive() {}
  static void wait() {}

  // Local memory, of which each block has a copy.
  template <class Memory>
  struct Distributed {
    Memory copies[Blocks];

    Memory& own() { return copies[block()]; }
    // For `Mailbox::send`, and for the first block itself.
    Memory& first() { return copies[0]; }

    // Another block's copy of a word of `own()`.
    template <class Word>
    Word read(u32 other, const Word& word) {
      return *reinterpret_cast<const Word*>(reinterpret_cast<const u8*>(&word) +
                                            i32(other - block()) * i32(sizeof(Memory)));
    }
  };

  // Gathers items in the first block's memory. After `open` and a sync, each use is `send`, `close`, and on the first
  // block `receive`, with the bytes sent and the number of uses so far. A sync must come between two uses.
  struct Mailbox {
    u64 arrivals;  // Only CUDA counts them.

    void open() {}
    template <class Item>
    void send(Item& slot, Item item) {
      slot = item;
    }
    void close() { barrier(); }
    void receive(u32 /*bytes*/, u32 /*use*/) {}
  };
};

}  // namespace dpsort
