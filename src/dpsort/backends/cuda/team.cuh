// The team of sycl/core/team.hpp, as a cluster of blocks. The hardware starts a cluster whole or not at all, so no
// member can wait for one that has no room to run.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Members, u32 Threads>
struct Team {
  static constexpr u32 kMembersInGroup = 1;

  static u32 size() {
    u32 blocks = 1;
    if constexpr (Members > 1) asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
    return blocks;
  }
  static u32 size_bits() { return Members == 1 ? 0 : count_ones(size() - 1); }
  static u32 number() { return group_id() >> size_bits(); }
  static u32 member() { return group_id() & size() - 1; }
  static u32 thread() { return thread_id(); }
  static u32 subgroup() { return subgroup_id(); }

  // An ordinary release would wait for the whole device's memory, where only the block's own is at stake. A read
  // of another's memory must have been used before this, or it may still be under way.
  static void meet() {
    if constexpr (Members == 1) {
      barrier();
    } else {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
      asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" : : : "memory");
#else
      asm volatile("barrier.cluster.arrive.release;" : : : "memory");
#endif
      wait_for_others();
    }
  }
  static void stop_reading() {
    if constexpr (Members > 1) asm volatile("barrier.cluster.arrive.relaxed;" : : : "memory");
  }
  static void wait_for_others() {
    if constexpr (Members > 1) asm volatile("barrier.cluster.wait.acquire;" : : : "memory");
  }

  template <class Memory>
  static Memory& own(Memory (&in_group)[kMembersInGroup]) {
    return in_group[0];
  }
  // Another member's copy of something in this one's local memory.
  template <class T>
  static const T& of(u32 other, const T& own) {
    const T* memory = &own;
    asm("mapa.u64 %0, %0, %1;" : "+l"(memory) : "r"(other));
    return *memory;
  }
  // By a 32-bit address, since many are in flight.
  template <class Memory, class WordIn>
  static u32 read(u32 other, Memory (&in_group)[kMembersInGroup], WordIn word_in) {
    const u32* own = word_in(in_group[0]);
    if constexpr (Members == 1) {
      return *own;
    } else {
      u32 word = address_of(own);
      asm volatile("mapa.shared::cluster.u32 %0, %0, %1; ld.shared::cluster.u32 %0, [%0];"
                   : "+r"(word)
                   : "r"(other)
                   : "memory");
      return word;
    }
  }

  // A barrier in the first member's memory counts the bytes that come in, so no sender waits. PTX leaves
  // `st.async` undefined in a cluster of one block, which a launch may be halved to. That takes plain stores.
  template <class Item, u32 Capacity>
  struct Inbox {
    static_assert(sizeof(Item) % sizeof(u64) == 0);

    alignas(8) Item items[Capacity];
    u64 arrivals;

    void open() {
      if constexpr (Members > 1) {
        if (thread() > 0) return;
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;"
                     :
                     : "r"(address_of(&arrivals))
                     : "memory");
      }
    }

    void send(u32 slot, Item item) {
      if (size() == 1) {
        items[slot] = item;
      } else if constexpr (Members > 1) {
        u64 words[sizeof(Item) / sizeof(u64)];
        memcpy(words, &item, sizeof(Item));
        DPSORT_UNROLL
        for (u32 word = 0; word < sizeof(Item) / sizeof(u64); ++word) {
          asm volatile(
              "{ .reg .b32 place, counter; mapa.shared::cluster.u32 place, %0, 0;\n"
              "  mapa.shared::cluster.u32 counter, %1, 0;\n"
              "  st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [place], %2, [counter]; }"
              :
              : "r"(address_of(items + slot) + word * 8), "r"(address_of(&arrivals)), "l"(words[word])
              : "memory");
        }
      }
    }

    void close() {
      if (size() == 1) barrier();
    }

    const Item* receive(u32 count) {
      if constexpr (Members > 1) {
        if (size() == 1) return items;
        if (thread() == 0) {
          asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                       :
                       : "r"(address_of(&arrivals)), "r"(u32(count * sizeof(Item)))
                       : "memory");
        }
        for (u32 is_complete = 0; !is_complete;) {
          asm volatile(
              "{ .reg .pred complete; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 complete, [%1], 0;\n"
              "  selp.u32 %0, 1, 0, complete; }"
              : "=r"(is_complete)
              : "r"(address_of(&arrivals))
              : "memory");
        }
      }
      return items;
    }
  };

 private:
  static u32 address_of(const void* local) { return __cvta_generic_to_shared(local); }
};

}  // namespace dpsort
