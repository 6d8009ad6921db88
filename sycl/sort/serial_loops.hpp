// What the serial kernels of the sort know about a CPU.
#pragma once

#include "core/key_range.hpp"

// For a scalar loop of a few instructions, which the compiler would leave rolled.
#define DPSORT_UNROLL_BY_4 _Pragma("unroll 4")

namespace dpsort {

inline constexpr u32 kCpuLineBytes = 64;

// Of a word that isn't 0.
template <class T>
u32 trailing_zeros(T bits) {
  return bit_width(T(bits & -bits)) - 1;
}

// Keeps its loop from being vectorised, where lookups are quicker one by one than as gathers. No pragma reaches Intel's
// vectoriser, but it leaves a loop with a volatile load alone.
template <class T>
T scalar_load(const T& item) {
  return *static_cast<const volatile T*>(&item);
}

// Reads memory in order, which a CPU does at full speed, so that random reads then find it in the cache. Intel's
// compiler drops a prefetch, so these are loads.
inline void load_into_cache(u64 address, u64 bytes) {
  for (u64 byte = 0; byte < bytes; byte += kCpuLineBytes) scalar_load(global_pointer<const u8>(address)[byte]);
}

}  // namespace dpsort
