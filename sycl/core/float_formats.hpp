// The formats in which floats are stored, and how each becomes a float32.
#pragma once

#include "core/float_math.hpp"

namespace dpsort {

inline float minus_infinity() { return float_from_bits(0xff800000); }

enum class FloatFormat : u32 { kFloat32, kFloat16, kBfloat16, kFloat64 };

struct Float32Codec {
  using Stored = float;
  static float decode(float stored) { return stored; }
  static float encode(float value) { return value; }
  static float lowest() { return minus_infinity(); }
};
struct Float16Codec {
  using Stored = u16;
  static float decode(u16 stored) { return from_float16(stored); }
  static u16 encode(float value) { return to_float16(value); }
  static u16 lowest() { return 0xfc00; }
};
struct Bfloat16Codec {
  using Stored = u16;
  static float decode(u16 stored) { return float_from_bits(u32(stored) << 16); }
  static u16 encode(float value) { return to_bfloat16(value); }
  static u16 lowest() { return 0xff80; }
};

// Rounds to nearest even, and flushes subnormal results. It needs no float64 arithmetic, which a device may lack.
inline float from_float64(u64 bits) {
  constexpr u64 kRebias = u64(1023 - 127) << 52, kInfinity = u64(0x7ff) << 52;
  const u32 sign = bits >> 63 << 31;
  const u64 magnitude = bits << 1 >> 1;
  if (magnitude > kInfinity) return float_from_bits(0x7fc00000);
  if (magnitude < kRebias + (u64(1) << 52)) return float_from_bits(sign);
  const u64 rounded = (magnitude - kRebias + 0xfffffff + (magnitude >> 29 & 1)) >> 29;
  return float_from_bits(sign | u32(min<u64>(rounded, 0x7f800000)));
}

// The other way, for a number that isn't subnormal.
inline u64 float64_bits(float x) {
  const u64 sign = u64(bits_of_float(x) >> 31) << 63, magnitude = bits_of_float(x) & 0x7fffffff;
  if (magnitude < 0x800000) return sign;
  return sign | ((magnitude << 29) + (u64(magnitude < 0x7f800000 ? 1023 - 127 : 2047 - 255) << 52));
}

// For a key of 16 or 32 bits.
template <class Key>
float float_of_key(u32 bits, FloatFormat format) {
  if constexpr (sizeof(Key) == 4) return float_from_bits(bits);
  return format == FloatFormat::kFloat16 ? Float16Codec::decode(bits) : Bfloat16Codec::decode(bits);
}

template <class Key>
u32 key_of_float(float value, FloatFormat format) {
  if constexpr (sizeof(Key) == 4) return bits_of_float(value);
  return format == FloatFormat::kFloat16 ? Float16Codec::encode(value) : Bfloat16Codec::encode(value);
}

inline float load_float(u64 address, FloatFormat format) {
  if (format == FloatFormat::kFloat64) return from_float64(*global_pointer<u64>(address));
  if (format == FloatFormat::kFloat32) return *global_pointer<float>(address);
  return float_of_key<u16>(*global_pointer<u16>(address), format);
}

}  // namespace dpsort
