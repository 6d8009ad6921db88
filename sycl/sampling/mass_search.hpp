// Finds the token at which the running mass, from the best token on, reaches a given amount. It is radix select with
// weights: bins hold masses in place of counts.
//
// The first bins divide the gaps evenly, and are filled once for all searches. A search then gets its bin's tokens on
// chip, and shrinks a bracket around them until one is left. Tokens too many for the chip are read from the row again.
#pragma once

#include "core/scan.hpp"
#include "sampling/tokens.hpp"

namespace dpsort {

inline constexpr u32 kMassBinBits = 10;
inline constexpr u32 kMassBins = 1 << kMassBinBits;

template <u32 Threads>
struct MassMemory {
  GroupScan<u64, Threads> scan;
  GroupRange<Token, Threads> range;
  Crossing<u64> crossing;
  u64 sum;
};

struct FoundToken {
  Token token;
  u64 before;   // The mass of all better tokens.
  u64 through;  // That and its own.
};

// `Local` has `candidates`, `collected`, `masses`, and a `search` whose empty bins it borrows. The whole group calls
// each function.
template <class Order, u32 Threads, class Local>
class MassSearch {
  static_assert(kMassBins % Threads == 0, "the threads share the bins evenly");

 public:
  using Key = typename Order::Key;
  using Source = Tokens<Order, Threads>;

  DPSORT_INLINE MassSearch(Local& local, const Source& tokens, const Weights<Key>& weights, Token best, u32 worst_key,
                           const RowSettings& settings)
      : local_(local),
        tokens_(tokens),
        weights_(weights),
        best_(best),
        binned_gap_(clamped(weights.gap(worst_key), kLeastSpread, kWeightlessGap)),
        bins_per_gap_((kMassBins - 1) * reciprocal(binned_gap_)) {
    u64 likely = 0;
    tokens.for_each([&](Token, u32 key) {
      const float gap = weights_.gap(key);
      const u64 mass = weights_.mass(gap);
      add(bin_of(gap), mass);
      likely += gap <= settings.widest_gap ? mass : 0;
    });
    by_gap_ = take_bins();
    u64 through = by_gap_.before;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < kBinsPerThread; ++each) through += by_gap_.masses[each];
    likely_ = total_ = from_last_thread(through);
    if (settings.has_min_p()) likely_ = from_last_thread(local.masses.scan.exclusive_sum(likely) + likely);
  }

  u64 total() const { return total_; }
  u64 within_min_p() const { return likely_; }

  // At least `wanted`, and never more than by one bin.
  DPSORT_INLINE u64 through_bin_of(u64 wanted) const { return crossing(by_gap_, wanted).through; }

  // `wanted` is from 1 to the total.
  DPSORT_INLINE FoundToken find(u64 wanted) const {
    if (wanted <= weights_.mass(0)) return {best_, 0, weights_.mass(0)};
    const Crossing<u64> first = crossing(by_gap_, wanted);
    Range bracket{0, tokens_.last, 0, 0, first.before, first.through};
    Source rest = tokens_;
    while (true) {
      const RankRange<Token> range = gather(rest, first.bin, bracket);
      if (range.low >= range.high) return {range.low, bracket.before, bracket.through};
      bracket.low = range.low, bracket.high = range.high;
      rest.for_each([&](Token token, u32 key) {
        if (bracket.holds(token, 0)) add(bracket.bin_of(token), weights_.mass(weights_.gap(key)));
      });
      bracket.shrink_to(crossing(take_bins(), wanted - bracket.before));
    }
  }

 private:
  using Range = Bracket<Token, u64, kMassBinBits>;
  static constexpr u32 kBinsPerThread = kMassBins / Threads;
  static constexpr u32 kCapacity = sizeof(Local::candidates) / sizeof(Candidate<u32, u32>);
  static constexpr float kLeastSpread = 0x1p-100f;
  static constexpr float kWeightlessGap = 44;  // e^-44 is under 2^-63.

  // This thread's bins.
  struct Share {
    u64 before;
    u64 masses[kBinsPerThread];
  };

  u32 bin_of(float gap) const { return lesser<u32>(lesser(gap, binned_gap_) * bins_per_gap_, kMassBins - 1); }

  // In two halves, since 64-bit atomics in local memory are slow or missing. Light tokens seldom touch the high one.
  DPSORT_INLINE void add(u32 bin, u64 mass) const {
    if (mass == 0) return;
    u32* halves = local_.search.bins() + bin;
    const u32 low = mass, high = (mass >> 32) + (local_add(halves, low) + low < low);
    if (high) local_add(halves + kMassBins, high);
  }

  DPSORT_INLINE u64 from_last_thread(u64 value) const {
    if (thread_id() == Threads - 1) local_.masses.sum = value;
    barrier();
    return local_.masses.sum;
  }

  // Leaves the bins empty.
  DPSORT_INLINE Share take_bins() const {
    barrier();
    Share share;
    u64 own = 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < kBinsPerThread; ++each) {
      const u32 bin = thread_id() * kBinsPerThread + each;
      own += share.masses[each] = u64(local_.search.take(bin + kMassBins)) << 32 | local_.search.take(bin);
    }
    share.before = local_.masses.scan.exclusive_sum(own);
    return share;
  }

  DPSORT_INLINE Crossing<u64> crossing(const Share& share, u64 wanted) const {
    barrier();
    u64 before = share.before;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < kBinsPerThread; ++each) {
      const u64 through = before + share.masses[each];
      if (before < wanted && wanted <= through)
        local_.masses.crossing = {thread_id() * kBinsPerThread + each, before, through};
      before = through;
    }
    if (thread_id() == 0) local_.collected = 0;
    barrier();
    return local_.masses.crossing;
  }

  // The range of the tokens in both the bin and the bracket. From now on `rest` has them on chip, if they fit.
  DPSORT_INLINE RankRange<Token> gather(Source& rest, u32 bin, const Range& bracket) const {
    RankRange<Token> own;
    rest.for_each([&](Token token, u32 key) {
      if (bin_of(weights_.gap(key)) != bin || !bracket.holds(token, 0)) return;
      own.include(token);
      if (rest.held) return;
      if (const u32 slot = local_add(&local_.collected, 1); slot < kCapacity)
        local_.candidates[slot] = {index_in(token), key};
    });
    const RankRange<Token> range = local_.masses.range.join(own);
    if (rest.held == 0 && local_.collected <= kCapacity) rest.held = local_.collected;
    return range;
  }

  Local& local_;
  const Source& tokens_;
  const Weights<Key>& weights_;
  Token best_;
  float binned_gap_;
  float bins_per_gap_;
  Share by_gap_;
  u64 total_;
  u64 likely_;
};

}  // namespace dpsort
