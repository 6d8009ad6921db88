// A work-group, or a team of them, filters a row of logits, then draws a token or writes what it kept.
//
// What a filter keeps is a prefix of the stable descending order, so it is known by its last token. top_k finds that as
// any selection does, and leaves its tokens on chip. top_p and the draw are searches by mass.
//
//   usual reads of the row:  greedy, or a top_k that fits on chip: 1     others: 3     to write the row: 1 more
#pragma once

#include "sampling/mass_search.hpp"
#include "select/collect.hpp"

namespace dpsort {

template <class Order, u32 Threads, u32 Items, u32 SampleSize, u32 Members>
class Sample {
  static_assert(sizeof(typename Order::Rank) == 4, "a token is a rank and an index in one word");
  static_assert(2 * kMassBins <= kSearchBins, "a mass takes two of the search's bins");

 public:
  using Key = typename Order::Key;
  using Source = Tokens<Order, Members, Threads>;
  static constexpr u32 kCapacity = Threads * Items;

  struct Params {
    SelectTask<Order> task;  // Its padding is -inf.
    FloatFormat format;
    GivenSettings settings;
    u64 first_group;
    u32 guesses;
    IndexRows tokens;  // One of these three is present.
    Rows masked;
    Rows probs;
  };
  struct Local {
    Candidate<u32, u32> candidates[kCapacity];
    GroupSearch<u32, u32, Threads> search;
    MassMemory<Source, Threads> masses;
    u32 collected;
  };

  static void run(const Params& p, Local& local) {
    Row row(p.task, p.first_group / Members + Pool::number());
    const RowSettings settings(p.settings, row.number, row.length);
    local.search.clear();

    Source tokens{{row, p.format}, local.candidates, 0, token_of(row.rank(p.task.padding), 0) - 1};
    row.k = settings.top_k;
    const bool has_top_k = row.k < row.length && !settings.is_greedy;
    if (has_top_k) keep_top_k(p, local, tokens);

    const RankRange<Token> range =
        tokens.join(has_top_k ? own_range(tokens) : own_range_of_row(tokens), local.masses.range);
    const bool has_tokens = range.low <= range.high;
    const Weights weights(tokens.logits.of(range.low).value, settings, row.length);
    FoundToken found{settings.is_greedy ? range.low : range.high, 0, weights.mass(0)};
    if (has_tokens && !settings.is_greedy && (settings.has_top_p() || !p.masked.present())) {
      const Search search(local, tokens, weights, range, settings);
      found = cut_or_draw(p, row, settings, search, found.token);
    }

    if (!p.tokens.present())
      return write_row(p, tokens.logits, weights, settings, has_tokens ? found.token : tokens.last, found.through);
    if (Pool::member() == 0 && thread_id() == 0)
      p.tokens.row(row.number).store(0, has_tokens ? i64(index_in(found.token)) : -1);
  }

 private:
  using Row = RowTask<Order, u32>;
  using Pool = typename Source::Pool;
  using Search = MassSearch<Source, Members, Threads, Local>;
  static constexpr u32 kWritesInFlight = 8;

  struct Collected {
    const Row& row;
    const Local& local;
    u32 count;

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      DPSORT_NO_UNROLL
      for (u32 slot = thread_id(); slot < count; slot += Threads) {
        visit(row.rank(local.candidates[slot].key), local.candidates[slot].index);
      }
    }
  };

  static DPSORT_INLINE void keep_top_k(const Params& p, Local& local, Source& tokens) {
    using Range = typename GroupSearch<u32, u32, Threads>::Range;
    const Row& row = tokens.logits.row;
    Cutoff<u32, u32> cutoff;
    tokens.held = collect_candidates<Members, Threads, kCapacity, SampleSize>(
        row, p.guesses, local, [&](const auto&, const Range& bracket) { cutoff = bracket.cutoff(); });
    if (tokens.held) {
      const Collected collected{row, local, tokens.held};
      RankRange<u32> own;
      collected.for_each([&](u32 rank, u32) { own.include(rank); });
      const RankRange<u32> range = local.search.join(own);
      const Range all = Range::around(range.low, range.high, row.length, tokens.held);
      cutoff = local.search.shrink(collected, all, {row.k, row.k}).cutoff();
    }
    tokens.last = lesser(tokens.last, token_of(cutoff.rank, cutoff.index));
  }

