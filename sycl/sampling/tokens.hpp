// A row's tokens, and what each weighs. A token's gap is (best logit - its logit) / temperature, and its mass is
// e^-gap, scaled to a whole number.
#pragma once

#include "core/indexed_key.hpp"
#include "core/key_range.hpp"
#include "sampling/settings.hpp"
#include "select/task.hpp"

namespace dpsort {

// Tokens order as the stable descending sort does.
using Token = IndexedKey<u32>;

struct Logit {
  u32 key;
  float value;
  u32 index;
};

// A row's logits. Its passes compare them as floats, which takes fewer steps than radix keys do.
template <class Order>
struct Logits {
  const RowTask<Order, u32>& row;
  FloatFormat format;

  Logit at(u32 key, u32 index) const { return {key, float_of_key<typename Order::Key>(key, format), index}; }
  Logit of(Token token) const { return at(row.task.order.key_of(token.key), token.index); }
  Token token(float value, u32 index) const {
    return {index, row.radix_key(key_of_float<typename Order::Key>(value, format))};
  }
  Token token(const Logit& logit) const { return {logit.index, row.radix_key(logit.key)}; }
};

// False for a NaN.
inline bool is_no_worse(const Logit& logit, const Logit& other) {
  return (logit.value > other.value) | ((logit.value == other.value) & (logit.index <= other.index));
}

struct FoundToken {
  Token token;
  u64 before;   // The mass of all better tokens.
  u64 through;  // That and its own.
};

// From 1 to `mass`.
inline u64 drawn_mass(u64 random_word, u64 mass) { return multiply_wide(random_word, mass).high + 1; }

// Softmax numerators as whole numbers, whose sums don't depend on their order. The best token weighs as much as still
// lets a row's sum fit 63 bits: 2^45 among 150,000, so that all rounding together is under 2^-27 of the sum.
struct Weights {
  static constexpr float kWeightlessGap = 44;  // e^-44 is under 2^-63.

  float peak;
  float inverse_temperature;
  float heaviest;

  Weights(float best, const RowSettings& settings, u32 length)
      : peak(best),
        inverse_temperature(settings.inverse_temperature),
        heaviest(float(u64(1) << (63 - bit_width(length)))) {}

  // `maximum` passes over the NaN that a peak of +inf makes with itself.
  float gap(float logit) const { return maximum((peak - logit) * inverse_temperature, 0.0f); }
  // For a finite peak and any logit. One that is no token weighs nothing.
  float bounded_gap(float logit) const { return minimum((peak - logit) * inverse_temperature, kWeightlessGap); }
  float numerator(float gap) const { return exponential(-gap) * heaviest; }
  u64 mass(float gap) const { return numerator(gap); }
};

}  // namespace dpsort
