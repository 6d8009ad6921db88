// A launch passes 64-bit words. Its generated entry point assigns each, by name, to a field of the kernel's Params.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Count>
struct ArgumentWords {
  u64 words[Count];
};

template <class T>
void assign(T& field, u64 word) {
  field = static_cast<T>(word);
}

template <class T>
void assign(T*& field, u64 word) {
  field = global_pointer<T>(word);
}

inline void assign(float& field, u64 word) { field = static_cast<float>(static_cast<i64>(word)); }

// For a word that holds a float's bits. No other field takes one.
inline void assign_float(float& field, u64 word) { field = float_from_bits(static_cast<u32>(word)); }

}  // namespace dpsort
