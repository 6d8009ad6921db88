// The 128-bit product of two words.
#pragma once

#include "core/types.hpp"

namespace dpsort {

struct WideProduct {
  u64 high;
  u64 low;
};

inline WideProduct multiply_wide(u64 first, u64 second) {
  const u64 lows = u64(u32(first)) * u32(second);
  const u64 middle = (first >> 32) * u32(second) + (lows >> 32), other = u32(first) * (second >> 32) + u32(middle);
  return {(first >> 32) * (second >> 32) + (middle >> 32) + (other >> 32), other << 32 | u32(lows)};
}

}  // namespace dpsort
