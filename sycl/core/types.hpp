// Integer names and small helpers. NVRTC has no standard library, so kernels use these instead.
#pragma once

namespace dpsort {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;

// The widest load or store.
struct alignas(16) Bytes16 {
#if defined(__SYCL_DEVICE_ONLY__) && !defined(DPSORT_CPU)
  u32 __attribute__((vector_size(16))) words;  // Intel's compiler keeps an array in memory if it is copied whole.
#else
  u32 words[4];
#endif
};

// Stands for the values of a sort that carries none.
struct Nothing {};

template <class T>
inline constexpr bool kIsNothing = false;
template <>
inline constexpr bool kIsNothing<Nothing> = true;

template <bool Condition, class Then, class Else>
struct Choice {
  using Type = Then;
};
template <class Then, class Else>
struct Choice<false, Then, Else> {
  using Type = Else;
};
template <bool Condition, class Then, class Else>
using Choose = typename Choice<Condition, Then, Else>::Type;

// The register type that holds a T.
template <class T>
using WordFor = Choose<sizeof(T) <= 4, u32, u64>;

template <class T>
inline constexpr u32 kBitsIn = 8 * sizeof(T);

inline constexpr u32 kLanes = 32;
inline constexpr u32 kCacheLineBytes = 128;

// No more of them than one sub-group has lanes, so that it can combine a value from each.
template <u32 Threads>
inline constexpr bool kIsWholeSubgroups = Threads % kLanes == 0 && Threads >= kLanes && Threads <= kLanes * kLanes;

constexpr bool is_power_of_two(u32 value) { return value > 0 && (value & (value - 1)) == 0; }

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
constexpr T clamped(T value, T low, T high) {
  return min(max(value, low), high);
}

template <class T>
constexpr T divide_up(T dividend, T divisor) {
  return (dividend + divisor - 1) / divisor;
}

constexpr u32 log2_of(u32 value) {
  u32 bits = 0;
  while (value /= 2) ++bits;
  return bits;
}

}  // namespace dpsort
