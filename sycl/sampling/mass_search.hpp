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

template <class Source, u32 Threads>
struct MassMemory {
  GroupScan<u64, Threads> scan;
  typename Source::Memory range;
  typename Source::Pool::template Slots<u64> sums;
  Crossing<u64> crossing;
  u64 sum;
};

struct FoundToken {
  Token token;
  u64 before;   // The mass of all better tokens.
  u64 through;  // That and its own.
};

// `Local` has `candidates`, `collected`, `masses`, and a `search` whose empty bins it borrows. The whole team calls
// each function.
template <class Source, u32 Members, u32 Threads, class Local>
class MassSearch {
  static_assert(kMassBins % Threads == 0, "the threads share the bins evenly");

 public:
  DPSORT_INLINE MassSearch(Local& local, const Source& tokens, const Weights& weights, const RankRange<Token>& range,
                           const RowSettings& settings)
      : local_(local),
        tokens_(tokens),
        weights_(weights),
        best_(range.low),
        binned_gap_(clamped(weights.gap(tokens.logits.of(range.high).value), kLeastSpread, kWeightlessGap)),
        bins_per_gap_((kMassBins - 1) * reciprocal(binned_gap_)) {
    u64 unlikely = 0;
    tokens.for_each([&](const Logit& logit) {
      const float gap = weights_.gap(logit.value);
      const u64 mass = weights_.mass(gap);
      add(bin_of(gap), mass);
      if (gap > settings.widest_gap) unlikely += mass;
    });
    by_gap_ = take_bins(tokens);
    u64 through = by_gap_.before;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < kBinsPerThread; ++each) through += by_gap_.masses[each];
    likely_ = total_ = from_last_thread(through);
    if (settings.has_min_p()) likely_ -= sum_of(unlikely);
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
      rest.for_each_read([&](const Logit& logit) {
        const Token token = rest.logits.token(logit);
        if (bracket.holds(token, 0)) add(bracket.bin_of(token), weights_.mass(weights_.gap(logit.value)));
      });
      bracket.shrink_to(crossing(take_bins(rest), wanted - bracket.before));
    }
  }

 private:
  using Pool = typename Source::Pool;
  using Range = Bracket<Token, u64, kMassBinBits>;
  static constexpr u32 kBinsPerThread = kMassBins / Threads;
  static constexpr u32 kCapacity = sizeof(Local::candidates) / sizeof(Candidate<u32, u32>);
  static constexpr float kBinMargin = 0x1p-8f;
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

  DPSORT_INLINE u64 sum_of(u64 own) const {
    const u64 sum = from_last_thread(local_.masses.scan.exclusive_sum(own) + own);
    if (Members == 1 || tokens_.held) return sum;
    const u64 of_member = Pool::spread(sum, local_.masses.sums);
    return sum_of_lanes(lane_id() < Members ? of_member : 0);
  }

  // Leaves the bins empty.
  DPSORT_INLINE Share take_bins(const Source& counted) const {
    u32* bins = local_.search.bins();
    const bool is_pooled = Members > 1 && counted.held == 0;
    Share share;
    if (!is_pooled) {
      barrier();
    } else if constexpr (Members > 1) {
      Pool::template add_up<kMassBins>(bins, bins + kMassBins, share.masses);
    }
    u64 own = 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < kBinsPerThread; ++each) {
      const u32 bin = thread_id() * kBinsPerThread + each;
      const u64 mass = u64(local_.search.take(bin + kMassBins)) << 32 | local_.search.take(bin);
      if (!is_pooled) share.masses[each] = mass;
      own += share.masses[each];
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
    // Two comparisons rule out nearly all. They leave room for rounding, and let a NaN through.
    const float bin_width = reciprocal(bins_per_gap_), least_gap = (bin - kBinMargin) * bin_width;
    const float most_gap = bin < kMassBins - 2 ? (bin + 1 + kBinMargin) * bin_width : -minus_infinity();
    RankRange<Token> own;
    rest.for_each_read([&](const Logit& logit) {
      const float gap = weights_.gap_or_nan(logit.value);
      if ((gap < least_gap) | (gap > most_gap)) return;
      const Token token = rest.logits.token(logit);
      if (bin_of(weights_.gap(logit.value)) != bin || !bracket.holds(token, 0)) return;
      own.include(token);
      if (rest.held) return;
      if (const u32 slot = local_add(&local_.collected, 1); slot < kCapacity)
        local_.candidates[slot] = {logit.index, logit.key};
    });
    const RankRange<Token> range = rest.join(own, local_.masses.range);
    if (rest.held == 0) {
      const u32 count = Pool::gather(local_.candidates, local_.collected, kCapacity);
      if (count <= kCapacity) rest.held = count;
    }
    return range;
  }

  Local& local_;
  const Source& tokens_;
  const Weights& weights_;
  Token best_;
  float binned_gap_;
  float bins_per_gap_;
  Share by_gap_;
  u64 total_;
  u64 likely_;
};

}  // namespace dpsort
