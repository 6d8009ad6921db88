// ESIMD's vectors. As there, operators promote by C++'s rules, and conversions between element types are implicit.
#pragma once

#include <bits/stl_function.h>  // std::plus, in a tenth of the time that <functional> takes.

#include <type_traits>

#include "machine.hpp"

namespace sycl::ext::intel::esimd {

template <class T>
concept Scalar = std::is_integral_v<T>;

template <int N>
struct simd_mask {
  unsigned short lanes[N];

  simd_mask(int all = 0) {
    for (auto& lane : lanes) lane = all;
  }
  simd_mask operator!() const {
    simd_mask result;
    for (int i = 0; i < N; ++i) result.lanes[i] = !lanes[i];
    return result;
  }
  simd_mask operator&(simd_mask other) const {
    for (int i = 0; i < N; ++i) other.lanes[i] &= lanes[i];
    return other;
  }
};

template <class T, int N>
struct simd {
  T lanes[N];

  simd() : simd(0xDEADBEEFDEADBEEF) {}  // Undefined in ESIMD.
  simd(Scalar auto all) : simd(T(all), T(0)) {}
  simd(T base, T step) {
    for (int i = 0; i < N; ++i) lanes[i] = base + i * step;
  }
  template <class Other>
  simd(const simd<Other, N>& other) {
    for (int i = 0; i < N; ++i) lanes[i] = T(other.lanes[i]);
  }

  T operator[](int lane) const { return lanes[lane]; }

  void merge(const simd& other, const simd_mask<N>& take) {
    for (int i = 0; i < N; ++i) lanes[i] = take.lanes[i] ? other.lanes[i] : lanes[i];
  }

  template <int Size>
  struct View {
    T* first;

    void operator=(const simd<T, Size>& values) const { __builtin_memcpy(first, values.lanes, sizeof(values)); }
    simd<T, Size> read() const {
      simd<T, Size> values;
      __builtin_memcpy(values.lanes, first, sizeof(values));
      return values;
    }
  };
  template <int Size, int Stride>
    requires(Stride == 1)
  View<Size> select(int offset) {
    if (offset < 0 || offset + Size > N) stand_in::fail("a region outside its vector");
    return {lanes + offset};
  }
};

#define STAND_IN_OPERATOR(op, ...)                                          \
  template <class A, class B, int N>                                        \
  auto operator op(const simd<A, N>& a, const simd<B, N>& b) {              \
    __VA_ARGS__ result;                                                     \
    for (int i = 0; i < N; ++i) result.lanes[i] = a.lanes[i] op b.lanes[i]; \
    return result;                                                          \
  }                                                                         \
  template <class A, Scalar B, int N>                                       \
  auto operator op(const simd<A, N>& a, B b) {                              \
    return a op simd<B, N>(b);                                              \
  }                                                                         \
  template <Scalar A, class B, int N>                                       \
  auto operator op(A a, const simd<B, N>& b) {                              \
    return simd<A, N>(a) op b;                                              \
  }
#define STAND_IN_ARITHMETIC(op)                          \
  STAND_IN_OPERATOR(op, simd<decltype(A() op B()), N>)   \
  template <class A, int N>                              \
  void operator op## = (simd<A, N> & a, const auto& b) { \
    a = a op b;                                          \
  }

STAND_IN_ARITHMETIC(+)
STAND_IN_ARITHMETIC(-)
STAND_IN_ARITHMETIC(*)
STAND_IN_ARITHMETIC(&)
STAND_IN_ARITHMETIC(|)
STAND_IN_ARITHMETIC(^)
STAND_IN_ARITHMETIC(<<)
STAND_IN_ARITHMETIC(>>)
STAND_IN_OPERATOR(==, simd_mask<N>)
STAND_IN_OPERATOR(!=, simd_mask<N>)
STAND_IN_OPERATOR(<, simd_mask<N>)
STAND_IN_OPERATOR(>, simd_mask<N>)

inline unsigned cbit(unsigned bits) { return __builtin_popcount(bits); }

template <int N>
simd<unsigned, N> cbit(simd<unsigned, N> bits) {
  for (unsigned& lane : bits.lanes) lane = cbit(lane);
  return bits;
}

inline unsigned pack_mask(const simd_mask<32>& mask) {
  unsigned bits = 0;
  for (int i = 0; i < 32; ++i) bits |= unsigned(mask.lanes[i] != 0) << i;
  return bits;
}

template <class Sum, class T, int N, class Any>
Sum reduce(const simd<T, N>& values, const std::plus<Any>&) {
  Sum sum = 0;
  for (T lane : values.lanes) sum += lane;
  return sum;
}

}  // namespace sycl::ext::intel::esimd
