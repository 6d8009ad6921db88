// A launch passes 64-bit words. Its generated entry point assigns each, by name, to a field of the kernel's Params.
//
// The plan states each field's type, and has checked that the value fits it (plans/arguments.py). The entry point
// doesn't compile if a field has another type, if one is left out, or if the plan's size of a struct is wrong.
#pragma once

#include "core/group.hpp"

namespace dpsort {

using i8 = signed char;
using i16 = short;

template <u32 Count>
struct ArgumentWords {
  u64 words[Count];
};

// The type that a plan states for a pointer, or for a u64 that holds one.
struct Address;

template <class Stated, class Field>
inline constexpr bool kIsStatedType = false;
template <class Field>
inline constexpr bool kIsStatedType<Field, Field> = true;
template <class Field>
  requires(__is_enum(Field))
inline constexpr bool kIsStatedType<u32, Field> = sizeof(Field) == sizeof(u32);
template <class T>
inline constexpr bool kIsStatedType<Address, T*> = true;
template <>
inline constexpr bool kIsStatedType<Address, u64> = true;

// An array's item has a reference for its `decltype`.
template <class Stated, class Field>
inline constexpr bool kIsStatedType<Stated, Field&> = kIsStatedType<Stated, Field>;

template <class T>
void assign(T& field, u64 word) {
  field = static_cast<T>(word);
}

template <class T>
void assign(T*& field, u64 word) {
  field = global_pointer<T>(word);
}

inline void assign(float& field, u64 word) { field = float_from_bits(static_cast<u32>(word)); }

// Converts to no struct or array, so brace elision hands each one in a list to the next scalar, however deep it lies.
struct AnyScalar {
  template <class T>
    requires(!__is_class(T))
  operator T() const;
};

// The most initialisers that a T takes. They are tried eight at a time first, which keeps the recursion shallow.
template <class T, bool ByEights = true, class... Taken>
constexpr u32 scalars_in() {
  using S = AnyScalar;
  if constexpr (ByEights) {
    if constexpr (requires { T{Taken{}..., S{}, S{}, S{}, S{}, S{}, S{}, S{}, S{}}; }) {
      return scalars_in<T, true, Taken..., S, S, S, S, S, S, S, S>();
    } else {
      return scalars_in<T, false, Taken...>();
    }
  } else if constexpr (requires { T{Taken{}..., S{}}; }) {
    return scalars_in<T, false, Taken..., S>();
  } else {
    return sizeof...(Taken);
  }
}

// The wrapper lets T be a scalar or an array too.
template <class T>
struct Wrapped {
  T field;
};
template <class T>
inline constexpr u32 kScalarsIn = scalars_in<Wrapped<T>>();
template <class T>
inline constexpr u32 kScalarsIn<T&> = kScalarsIn<T>;

// These are templates so that a compiler's error shows both numbers.
template <u32 InParams, u32 InLaunch>
struct EveryFieldIsGiven {
  static_assert(InParams == InLaunch, "a launch must give each field of Params, or say that it is UNUSED");
};

template <u64 InHeader, u64 InPlan>
struct SizesAgree {
  static_assert(InHeader == InPlan, "a struct's size differs from that in plans/local_memory.py or plans/structs.py");
};

}  // namespace dpsort
