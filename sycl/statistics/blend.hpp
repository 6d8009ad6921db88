// Makes a quantile of the radix keys on both sides of it. `Real` is the type of the arithmetic: float or double.
#pragma once

#include "core/key_order.hpp"
#include "statistics/requested_ranks.hpp"

namespace dpsort {

template <class Real>
Real real_from_float64(u64 bits) {
  if constexpr (sizeof(Real) == 8) {
    return double_from_bits(bits);
  } else {
    return from_float64(bits);
  }
}

// 1 - fraction, exactly, for a fraction from a half to below 1. Both are the bits of float64 numbers.
inline u64 float64_complement(u64 fraction) {
  const u64 steps = kOneBits - fraction;  // Of 2^-53.
  const u32 bits = bit_width(steps);
  return (u64(968 + bits) << 52) + (steps << (53 - bits));
}

// 1 - fraction. Narrowing a fraction near 1 first would leave few of the difference's digits.
template <class Real>
Real rest_of(u64 fraction) {
  if (fraction < kHalfBits) return 1 - real_from_float64<Real>(fraction);
  return real_from_float64<Real>(float64_complement(fraction));
}

struct ExactSum {
  float rounded;
  float error;
};

// Dekker's two-sum.
inline ExactSum exact_sum(float first, float second) {
  const bool is_first_larger = bits_of_float(first) << 1 >= bits_of_float(second) << 1;
  const float large = is_first_larger ? first : second, small = is_first_larger ? second : first, sum = large + small;
  return {sum, small - (sum - large)};
}

// near + (far - near) * share, where `share` is the bits of a float64.
template <class Real>
Real step_towards(Real near, Real far, u64 share) {
  if constexpr (sizeof(Real) == 8) {
    return near + (far - near) * double_from_bits(share);
  } else {
    // Between ends of opposite signs the sum cancels, and would bare the rounding of each term. A device may have no
    // float64, so each term is a pair of floats, which holds about 47 bits.
    constexpr u32 kLowBits = 52 - 23;
    const float high_share = from_float64(share >> kLowBits << kLowBits);
    const float low_share = float(u32(share) % (1u << kLowBits)) * 0x1p-52f * from_float64(share >> 52 << 52);
    const ExactSum distance = exact_sum(far, -near);
    const float step = multiply_add(distance.rounded, high_share, 0);  // A plain product could be fused into the sum.
    const float step_error = multiply_add(distance.rounded, high_share, -step) +
                             multiply_add(distance.rounded, low_share, distance.error * high_share);
    const ExactSum sum = exact_sum(near, step);
    return sum.rounded + (sum.error + step_error);
  }
}

template <class Real>
void store_real(u64 address, FloatFormat format, Real value) {
  if (format == FloatFormat::kFloat16) {
    *global_pointer<u16>(address) = to_float16(value);
  } else if (format == FloatFormat::kBfloat16) {
    *global_pointer<u16>(address) = to_bfloat16(value);
  } else if (format == FloatFormat::kFloat32) {
    *global_pointer<float>(address) = value;
  } else {
    *global_pointer<Real>(address) = value;
  }
}

template <class Order, class Real>
struct Blend {
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  Order order;
  FloatFormat key_format;
  bool is_signed;
  bool gives_integers;
  FloatFormat result_format;
  bool takes_mean;  // Of the two middle times, as NumPy's `median` of timedelta64 does, but not its `quantile`.

  DPSORT_INLINE void store(u64 address, RadixKey lower, RadixKey upper, u64 fraction, bool has_result) const {
    if constexpr (kIsTimeOrder<Order>) {
      *global_pointer<Key>(address) = has_result ? time_between(key_of(lower), key_of(upper), fraction) : kNotATime;
    } else if (gives_integers) {
      *global_pointer<Key>(address) = has_result ? key_of(lower) : 0;
    } else {
      const Real nan = real_from_float64<Real>(kInfinityBits | kInfinityBits >> 1);
      store_real(address, result_format, has_result ? between(value_of(lower), value_of(upper), fraction) : nan);
    }
  }

 private:
  Key key_of(RadixKey radix) const {
    if constexpr (Order::kInvertible) return order.key_of(radix);
    return radix;  // Of a bool.
  }

  Real value_of(RadixKey radix) const {
    const Key key = key_of(radix);
    if constexpr (!kIsFloatOrder<Order>) {
      constexpr u32 kSpareBits = 64 - kBitsIn<Key>;
      return is_signed ? Real(i64(u64(key) << kSpareBits) >> kSpareBits) : Real(key);
    } else if constexpr (sizeof(Key) == 8) {
      return real_from_float64<Real>(key);
    } else {
      return float_of_key<Key>(key, key_format);
    }
  }

  // From the nearer end, as NumPy does, so that the result never leaves the range. Halfway gives the rounded mean.
  // The ends are halved first where their sum or their distance isn't finite.
  static Real between(Real low, Real high, u64 fraction) {
    constexpr Real kHalf = 0.5f;
    if (fraction == 0 || low == high) return low;
    if (is_infinite(low) || is_infinite(high)) return low + high;
    if (fraction == kHalfBits) return is_infinite(low + high) ? low * kHalf + high * kHalf : (low + high) * kHalf;
    const bool is_far_apart = is_infinite(high - low), is_nearer_low = fraction < kHalfBits;
    if (is_far_apart) low *= kHalf, high *= kHalf;
    const Real found = step_towards(is_nearer_low ? low : high, is_nearer_low ? high : low,
                                    is_nearer_low ? fraction : float64_complement(fraction));
    return is_far_apart ? found + found : found;
  }

  // NumPy steps from the nearer end by a float64 product, which it rounds towards zero.
  u64 time_between(i64 low, i64 high, u64 fraction) const {
    if (fraction == 0) return low;
    const u64 distance = u64(high) - u64(low);
    if (takes_mean) {
      const i64 rounded_down = low + distance / 2;
      return rounded_down + (rounded_down < 0 && distance % 2);
    }
    const bool is_nearer_low = fraction < kHalfBits;
    const u64 step = Real(distance) * real_from_float64<Real>(is_nearer_low ? fraction : float64_complement(fraction));
    return is_nearer_low ? low + step : high - step;
  }

  static bool is_infinite(Real value) { return value == Real(minus_infinity()) || value == -Real(minus_infinity()); }
};

}  // namespace dpsort
