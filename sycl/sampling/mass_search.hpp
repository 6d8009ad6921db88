// Finds the token at which the running mass, from the best token on, reaches a given amount. It is radix select with
// weights: bins hold masses in place of counts.
//
// The first bins divide the gaps evenly, and are filled once for all searches. A search then gets its bin's tokens on
// chip, and shrinks a bracket around them until one is left. Tokens too many for the chip are read from the row again.
#pragma once

#include "sampling/columns.hpp"
#include "select/filter.hpp"

namespace dpsort {

struct QuickDraw {
  Token token;
  bool is_made;
  bool is_surely_kept;
};

// `Local` has `candidates`, `collected`, `masses`, and a `search` whose empty bins it borrows. The whole team calls
// each function.
template <class Source, u32 Members, u32 Threads, class Local>
class MassSearch {
 public:
  // `worst` is the least logit of the tokens.
  DPSORT_INLINE MassSearch(Local& local, const Source& tokens, const Weights& weights, float worst,
                           const RowSettings& settings)
      : local_(local),
        bins_{local},
        columns_(local, tokens),
        tokens_(tokens),
        weights_(weights),
        bins_per_gap_((kMassBins - 1) * reciprocal(clamped(weights.gap(worst), kLeastSpread, Weights::kWeightlessGap))),
        has_columns_(!settings.has_top_k && !settings.has_min_p() && weights.peak < -minus_infinity()) {
    u64 unlikely = 0;
    if (has_columns_) {
      columns_.sum(mass_of(), [&](float logit, u64 mass) {
        if (mass) bins_.add(bin_of(weights_.bounded_gap(logit)), mass);
      });
    } else {
      tokens.for_each([&](const Logit& logit) {
        const float gap = weights_.gap(logit.value);
        const u64 mass = weights_.mass(gap);
        if (mass) bins_.add(bin_of(gap), mass);
        if (gap > settings.widest_gap) unlikely += mass;
      });
    }
    by_gap_ = bins_.take(tokens);
    u64 through = by_gap_.before;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < Bins::kPerThread; ++each) through += by_gap_.masses[each];
    likely_ = total_ = from_last_thread(through);
    if (settings.has_min_p()) likely_ -= sum_of(unlikely);
  }

  u64 total() const { return total_; }
  u64 within_min_p() const { return likely_; }
  u32 held() const { return held_; }  // The candidates on chip, if they include all up to the last token found.

  // At least `wanted`, and never more than by one bin.
  DPSORT_INLINE u64 through_bin_of(u64 wanted) const { return bins_.crossing(by_gap_, wanted).through; }

  // Draws from all the tokens, a few times at most, until one is not known to lie past the mass `limit`. That pays
  // where few do. random_word(number) gives each draw's.
  template <class RandomWord>
  DPSORT_INLINE QuickDraw draw_by_columns(u64 limit, RandomWord random_word) const {
    QuickDraw draw{};
    if (!has_columns_ || total_ - limit > total_ / kRejectedShare) return draw;
    const Crossing<u64> cut = bins_.crossing(by_gap_, limit);
    const auto columns = columns_.pool(mass_of());
    DPSORT_NO_UNROLL
    for (u32 number = 0; number < kColumnDraws; ++number) {
      const Logit logit = columns_.find(columns, drawn_mass(random_word(number), total_), mass_of());
      const u32 bin = bin_of(weights_.bounded_gap(logit.value));
      if (bin > cut.bin) continue;
      draw = {tokens_.logits.token(logit), true, bin < cut.bin || cut.through - mass_of()(logit.value) < limit};
      break;
    }
    return draw;
  }

  // `wanted` is from 1 to the total. If asked to, and they are few, it leaves all tokens up to that one on chip.
  DPSORT_INLINE FoundToken find(u64 wanted, bool holds_all_before) {
    if (thread_id() == 0) local_.collected = 0;
    const Crossing<u64> first = bins_.crossing(by_gap_, wanted);
    Range bracket{0, tokens_.last, 0, 0, first.before, first.through};
    Source rest = tokens_;
    if (rest.held == 0) {
      holds_all_before = holds_all_before && tokens_through(first.bin) <= kCapacity - kCapacity / 4;
      rest.held = collect(first.bin, holds_all_before);
      if (holds_all_before) held_ = rest.held;
    }
    while (true) {
      const KeyRange<Token> range = range_of(rest, first.bin, bracket);
      if (range.low >= range.high) return {range.low, bracket.before, bracket.through};
      bracket.low = range.low, bracket.high = range.high;
      rest.for_each_read([&](const Logit& logit) {
        const Token token = rest.logits.token(logit);
        if (bracket.holds(token, 0)) bins_.add(bracket.bin_of(token), weights_.mass(weights_.gap(logit.value)));
      });
      bracket.shrink_to(bins_.crossing(bins_.take(rest), wanted - bracket.before));
    }
  }

