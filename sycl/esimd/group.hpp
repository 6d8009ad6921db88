// Replaces core/group.hpp in ESIMD kernels, where a thread is a whole hardware thread and holds its lanes in a `simd`.
// The scalar half lets them share the key order, the segment tables and the tile's bookkeeping with the SYCL kernels.
#pragma once

#include <sycl/ext/intel/esimd.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>

#include "core/types.hpp"

#define DPSORT_UNROLL _Pragma("unroll")
#define DPSORT_ALWAYS_UNROLL _Pragma("unroll")
#define DPSORT_NO_UNROLL _Pragma("nounroll")
#define DPSORT_INLINE __attribute__((always_inline)) inline

namespace dpsort {

namespace esimd = sycl::ext::intel::esimd;
namespace lsc = sycl::ext::intel::experimental::esimd;

inline constexpr u32 kEsimdThreads = 64;

template <class T>
using Lanes = esimd::simd<T, kLanes>;
using LaneMask = esimd::simd_mask<kLanes>;

// Who is running.
DPSORT_INLINE u32 thread_id() { return sycl::ext::oneapi::this_work_item::get_nd_item<1>().get_local_id(0); }
DPSORT_INLINE u32 group_id() { return sycl::ext::oneapi::this_work_item::get_nd_item<1>().get_group(0); }
DPSORT_INLINE u32 group_count() { return sycl::ext::oneapi::this_work_item::get_nd_item<1>().get_group_range(0); }
DPSORT_INLINE Lanes<u32> lane_ids() { return Lanes<u32>(0, 1); }

// It orders memory too.
DPSORT_INLINE void barrier() { esimd::barrier(); }

// Bits and votes.
DPSORT_INLINE u32 opaque(u32 value) { return value; }
DPSORT_INLINE u32 popcount(u32 bits) { return esimd::cbit(bits); }
DPSORT_INLINE Lanes<u32> popcount(Lanes<u32> bits) { return esimd::cbit(bits); }
DPSORT_INLINE float float_from_bits(u32 bits) { return __builtin_bit_cast(float, bits); }
DPSORT_INLINE u32 ballot(LaneMask votes) { return esimd::pack_mask(votes); }
DPSORT_INLINE bool any_lane(LaneMask votes) { return ballot(votes) != 0; }

// Across lanes.
template <class T>
DPSORT_INLINE Lanes<T> pick(LaneMask condition, Lanes<T> then, Lanes<T> otherwise) {
  otherwise.merge(then, condition);
  return otherwise;
}

DPSORT_INLINE u32 sum_of_lanes(Lanes<u32> values) { return esimd::reduce<u32>(values, std::plus<>()); }

template <u32 Step = 1>
DPSORT_INLINE Lanes<u32> inclusive_sum_of_lanes(Lanes<u32> values) {
  if constexpr (Step == kLanes) {
    return values;
  } else {
    esimd::simd<u32, 2 * kLanes> shifted = 0;
    shifted.select<kLanes, 1>(Step) = values;
    return inclusive_sum_of_lanes<2 * Step>(values + shifted.select<kLanes, 1>(0).read());
  }
}

// Returns the value that it found.
template <class T>
DPSORT_INLINE T global_add(T* target, T value) {
  const esimd::simd<T, 1> found =
      lsc::lsc_atomic_update<esimd::atomic_op::add, T, 1>(target, esimd::simd<u32, 1>(0), esimd::simd<T, 1>(value), 1);
  return found[0];
}

template <class T>
DPSORT_INLINE T* global_pointer(u64 address) {
  return reinterpret_cast<T*>(address);
}

// Shared headers name these in code that only the SYCL kernels run.
u32 lanes_agreeing_on(u32 value, u32 bit);
void prefetch(const Bytes16* first, u32 vectors);
void prefetch_line(const u8* address);

}  // namespace dpsort
