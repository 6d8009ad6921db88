// Philox4x32-10 (Salmon, Moraes, Dror and Shaw): 128 random bits that depend on a key and a counter alone.
#pragma once

#include "core/types.hpp"

namespace dpsort {

struct RandomWords {
  u64 first;
  u64 second;
};

inline RandomWords philox(u64 key, u64 counter_low, u64 counter_high) {
  u32 a = counter_low, b = counter_low >> 32, c = counter_high, d = counter_high >> 32;
  for (u32 round = 0; round < 10; ++round) {
    const u64 left = u64(0xD2511F53) * a, right = u64(0xCD9E8D57) * c;
    a = u32(right >> 32) ^ b ^ (u32(key) + round * 0x9E3779B9);
    b = right;
    c = u32(left >> 32) ^ d ^ (u32(key >> 32) + round * 0xBB67AE85);
    d = left;
  }
  return {u64(b) << 32 | a, u64(d) << 32 | c};
}

}  // namespace dpsort
