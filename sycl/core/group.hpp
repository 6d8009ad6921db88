// The group vocabulary, in SYCL. The CUDA backend replaces this one header with its group.cuh.
// Sub-groups have 32 lanes, and every lane must reach a sub-group operation together.
#pragma once

// <sycl/sycl.hpp> would more than double the time of each compilation.
#include <sycl/atomic_fence.hpp>
#include <sycl/atomic_ref.hpp>
#include <sycl/ext/oneapi/experimental/work_group_memory.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/sub_group_mask.hpp>
#include <sycl/group_algorithm.hpp>
#include <sycl/group_barrier.hpp>

#include "core/types.hpp"

// Unrolling keeps a GPU's arrays in registers. On a CPU it only multiplies the compile time.
#ifdef DPSORT_CPU
#define DPSORT_UNROLL _Pragma("nounroll")
#else
#define DPSORT_UNROLL _Pragma("unroll")
#endif
#define DPSORT_ALWAYS_UNROLL _Pragma("unroll")
#define DPSORT_NO_UNROLL _Pragma("nounroll")
#define DPSORT_INLINE __attribute__((always_inline)) inline

namespace dpsort {
namespace sycl_detail {

inline auto item() { return sycl::ext::oneapi::this_work_item::get_nd_item<1>(); }
inline auto subgroup() { return sycl::ext::oneapi::this_work_item::get_sub_group(); }

template <class T>
using LocalAtomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::work_group,
                                     sycl::access::address_space::local_space>;
template <class T>
using GlobalAtomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                      sycl::access::address_space::global_space>;

}  // namespace sycl_detail

inline u32 group_id() { return sycl_detail::item().get_group(0); }
inline u32 group_count() { return sycl_detail::item().get_group_range(0); }

// The value itself. A backend may hide from its compiler how it came about, where that makes for shorter code.
inline u32 opaque(u32 value) {
#if defined(DPSORT_SHORT_OF_REGISTERS) && defined(DPSORT_WIDE_REGISTERS)
  // The text must not be empty: Intel's compiler would then drop the copy to the result's register as well.
  asm volatile("// opaque" : "+rw"(value));
#elif defined(DPSORT_SHORT_OF_REGISTERS)
  // With narrow registers an `asm` reaches only 16 of the 32 lanes, so it just makes a zero that all of them use.
  // A broadcast may give any value where lanes diverge, so a second zero, unknown to the compiler, masks it.
  u32 zero;
  asm volatile("mov (M1_NM, 16) %0(0,0)<1> 0:ud" : "=rw"(zero));
  const u32 mask = -u32(group_id() >= group_count());
  value ^= sycl::group_broadcast(sycl_detail::subgroup(), zero, 0) & mask;
#endif
  return value;
}

// Who is running. Intel's compiler would keep all that follows from a plain id in registers throughout a loop.
inline u32 thread_id() { return opaque(sycl_detail::item().get_local_id(0)); }
inline u32 lane_id() { return thread_id() % kLanes; }
// Given a division of the thread's id, a compiler would keep all that follows from it once for each lane.
inline u32 subgroup_id() { return sycl_detail::subgroup().get_group_linear_id(); }
inline u32 lanes_below() { return (1u << lane_id()) - 1; }

// Barriers order memory too.
inline void barrier() { sycl::group_barrier(sycl_detail::item().get_group()); }
inline bool barrier_and_any(bool vote) {
  barrier();
  return sycl::any_of_group(sycl_detail::item().get_group(), vote);
}
inline void subgroup_barrier() { sycl::group_barrier(sycl_detail::subgroup()); }

// Bits.
inline u32 popcount(u32 bits) { return __builtin_popcount(bits); }
inline u32 leading_zeros(u32 bits) { return bits ? __builtin_clz(bits) : 32; }
inline u32 leading_zeros(u64 bits) { return bits ? __builtin_clzll(bits) : 64; }
// By table, since DPC++ fails on its own built-in for this, and would turn a row of swaps into that.
template <u32 Bits>
u32 reversed_bits(u32 bits) {
  static_assert(Bits <= 9);
  const auto three = [&](u32 first) { return (0x73516240 >> 4 * (bits >> first & 7) & 7) << (6 - first); };
  return (three(0) | three(3) | three(6)) >> (9 - Bits);
}
inline u32 multiply_high(u32 first, u32 second) { return u64(first) * second >> 32; }
inline float float_from_bits(u32 bits) { return __builtin_bit_cast(float, bits); }
inline u32 bits_of_float(float value) { return __builtin_bit_cast(u32, value); }
template <class T>
void count_if_at_most(u32& count, T value, T limit) {
  count += value <= limit;
}

// The value itself, in which all lanes agree. A backend may tell its compiler so, which makes branches on it cheaper.
inline u32 uniform(u32 value) { return value; }

// Sets bits of a mask where a condition holds.
inline void set_bits_if(bool condition, u32& mask, u32 bits) { mask |= condition ? bits : 0; }

// Votes.
inline u32 ballot(bool vote) {
  u32 lanes;
  sycl::ext::oneapi::group_ballot(sycl_detail::subgroup(), vote).extract_bits(lanes);
  return lanes;
}
inline bool any_lane(bool vote) { return sycl::any_of_group(sycl_detail::subgroup(), vote); }
inline u32 lanes_agreeing_on(u32 value, u32 bit) {
#ifdef DPSORT_WIDE_REGISTERS
  // In Intel's virtual ISA. One comparison serves for the vote and for the choice, which halves the instructions.
  u32 lanes;
  asm volatile(R"({
      .decl is_set v_type=P num_elts=32
      .decl votes v_type=G type=ud num_elts=1
      cmp.ne (M1, 32) is_set %1(0,0)<1;1,0> 0:ud
      mov (M1_NM, 1) votes(0,0)<1> is_set
      (is_set) mov (M1, 32) %0(0,0)<1> votes(0,0)<0;1,0>
      (!is_set) not (M1, 32) %0(0,0)<1> votes(0,0)<0;1,0>
    }
    )"
               : "=rw"(lanes)
               : "rw"(value & 1u << bit));
  return lanes;
