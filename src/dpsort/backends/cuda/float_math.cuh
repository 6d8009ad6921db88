// The float32 vocabulary of sycl/core/float_math.hpp, from NVIDIA's special function units.
#pragma once

#include "core/group.hpp"

namespace dpsort {

inline float exponential(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
  return x;
}
inline float logarithm(float x) { return logf(x); }
inline float log_one_plus(float x) { return log1pf(x); }
inline float square_root(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
inline float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

inline double double_from_bits(u64 bits) { return __longlong_as_double(bits); }

inline float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
inline float minimum(float a, float b) { return fminf(a, b); }
inline float maximum(float a, float b) { return fmaxf(a, b); }
inline float plus_zero(float x) { return __fadd_rn(x, 0.0f); }
inline bool is_nan(float x) { return x != x; }

inline float from_float16(u16 bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
inline u16 to_float16(float x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
inline u16 to_bfloat16(float x) {
#if __CUDA_ARCH__ >= 800
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#else
  const u32 bits = bits_of_float(x);
  return is_nan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

}  // namespace dpsort
