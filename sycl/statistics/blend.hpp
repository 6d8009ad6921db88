// Makes a quantile of the ranks on both sides of it. `Real` is the type of the arithmetic: float or double.
#pragma once

#include "core/key_order.hpp"
#include "statistics/targets.hpp"

namespace dpsort {

template <class Real>
Real real_from_float64(u64 bits) {
  if constexpr (sizeof(Real) == 8) {
    return double_from_bits(bits);
  } else {
    return from_float64(bits);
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
  using Rank = typename Order::Rank;

  Order order;
  FloatFormat key_format;
  bool is_signed;
  bool gives_integers;
  FloatFormat result_format;

  DPSORT_INLINE void store(u64 address, Rank lower, Rank upper, u64 fraction, bool has_result) const {
    if (gives_integers) {
      *global_pointer<Key>(address) = has_result ? key_of(lower) : 0;
    } else {
      const Real nan = real_from_float64<Real>(kInfinityBits | kInfinityBits >> 1);
      store_real(address, result_format, has_result ? between(value_of(lower), value_of(upper), fraction) : nan);
    }
  }

 private:
  Key key_of(Rank rank) const {
    if constexpr (Order::kInvertible) return order.key_of(rank);
    return rank;  // Of a bool.
  }

  Real value_of(Rank rank) const {
    const Key key = key_of(rank);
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
  // Weighing each end on its own serves where the sum or the distance isn't finite.
  static Real between(Real low, Real high, u64 fraction) {
    if (fraction == 0 || low == high) return low;
    const Real share = real_from_float64<Real>(fraction), distance = high - low;
    if (is_infinite(low) || is_infinite(high)) return low + high;
    if (fraction == kHalfBits && !is_infinite(low + high)) return (low + high) * share;
    if (fraction == kHalfBits || is_infinite(distance)) return low * (1 - share) + high * share;
    return fraction < kHalfBits ? low + distance * share : high - distance * (1 - share);
  }

  static bool is_infinite(Real value) { return value == Real(minus_infinity()) || value == -Real(minus_infinity()); }
};

}  // namespace dpsort