 private:
  using Pool = typename Source::Pool;
  using Range = Bracket<Token, u64, kMassBinBits>;
  using Bins = MassBins<Source, Threads, Local>;
  static constexpr u32 kCapacity = sizeof(Local::candidates) / sizeof(Candidate<u32, u32>);
  static constexpr u32 kColumnDraws = 4, kRejectedShare = 4;
  static constexpr float kHalfBin = 0.5f + 0x1p-8f;  // With room for rounding.
  static constexpr float kSubnormals = 0x1p-125f;
  static constexpr float kLeastSpread = 0x1p-100f;

  auto mass_of() const {
    return [this](float logit) { return weights_.mass(weights_.bounded_gap(logit)); };
  }

  // The nearest. Adding 2^23 leaves it in the last bits.
  u32 bin_of(float gap) const {
    constexpr float kWhole = 0x1p23f;
    return bits_of_float(minimum(multiply_add(gap, bins_per_gap_, kWhole), kWhole + kMassBins - 1)) -
           bits_of_float(kWhole);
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
    return sum_of_lanes(lane_id() < Pool::size() ? of_member : 0);
  }

  // An estimate, since the tokens of a bin weigh about the same.
  DPSORT_INLINE u64 tokens_through(u32 last_bin) const {
    float own = 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < Bins::kPerThread; ++each) {
      const u32 bin = thread_id() * Bins::kPerThread + each;
      const float one = weights_.numerator(bin * reciprocal(bins_per_gap_));
      if (bin <= last_bin) own += float(by_gap_.masses[each]) * reciprocal(one);
    }
    local_.masses.scan.exclusive_sum(u32(minimum(own + 0.5f, float(kCapacity))));
    return local_.masses.scan.total();
  }

  struct Between {
    const decltype(Source::logits)& logits;
    float least;
    float most;

    bool holds(u32 key) const { return (logits.at(key, 0).value >= least) & (logits.at(key, 0).value <= most); }
  };

  // Gets the bin's tokens on chip, with a few of their neighbours. Returns how many, or 0 if they don't fit.
  DPSORT_INLINE u32 collect(u32 bin, bool and_all_before) const {
    const float width = reciprocal(bins_per_gap_), temperature = reciprocal(weights_.inverse_temperature);
    const float nearest = minimum((bin - kHalfBin) * width * temperature - kSubnormals, 0x1p127f);
    const float farthest = (bin + kHalfBin) * width * temperature + kSubnormals;
    const auto& row = tokens_.logits.row;
    const RowPart part = Pool::own_part(row.length);
    const auto store = [&](u32 slot, u32 key, u32 index) { local_.candidates[slot] = {index, key}; };
    Filter<decltype(row.task.order), Threads, decltype(store)>(row.task.order, &local_.collected, kCapacity, store)
        .filter({row.keys + part.begin, part.size}, part.begin,
                Between{tokens_.logits, weights_.peak - farthest,
                        and_all_before ? -minus_infinity() : weights_.peak - nearest});
    const u32 count = Pool::gather(local_.candidates, local_.collected, kCapacity);
    return count <= kCapacity ? count : 0;
  }

  // Of the tokens in both the bin and the bracket.
  DPSORT_INLINE KeyRange<Token> range_of(const Source& rest, u32 bin, const Range& bracket) const {
    KeyRange<Token> own;
    rest.for_each_read([&](const Logit& logit) {
      const Token token = rest.logits.token(logit);
      if (bin_of(weights_.gap(logit.value)) == bin && bracket.holds(token, 0)) own.include(token);
    });
    return rest.join(own, local_.masses.range);
  }

  Local& local_;
  const Bins bins_;
  ColumnMasses<Source, Threads, Local> columns_;
  const Source& tokens_;
  const Weights& weights_;
  float bins_per_gap_;
  bool has_columns_;
  typename Bins::Share by_gap_;
  u64 total_;
  u64 likely_;
  u32 held_ = tokens_.held;
};

}  // namespace dpsort
