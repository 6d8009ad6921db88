// The group vocabulary of sycl/core/group.hpp, from CUDA intrinsics.
#pragma once

#include "core/types.hpp"

#define DPSORT_CUDA 1
#define DPSORT_UNROLL _Pragma("unroll")
#define DPSORT_ALWAYS_UNROLL _Pragma("unroll")
#define DPSORT_NO_UNROLL _Pragma("unroll 1")
#define DPSORT_INLINE __forceinline__

namespace dpsort {

inline constexpr u32 kAllLanes = ~0u;

inline u32 thread_id() { return threadIdx.x; }
inline u32 group_id() { return blockIdx.x; }
inline u32 group_count() { return gridDim.x; }
inline u32 lane_id() { return threadIdx.x % kLanes; }
inline u32 subgroup_id() { return threadIdx.x / kLanes; }
inline u32 lanes_below() {
  u32 lanes;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
  return lanes;
}

inline void barrier() { __syncthreads(); }
inline bool barrier_and_any(bool vote) { return __syncthreads_or(vote); }
inline void subgroup_barrier() { __syncwarp(); }

inline u32 popcount(u32 bits) { return __popc(bits); }
inline u32 leading_zeros(u32 bits) { return __clz(bits); }
inline u32 leading_zeros(u64 bits) { return __clzll(bits); }
template <u32 Bits>
u32 reversed_bits(u32 bits) {
  return __brev(bits) >> (32 - Bits);
}
inline u32 multiply_high(u32 first, u32 second) { return __umulhi(first, second); }
inline float float_from_bits(u32 bits) { return __uint_as_float(bits); }
inline u32 bits_of_float(float value) { return __float_as_uint(value); }
// A predicated addition: 2 instructions a value, where the compiler takes 3.
inline void count_if_at_most(u32& count, u32 value, u32 limit) {
  asm("{ .reg .pred within; setp.le.u32 within, %1, %2; @within add.u32 %0, %0, 1; }"
      : "+r"(count)
      : "r"(value), "r"(limit));
}
inline void count_if_at_most(u32& count, u64 value, u64 limit) { count += value <= limit; }

// Keeps an index whole, so that one instruction scales it, and keeps comparisons with it out of registers.
inline u32 opaque(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}

// After a branch that lanes might take apart, each sub-group operation would need a second, slow form.
inline u32 uniform(u32 value) { return __shfl_sync(kAllLanes, value, 0); }

// One predicated instruction, where the compiler would select and then add.
inline void set_bits_if(bool condition, u32& mask, u32 bits) {
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p or.b32 %0, %0, %2; }" : "+r"(mask) : "r"(u32(condition)), "r"(bits));
}

