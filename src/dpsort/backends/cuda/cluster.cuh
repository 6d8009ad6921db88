// The cluster of sycl/core/cluster.hpp, as a thread block cluster. The hardware starts one whole or not at all, so no
// block can wait for one that has no room to run.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Blocks, u32 Threads>
struct Cluster {
  static constexpr u32 kMostBlocks = Blocks, kThreads = Threads, kGroupThreads = Threads;

  static u32 size() {
    u32 blocks = 1;
    if constexpr (Blocks > 1) asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
    return blocks;
  }
  static u32 size_bits() { return Blocks == 1 ? 0 : popcount(size() - 1); }
  static u32 group_bits() { return size_bits(); }
  static u32 block() { return group_id() & size() - 1; }
  static bool is_first() { return block() == 0; }
  static u32 thread() { return thread_id(); }
  static u32 subgroup() { return subgroup_id(); }

  static void barrier_if(bool condition) {
    if (condition) barrier();
  }

  // An ordinary release would wait for the whole device's memory, where only the block's own is at stake. A read
  // of another's memory must have been used before this, or it may still be under way.
  static void sync() {
    if constexpr (Blocks == 1) {
      barrier();
    } else {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
      asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" : : : "memory");
#else
      asm volatile("barrier.cluster.arrive.release;" : : : "memory");
#endif
      wait();
    }
  }
  static void arrive() {
    if constexpr (Blocks > 1) asm volatile("barrier.cluster.arrive.relaxed;" : : : "memory");
  }
  static void wait() {
    if constexpr (Blocks > 1) asm volatile("barrier.cluster.wait.acquire;" : : : "memory");
  }

  template <class Memory>
  struct Distributed {
    Memory copy;

    Memory& own() { return copy; }
    Memory& first() { return copy; }

    template <class Word>
    Word read(u32 other, const Word& word) {
      Word found;
      if constexpr (Blocks == 1) {
        found = word;
      } else if constexpr (sizeof(Word) == sizeof(u32)) {
        asm volatile("ld.shared::cluster.u32 %0, [%1];" : "=r"(found) : "r"(address_in(other, &word)) : "memory");
      } else {
        asm volatile("ld.shared::cluster.u64 %0, [%1];" : "=l"(found) : "r"(address_in(other, &word)) : "memory");
      }
      return found;
    }
  };

  // An mbarrier in the first block counts the bytes that come in, so no sender waits. PTX leaves `st.async` undefined
  // in a cluster of one block, which a launch may be halved to. That takes plain stores.
  struct Mailbox {
    u64 arrivals;

    void open() {
      if constexpr (Blocks > 1) {
        if (thread() > 0) return;
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;"
                     :
                     : "r"(address_of(&arrivals))
                     : "memory");
      }
    }

    template <class Item>
    void send(Item& slot, Item item) {
      static_assert(sizeof(Item) % sizeof(u64) == 0);
      if (size() == 1) {
        slot = item;
      } else if constexpr (Blocks > 1) {
        u64 words[sizeof(Item) / sizeof(u64)];
        memcpy(words, &item, sizeof(Item));
        DPSORT_UNROLL
        for (u32 word = 0; word < sizeof(Item) / sizeof(u64); ++word) {
          asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];"
                       :
                       : "r"(address_in(0, &slot) + word * 8), "l"(words[word]), "r"(address_in(0, &arrivals))
                       : "memory");
        }
      }
    }

    void close() { barrier_if(size() == 1); }

    void receive(u32 bytes, u32 use) {
      if constexpr (Blocks > 1) {
        if (size() == 1) return;
        if (thread() == 0) {
          asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                       :
                       : "r"(address_of(&arrivals)), "r"(bytes)
                       : "memory");
        }
        for (u32 is_complete = 0; !is_complete;) {
          asm volatile(
              "{ .reg .pred complete; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 complete, [%1], %2;\n"
              "  selp.u32 %0, 1, 0, complete; }"
              : "=r"(is_complete)
              : "r"(address_of(&arrivals)), "r"(use % 2)
              : "memory");
        }
      }
    }
  };

 private:
  static u32 address_of(const void* local) { return __cvta_generic_to_shared(local); }

  static u32 address_in(u32 other, const void* local) {
    u32 address = address_of(local);
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(other));
    return address;
  }
};

}  // namespace dpsort
