// The float32 vocabulary, in SYCL. The CUDA backend replaces this header with its float_math.cuh.
#pragma once

#include <sycl/builtins.hpp>

#include "core/group.hpp"

namespace dpsort {

// Each is good to a few units in the last place, and may flush subnormal numbers to zero.
inline float exponential(float x) { return sycl::exp(x); }
inline float logarithm(float x) { return sycl::log(x); }
inline float log_one_plus(float x) { return sycl::log1p(x); }
inline float square_root(float x) { return sycl::sqrt(x); }
inline float reciprocal(float x) { return 1.0f / x; }

// A template, so that only a kernel that calls it needs float64.
template <class Double = double>
Double double_from_bits(u64 bits) {
  return __builtin_bit_cast(Double, bits);
}

// Rounds once.
inline float multiply_add(float a, float b, float c) { return sycl::fma(a, b, c); }

// Both pass over a NaN.
inline float minimum(float a, float b) { return sycl::fmin(a, b); }
inline float maximum(float a, float b) { return sycl::fmax(a, b); }
inline float plus_zero(float x) { return bits_of_float(x) == 0x80000000 ? 0.0f : x; }  // Turns -0 into +0.
inline bool is_nan(float x) { return (bits_of_float(x) & 0x7fffffff) > 0x7f800000; }

// Conversions round to nearest even. They need no float16 arithmetic, which a device may lack.
inline float from_float16(u16 bits) {
  const u32 sign = u32(bits & 0x8000) << 16, magnitude = bits & 0x7fff;
  if (magnitude < 0x400) return float_from_bits(sign | bits_of_float(float(magnitude) * 0x1p-24f));
  return float_from_bits(sign | ((magnitude << 13) + (magnitude < 0x7c00 ? 0x38000000 : 0x70000000)));
}
inline u16 to_float16(float x) {
  const u32 sign = bits_of_float(x) >> 16 & 0x8000, magnitude = bits_of_float(x) & 0x7fffffff;
  if (is_nan(x)) return 0x7fff;
  if (magnitude >= 0x47800000) return sign | 0x7c00;
  // Adding 0.5 rounds to the spacing of float16's subnormal numbers.
  if (magnitude < 0x38800000) return sign | (bits_of_float(float_from_bits(magnitude) + 0.5f) - 0x3f000000);
  return sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
}
inline u16 to_bfloat16(float x) {
  const u32 bits = bits_of_float(x);
  return is_nan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace dpsort