inline u32 ballot(bool vote) { return __ballot_sync(kAllLanes, vote); }
inline bool any_lane(bool vote) { return __any_sync(kAllLanes, vote); }
inline u32 lanes_agreeing_on(u32 value, u32 bit) {
#if __CUDA_ARCH__ >= 1000 || defined(DPSORT_PLAIN_BALLOTS)
  // Given the form below, the assembler may run out of predicate registers. Blackwell's often does.
  const bool set = value >> bit & 1;
  const u32 lanes = ballot(set);
  return set ? lanes : ~lanes;
#else
  // In this form the assembler sets the predicates of all a digit's bits at once: 3 instructions a bit, not 6.
  u32 lanes;
  asm volatile(
      "{ .reg .pred set; .reg .b32 masked;\n"
      "  and.b32 masked, %1, %2;\n"
      "  setp.ne.u32 set, masked, 0;\n"
      "  vote.sync.ballot.b32 %0, set, 0xffffffff;\n"
      "  @!set not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(value), "r"(1u << bit));
  return lanes;
#endif
}

template <class T>
T shuffle(T value, u32 lane) {
  return __shfl_sync(kAllLanes, value, lane);
}
template <class T>
T shuffle_xor(T value, u32 mask) {
  return __shfl_xor_sync(kAllLanes, value, mask);
}
template <class T>
T subgroup_inclusive_sum(T value) {
  DPSORT_UNROLL
  for (u32 step = 1; step < kLanes; step *= 2) {
    const T below = __shfl_up_sync(kAllLanes, value, step);
    if (lane_id() >= step) value += below;
  }
  return value;
}
#if __CUDA_ARCH__ >= 800
inline u32 subgroup_sum(u32 value) { return __reduce_add_sync(kAllLanes, value); }
inline u32 subgroup_min(u32 value) { return __reduce_min_sync(kAllLanes, value); }
inline u32 subgroup_max(u32 value) { return __reduce_max_sync(kAllLanes, value); }
inline u32 subgroup_or(u32 value) { return __reduce_or_sync(kAllLanes, value); }
#else
template <class Combine>
u32 reduce_by_shuffles(u32 value, Combine combine) {
  DPSORT_UNROLL
  for (u32 mask = 1; mask < kLanes; mask *= 2) value = combine(value, shuffle_xor(value, mask));
  return value;
}
inline u32 subgroup_sum(u32 value) {
  return reduce_by_shuffles(value, [](u32 own, u32 other) { return own + other; });
}
inline u32 subgroup_min(u32 value) {
  return reduce_by_shuffles(value, [](u32 own, u32 other) { return min(own, other); });
}
inline u32 subgroup_max(u32 value) {
  return reduce_by_shuffles(value, [](u32 own, u32 other) { return max(own, other); });
}
inline u32 subgroup_or(u32 value) {
  return reduce_by_shuffles(value, [](u32 own, u32 other) { return own | other; });
}
#endif

inline u32 local_add(u32* target, u32 value) { return atomicAdd(target, value); }
inline u32 local_or(u32* target, u32 value) { return atomicOr(target, value); }
inline u32 local_max(u32* target, u32 value) { return atomicMax(target, value); }
// Increments of one address merge in hardware, so a wasted one is cheaper than the branch around it.
inline void local_count_if(bool condition, u32* counters, u32 place, u32 spare) {
  atomicAdd(counters + (condition ? place : spare), 1);
}
template <class T>
T global_add(T* target, T value) {
  return atomicAdd(target, value);
}
inline u32 global_or(u32* target, u32 value) { return atomicOr(target, value); }
inline u32 load_relaxed(u32* source) {
  u32 value;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(source) : "memory");
  return value;
}
inline u64 load_relaxed(u64* source) {
  u64 value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(source) : "memory");
  return value;
}
inline void store_relaxed(u32* target, u32 value) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" : : "l"(target), "r"(value) : "memory");
}
inline void store_relaxed(u64* target, u64 value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(target), "l"(value) : "memory");
}
// Relaxed loads at device scope go past the L1, so they never fall behind.
inline void catch_up_with(const void*) {}
inline void device_fence() { asm volatile("fence.acq_rel.gpu;" : : : "memory"); }

inline void prefetch(const Bytes16* first, u32 vectors) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" : : "l"(first), "r"(vectors * 16) : "memory");
#endif
}

inline void prefetch_line(const u8* address) { asm volatile("prefetch.global.L2 [%0];" : : "l"(address)); }

#if __CUDA_ARCH__ >= 800
inline void start_copy(i32* local, const i32* global) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" : : "r"(u32(__cvta_generic_to_shared(local))), "l"(global));
}
inline void finish_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }
#else
inline void start_copy(i32* local, const i32* global) { *local = *global; }
inline void finish_copies() {}
#endif

template <class T>
T* global_pointer(u64 address) {
  asm("" : "+l"(address));  // NVRTC 13.0 can loop forever if it sees where the address comes from.
  return static_cast<T*>(__cvta_global_to_generic(address));
}

// While earlier work drains, a kernel may prefetch its input. It must read nothing yet.
template <class Kernel>
DPSORT_INLINE void prefetch_input(const typename Kernel::Params& p) {
  if constexpr (requires { Kernel::prefetch_input(p); }) Kernel::prefetch_input(p);
}

// Programmatic dependent launch. Every kernel calls this before it touches memory.
inline void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

// If the next kernel is ours, and so will wait in turn, it may start up early. Another library's might not wait.
// That is at once, unless the kernel takes a function to call.
template <class Kernel>
DPSORT_INLINE void run_and_release(const typename Kernel::Params& p, typename Kernel::Local& local,
                                   bool releases_next) {
  const auto release = [=] {
#if __CUDA_ARCH__ >= 900
    if (releases_next) asm volatile("griddepcontrol.launch_dependents;");
#endif
  };
  if constexpr (requires { Kernel::run_in_halves(p, local, release); }) {
    Kernel::run_in_halves(p, local, release);
  } else {
    release();
    Kernel::run(p, local);
  }
}

}  // namespace dpsort
