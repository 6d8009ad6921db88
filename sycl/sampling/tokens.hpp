// The tokens of a row that are still in play, and what each weighs.
#pragma once

#include "core/pool.hpp"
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

struct Logit {
  u32 key;
  float value;
  u32 index;
};

// A row's logits. Its passes compare them as floats, which takes fewer steps than ranks do.
template <class Order>
struct Logits {
  const RowTask<Order, u32>& row;
  FloatFormat format;

  Logit at(u32 key, u32 index) const { return {key, float_of_key<typename Order::Key>(key, format), index}; }
  Logit of(Token token) const { return at(row.task.order.key_of(rank_in(token)), index_in(token)); }
  Token token(float value, u32 index) const {
    return token_of(row.radix_key(key_of_float<typename Order::Key>(value, format)), index);
  }
  Token token(const Logit& logit) const { return token_of(row.radix_key(logit.key), logit.index); }
};

// False for a NaN.
inline bool is_no_worse(const Logit& logit, const Logit& other) {
  return (logit.value > other.value) | ((logit.value == other.value) & (logit.index <= other.index));
}

// All up to `last`. Each member reads its part of the row on each pass, unless some candidates on chip include them
// all. Every member has those whole.
template <class Order, u32 Members, u32 Threads>
struct Tokens {
  using Key = typename Order::Key;
  using Pool = dpsort::Pool<Members, Threads>;

  struct Memory {
    GroupRange<Token, Threads> group;
    typename Pool::template Slots<KeyRange<Token>> team;
  };

  Logits<Order> logits;
  const Candidate<u32, u32>* candidates;
  u32 held;  // 0 while they come from the row.
  Token last;

  // Calls visit(value, index) for each of this thread's share of the row. It is the quick way, for the usual passes.
  template <class Visit>
  DPSORT_INLINE void for_each_in_row(Visit visit) const {
    const RowPart part = Pool::own_part(logits.row.length);
    for_each_key<Threads, kLoadsInFlight>(logits.row.keys + part.begin, part.size, [&](u32 key, u32 place) {
      visit(logits.at(key, 0).value, part.begin + place);
    });
  }

  // Calls visit(logit) for each of this thread's share, be it past `last` or not.
  template <class Visit>
  DPSORT_INLINE void for_each_read(Visit visit) const {
    const RowPart part = held ? RowPart{0, held} : Pool::own_part(logits.row.length);
    const auto read = [&](u32 place) {
      if (place >= part.size) return Candidate<u32, u32>{};
      return held ? candidates[place] : Candidate<u32, u32>{part.begin + place, logits.row.keys[part.begin + place]};
    };
    // Two loads stay in flight, with one copy of the visit.
    Candidate<u32, u32> next = read(thread_id()), after_next = read(thread_id() + Threads);
    DPSORT_NO_UNROLL
    for (u32 place = thread_id(); place < part.size; place += Threads) {
      const Logit logit = logits.at(next.key, next.index);
      next = after_next, after_next = read(place + 2 * Threads);
      visit(logit);
    }
  }

  template <class Visit>
  DPSORT_INLINE void for_each(Visit visit) const {
    const Logit end = logits.of(last);
    for_each_read([&](const Logit& logit) {
      if (is_no_worse(logit, end)) visit(logit);
    });
  }

  // The range that covers what each thread has found in a pass.
  DPSORT_INLINE KeyRange<Token> join(KeyRange<Token> own, Memory& memory) const {
    own = memory.group.join(own);
    if (Members == 1 || held) return own;
    own = Pool::spread(own, memory.team);
    return {subgroup_min(own.low), subgroup_max(own.high)};
  }
};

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