#else
  const bool set = value >> bit & 1;
  const u32 lanes = ballot(set);
  return set ? lanes : ~lanes;
#endif
}

// Exchanges within a sub-group.
template <class T>
T shuffle(T value, u32 lane) {
  return sycl::select_from_group(sycl_detail::subgroup(), value, lane);
}
template <class T>
T shuffle_xor(T value, u32 mask) {
  // With the hidden id, each call would work out its partner again, and a sorting network would spill on Arc A.
  return shuffle(value, sycl_detail::item().get_local_id(0) % kLanes ^ mask);
}
template <class T>
T subgroup_inclusive_sum(T value) {
  return sycl::inclusive_scan_over_group(sycl_detail::subgroup(), value, sycl::plus<T>());
}
inline u32 subgroup_sum(u32 value) {
  return sycl::reduce_over_group(sycl_detail::subgroup(), value, sycl::plus<u32>());
}
inline u32 subgroup_min(u32 value) {
  return sycl::reduce_over_group(sycl_detail::subgroup(), value, sycl::minimum<u32>());
}
inline u32 subgroup_max(u32 value) {
  return sycl::reduce_over_group(sycl_detail::subgroup(), value, sycl::maximum<u32>());
}
inline u32 subgroup_or(u32 value) {
  return sycl::reduce_over_group(sycl_detail::subgroup(), value, sycl::bit_or<u32>());
}

// Relaxed atomics. Each returns the value that it found.
inline u32 local_add(u32* target, u32 value) { return sycl_detail::LocalAtomic<u32>(*target).fetch_add(value); }
inline u32 local_or(u32* target, u32 value) { return sycl_detail::LocalAtomic<u32>(*target).fetch_or(value); }
inline u32 local_max(u32* target, u32 value) { return sycl_detail::LocalAtomic<u32>(*target).fetch_max(value); }
// Adds 1 to counters[place] if the condition holds. counters[spare] may take junk.
inline void local_count_if(bool condition, u32* counters, u32 place, u32 /*spare*/) {
  if (condition) local_add(counters + place, 1);
}
template <class T>
T global_add(T* target, T value) {
  return sycl_detail::GlobalAtomic<T>(*target).fetch_add(value);
}
inline u32 global_or(u32* target, u32 value) { return sycl_detail::GlobalAtomic<u32>(*target).fetch_or(value); }
template <class T>
T load_relaxed(T* source) {
  return sycl_detail::GlobalAtomic<T>(*source).load();
}
template <class T>
void store_relaxed(T* target, T value) {
  sycl_detail::GlobalAtomic<T>(*target).store(value);
}
// An acquire load. Later relaxed loads of the word see at least what it saw.
template <class T>
void catch_up_with(T* source) {
  sycl_detail::GlobalAtomic<T>(*source).load(sycl::memory_order::acquire);
}
// Acquire and release, for the whole device.
inline void device_fence() { sycl::atomic_fence(sycl::memory_order::acq_rel, sycl::memory_scope::device); }

// Prefetches whole aligned vectors into the last-level cache. Only a hint, which this backend ignores.
inline void prefetch(const Bytes16*, u32) {}
inline void prefetch_line(const u8*) {}

// From global to local memory. A backend may leave it under way until the thread calls `finish_copies`.
inline void start_copy(i32* local, const i32* global) { *local = *global; }
inline void finish_copies() {}

// Tells the compiler that an address is in global memory, which makes its accesses cheaper.
template <class T>
T* global_pointer(u64 address) {
  return reinterpret_cast<typename sycl::decorated_global_ptr<T>::pointer>(address);
}

}  // namespace dpsort
