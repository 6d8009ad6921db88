// Radix digits: eight bits of a radix key.
#pragma once

#include "core/group.hpp"

namespace dpsort {

inline constexpr u32 kDigitBits = 8;
inline constexpr u32 kDigitValues = 1 << kDigitBits;
inline constexpr u32 kLastDigit = kDigitValues - 1;

template <class RadixKey>
u32 digit_at(RadixKey radix_key, u32 shift) {
  return opaque(u32(radix_key >> shift) & kLastDigit);
}

// A bit for each digit of `Bits` bits that is not 0.
template <u32 Bits, class RadixKey>
u32 nonzero_digits(RadixKey radix_key) {
  u32 digits = 0;
  DPSORT_ALWAYS_UNROLL
  for (u32 shift = 0; shift < kBitsIn<RadixKey>; shift += Bits) {
    digits |= u32((radix_key >> shift) % (1u << Bits) != 0) << shift / Bits;
  }
  return digits;
}

// The lanes that hold the same digit as this one. Eight ballots beat NVIDIA's match instruction.
template <u32 Bits = kDigitBits>
u32 lanes_with_same_digit(u32 digit) {
  u32 lanes = ~0u;
  DPSORT_ALWAYS_UNROLL
  for (u32 bit = 0; bit < Bits; ++bit) lanes &= lanes_agreeing_on(digit, bit);
  return lanes;
}

}  // namespace dpsort
