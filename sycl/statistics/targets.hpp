// The places in a sorted row that a call wants: given outright, or on both sides of a quantile.
//
// NumPy puts quantile q at q * (n - 1), rounded to float64, so that 0.1 of eleven items is exactly the second. The same
// product is formed here in integers, since a device may have no float64.
#pragma once

#include "core/float_formats.hpp"
#include "core/rank_range.hpp"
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
  const WideProduct product = multiply_wide(q % kLeadingOne + kLeadingOne, last);
  const u32 width = product.high ? 64 + bit_width(product.high) : bit_width(product.low);
  const u32 dropped = greater(width, 53u) - 53, point = 1075 - u32(q >> 52) - dropped;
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

struct Targets {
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
    return float64_bits(load_float(list + u64(target) * (format == FloatFormat::kFloat32 ? 4 : 2), format));
  }

  bool has_result(u32 target, u64 numbers, u64 length) const {
    return numbers > 0 && (omits_nan || numbers == length) && given(target) << 1 >> 1 <= kInfinityBits;
  }

  // For a row with so many keys that aren't NaN, at least one.
  DPSORT_INLINE Places places(u32 target, u64 numbers) const {
    if (are_places) return {given(target), 0};
    const Places exact = float64_product(clamped<i64>(given(target), 0, kOneBits), numbers - 1);
    if (interpolation == QuantileRule::kLinear || exact.fraction == 0) return exact;
    if (interpolation == QuantileRule::kMidpoint) return {exact.lower, kHalfBits};
    const bool is_nearer_above = exact.fraction > kHalfBits || (exact.fraction == kHalfBits && exact.lower % 2);
    const bool goes_up =
        interpolation == QuantileRule::kNearest ? is_nearer_above : interpolation == QuantileRule::kHigher;
    return {exact.lower + goes_up, 0};
  }
};

}  // namespace dpsort
