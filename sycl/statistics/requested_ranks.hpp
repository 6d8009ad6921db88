// The places in a sorted row that a call wants: given outright, or on both sides of a quantile.
//
// NumPy puts quantile q at q * (n - 1), rounded to float64, so that 0.1 of eleven items is exactly the second. The same
// product is formed here in integers, since a device may have no float64.
#pragma once

#include "core/float_formats.hpp"
#include "core/key_range.hpp"
#include "core/wide_product.hpp"

namespace dpsort {

enum class QuantileRule : u32 { kLinear, kLower, kHigher, kNearest, kMidpoint };

// The bits of float64 numbers.
inline constexpr u64 kOneBits = u64(1023) << 52, kHalfBits = u64(1022) << 52, kInfinityBits = u64(2047) << 52;

struct Places {
  u64 lower;
  u64 fraction;  // Of the way to the next place, as the bits of a float64.

  u64 upper() const { return lower + (fraction != 0); }
};

// For q from 0 to 1, as the bits of a float64. Subnormal ones count as 0.
inline Places float64_product(u64 q, u64 last) {
  constexpr u64 kLeadingOne = u64(1) << 52;
  if (q < kLeadingOne) return {0, 0};
  if (q == kHalfBits) return {last / 2, last % 2 * kHalfBits};  // Exact, since no row has 2^53 keys.
  const WideProduct product = multiply_wide(q % kLeadingOne + kLeadingOne, last);
  const u32 width = product.high ? 64 + bit_width(product.high) : bit_width(product.low);
  const u32 dropped = max(width, 53u) - 53, point = 1075 - u32(q >> 52) - dropped;
  u64 digits = product.low;
  if (dropped) {
    const u64 rest = product.low << (64 - dropped), half = u64(1) << 63;
    digits = product.high << (64 - dropped) | product.low >> dropped;
    digits += rest > half || (rest == half && digits % 2);
  }
  const u64 whole = point < 64 ? digits >> point : 0, part = point < 64 ? digits - (whole << point) : digits;
  if (part == 0) return {whole, 0};
  const u32 bits = bit_width(part);
  return {whole, u64(1022 + bits - point) << 52 | (part << (64 - bits) >> 11) % kLeadingOne};
}

// The bits of the float64 nearest to millionths / 10^6, for up to 10^6 of them.
inline u64 float64_of_millionths(u32 millionths) {
  // Once the number is doubled into [1, 2), its significand is millionths * 2^52 / 10^6 = millionths * 2^46 / 5^6.
  constexpr u32 kDivisor = 15625, kRest = (u64(1) << 46) % kDivisor;
  constexpr u64 kQuotient = (u64(1) << 46) / kDivisor;
  if (millionths == 0) return 0;
  u32 doublings = 20 - bit_width(millionths);
  doublings += millionths << doublings < 1'000'000;
  const u32 high = (millionths << doublings) / kDivisor, low = (millionths << doublings) % kDivisor;
  return (u64(1022 - doublings) << 52) + (u64(high) << 46) + low * kQuotient + (low * kRest + kDivisor / 2) / kDivisor;
}

// 0.7 is 0.69999999 in float32, which would miss the eighth of eleven items. So a q stands for the decimal that rounds
// to it, if one has no more places than its format always keeps: 6, or 3 in float16, or 2 in bfloat16.
inline u64 float64_as_written(float q, FloatFormat format) {
  const bool is_float32 = format == FloatFormat::kFloat32, is_float16 = format == FloatFormat::kFloat16;
  const u32 steps = q * (is_float32 ? 1e6f : is_float16 ? 1e3f : 1e2f) + 0.5f;
  const u64 decimal = float64_of_millionths(steps * (is_float32 ? 1 : is_float16 ? 1'000 : 10'000));
  const float narrow = from_float64(decimal);
  const float stored = is_float32 ? narrow : float_of_key<u16>(key_of_float<u16>(narrow, format), format);
  return stored == q ? decimal : float64_bits(q);
}

struct RequestedRanks {
  u32 count;
  u64 only;  // If there is no list.
  u64 list;  // Of quantiles in `format`, or of places.
  FloatFormat format;
  bool are_places;
  QuantileRule interpolation;
  bool omits_nan;  // Or else one makes the result NaN.

  u64 given(u32 target) const {
    if (!list) return only;
    if (format == FloatFormat::kFloat64) return global_pointer<u64>(list)[target];
    return float64_bits(narrow(target));
  }

  bool has_result(u32 target, u64 numbers, u64 length) const {
    return numbers > 0 && (omits_nan || numbers == length) && is_fraction(given(target));
  }

  // For a row with so many keys that aren't NaN, at least one.
  DPSORT_INLINE Places places(u32 target, u64 numbers) const {
    if (are_places) return {given(target), 0};
    const Places exact = float64_product(quantile(target), numbers - 1);
    if (interpolation == QuantileRule::kLinear || exact.fraction == 0) return exact;
    if (interpolation == QuantileRule::kMidpoint) return {exact.lower, kHalfBits};
    const bool is_nearer_above = exact.fraction > kHalfBits || (exact.fraction == kHalfBits && exact.lower % 2);
    const bool goes_up =
        interpolation == QuantileRule::kNearest ? is_nearer_above : interpolation == QuantileRule::kHigher;
    return {exact.lower + goes_up, 0};
  }

 private:
  static bool is_fraction(u64 q) { return q <= kOneBits || q << 1 == 0; }

  float narrow(u32 target) const {
    return load_float(list + u64(target) * (format == FloatFormat::kFloat32 ? 4 : 2), format);
  }

  // 0 for -0, and for one that has no result.
  u64 quantile(u32 target) const {
    const u64 q = given(target);
    if (q > kOneBits) return 0;
    return format == FloatFormat::kFloat64 ? q : float64_as_written(narrow(target), format);
  }
};

}  // namespace dpsort