  // The worst bounds what is written. `tokens.last` can't: ahead of it may lie ties that never came on chip.
  static DPSORT_INLINE RankRange<Token> own_range(const Source& tokens) {
    RankRange<Token> own;
    tokens.for_each([&](const Logit& logit) { own.include(tokens.logits.token(logit)); });
    return own;
  }

  // In half the steps, where all numbers are in play. The range then covers all ties of the worst.
  static DPSORT_INLINE RankRange<Token> own_range_of_row(Source tokens) {
    Logit best{0, minus_infinity(), 0}, worst{0, -minus_infinity(), ~0u};
    tokens.held = 0;
    tokens.for_each_read([&](const Logit& logit) {
      if (logit.value == minus_infinity()) return;
      if (is_no_worse(logit, best)) best = logit;
      if (logit.value <= worst.value) worst.key = logit.key, worst.value = logit.value;
    });
    if (best.value == minus_infinity()) return {};
    return {tokens.logits.token(best), tokens.logits.token(worst)};
  }

  // Returns the token drawn. With no draw, it is the last that top_p keeps, with the mass that all filters keep.
  //
  // A draw from a little more than is kept nearly always lands on a kept token, and then the exact cut is never needed.
  // If it doesn't, a second draw is from just what is kept. Both give the same distribution.
  static DPSORT_INLINE FoundToken cut_or_draw(const Params& p, const Row& row, const RowSettings& settings,
                                              const Search& search, Token last) {
    const u64 nucleus = settings.nucleus_of(search.total()), limit = lesser(nucleus, search.within_min_p());
    const bool draws = p.tokens.present(), is_cut_by_mass = nucleus < search.within_min_p();
    if (!draws && !settings.has_top_p()) return {last, 0, limit};

    const RandomWords random = p.settings.random_words(row.number);
    const auto draw = [](u64 word, u64 mass) { return multiply_wide(word, mass).high + 1; };
    enum : u32 { kFirstDraw, kExactCut, kSecondDraw };
    u64 wanted = draws ? draw(random.first, is_cut_by_mass ? search.through_bin_of(limit) : limit) : nucleus;
    FoundToken found;
    // One call of `find` keeps the kernel small. Intel's CPU compiler gets this loop wrong unless it is a counted one.
    DPSORT_NO_UNROLL
    for (u32 step = kFirstDraw; step <= kSecondDraw; ++step) {
      found = search.find(wanted);
      if (!draws | ((step == kFirstDraw) & (found.before < limit))) break;
      wanted = step == kFirstDraw ? limit : draw(random.second, found.through);
    }
    return {found.token, found.before, lesser(found.through, search.within_min_p())};
  }

  // Keeps the tokens up to `last` that min_p allows. The output may be the logits themselves.
  static DPSORT_INLINE void write_row(const Params& p, const Logits<Order>& logits, const Weights& weights,
                                      const RowSettings& settings, Token last, u64 kept_mass) {
    const Row& row = logits.row;
    const RowPart part = Pool::own_part(row.length);
    const u32 end = part.begin + part.size;
    const Logit worst = logits.of(last);
    const float share = reciprocal(float(kept_mass));
    for (u32 first = part.begin + thread_id(); first < end; first += kWritesInFlight * Threads) {
      u32 keys[kWritesInFlight];
      DPSORT_UNROLL
      for (u32 each = 0; each < kWritesInFlight; ++each) {
        keys[each] = first + each * Threads < end ? row.keys[first + each * Threads] : 0;
      }
      DPSORT_UNROLL
      for (u32 each = 0; each < kWritesInFlight; ++each) {
        const u32 index = first + each * Threads;
        if (index >= end) break;
        const Logit logit = logits.at(keys[each], index);
        const float gap = weights.gap(logit.value);
        const bool is_kept = is_no_worse(logit, worst) & (gap <= settings.widest_gap);
        if (p.masked.present()) {
          p.masked.template row<Key>(row.number)[index] = is_kept ? keys[each] : p.task.padding;
        } else {
          p.probs.template row<float>(row.number)[index] = is_kept ? weights.numerator(gap) * share : 0.0f;
        }
      }
    }
  }
};

}  // namespace dpsort
