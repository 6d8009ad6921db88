// For kernels that only compare keys, and so can take complex128 whole: its order, and a test for NaN in every order.
#pragma once

#include "core/key_order.hpp"

namespace dpsort {

struct Complex128Order : ComplexOrder<u64> {
  struct alignas(16) Key {
    u64 real;
    u64 imaginary;
  };
  struct RadixKey : Words {
    bool operator==(const RadixKey& other) const { return (major == other.major) & (minor == other.minor); }
    bool operator<(const RadixKey& other) const {
      return major == other.major ? minor < other.minor : major < other.major;
    }
  };

  RadixKey radix_key(Key key) const { return {words(key.real, key.imaginary)}; }
};

// Whether the key is NaN or NaT, or has a part that is.
template <class Order>
bool holds_nan(const Order& order, typename Order::RadixKey radix) {
  return is_nan_key(order, radix);
}
inline bool holds_nan(const Complex64Order& order, u64 radix) { return (u32(radix >> 32) ^ order.parts.nan_key) <= 2; }
inline bool holds_nan(const Complex128Order& order, Complex128Order::RadixKey radix) {
  return (radix.major ^ order.parts.nan_key) <= 2;
}

}  // namespace dpsort
