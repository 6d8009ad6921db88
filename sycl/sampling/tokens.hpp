// The tokens of a row that are still in play, and what each weighs.
#pragma once

#include "core/stream.hpp"
#include "sampling/settings.hpp"
#include "select/bracket.hpp"
#include "select/task.hpp"

namespace dpsort {

// A token's rank above its index. Tokens order as the stable descending sort does, and no two are equal.
using Token = u64;

inline Token token_of(u32 rank, u32 index) { return u64(rank) << 32 | index; }
inline u32 rank_in(Token token) { return token >> 32; }
inline u32 index_in(Token token) { return token; }

// All up to `last`. They are read from the row on each pass, unless some candidates on chip include them all.
template <class Order, u32 Threads>
struct Tokens {
  const RowTask<Order, u32>& row;
  const Candidate<u32, u32>* candidates;
  u32 held;  // 0 while they come from the row.
  Token last;

  // Calls visit(token, key) for each of this thread's share.
  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    const auto offer = [&](u32 key, u32 index) {
      if (const Token token = token_of(row.rank(key), index); token <= last) visit(token, key);
    };
    if (held == 0) return for_each_key<Threads, kLoadsInFlight>(row.keys, row.length, offer);
    DPSORT_NO_UNROLL
    for (u32 slot = thread_id(); slot < held; slot += Threads) offer(candidates[slot].key, candidates[slot].index);
  }
};

// Softmax numerators as whole numbers, whose sums don't depend on their order. The best token weighs as much as still
// lets a row's sum fit 63 bits: 2^45 among 150,000, so that all rounding together is under 2^-27 of the sum.
template <class Key>
struct Weights {
  FloatFormat format;
  float peak;
  float inverse_temperature;
  float heaviest;

  Weights(FloatFormat of_keys, u32 best_key, const RowSettings& settings, u32 length)
      : format(of_keys),
        peak(float_of_key<Key>(best_key, format)),
        inverse_temperature(settings.inverse_temperature),
        heaviest(float(u64(1) << (63 - bit_width(length)))) {}

  // `maximum` passes over the NaN that a peak of +inf makes with itself.
  float gap(u32 key) const { return maximum((peak - float_of_key<Key>(key, format)) * inverse_temperature, 0.0f); }
  float numerator(float gap) const { return exponential(-gap) * heaviest; }
  u64 mass(float gap) const { return numerator(gap); }
};

}  // namespace dpsort
