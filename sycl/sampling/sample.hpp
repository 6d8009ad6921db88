// A work-group, or a team of them, filters a row of logits, then draws a token or writes what it kept.
//
// What a filter keeps is a prefix of the stable descending order, so it is known by its last token. top_k finds that as
// any selection does, and leaves its tokens on chip. top_p and the draw are searches by mass, unless the tokens are
// few.
//
// A row is read once if it is greedy or its top_k fits on chip, twice for a draw by columns, and otherwise three times.
// Writing it takes one more read, unless what it keeps is on chip.
#pragma once

#include "core/debug.hpp"
#include "core/fill.hpp"
#include "sampling/few_tokens.hpp"
#include "sampling/mass_search.hpp"
#include "select/collect.hpp"

namespace dpsort {

template <class Order, u32 Threads, u32 Items, u32 SampleSize, u32 Members>
class Sample {
  static_assert(sizeof(typename Order::RadixKey) == 4, "a token is a rank and an index in one word");
  static_assert(2 * kMassBins <= kSearchBins, "a mass takes two of the search's bins");

 public:
  using Key = typename Order::Key;
  using Source = Tokens<Order, Members, Threads>;
  using Few = FewTokens<Source, Threads>;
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
    Few few;
    u32 collected;
  };

  static void run(const Params& p, Local& local) {
    Row row(p.task, p.first_group + Pool::number());
    const RowSettings settings(p.settings, row.number, row.length);
    local.search.clear();
    local.few.clear();

    Source tokens{{row, p.format}, local.candidates, 0, token_of(row.radix_key(p.task.padding), 0) - 1};
    row.k = settings.top_k;
    if (settings.has_top_k) keep_top_k(p, local, tokens);
    const Outcome outcome = settings.has_top_k && row.k <= Few::kMost ? among_few(p, local, tokens, settings)
                                                                      : among_many(p, local, tokens, settings);
    if (!p.tokens.present()) return write_row(p, tokens, settings, outcome);
    if (Pool::member() == 0 && thread_id() == 0)
      p.tokens.row(row.number).store(0, outcome.has_tokens ? i64(index_in(outcome.found.token)) : -1);
  }

 private:
  using Row = RowTask<Order, u32>;
  using Pool = typename Source::Pool;
  using Search = MassSearch<Source, Members, Threads, Local>;
  static constexpr u32 kWritesInFlight = 16;

  struct Outcome {
    bool has_tokens;
    float peak;
    FoundToken found;
  };

  struct Collected {
    const Row& row;
    const Local& local;
    u32 count;

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      DPSORT_NO_UNROLL
      for (u32 slot = thread_id(); slot < count; slot += Threads) {
        visit(row.radix_key(local.candidates[slot].key), local.candidates[slot].index);
      }
    }
  };

  // A small top_k may keep a few more, which saves a round.
  static DPSORT_INLINE void keep_top_k(const Params& p, Local& local, Source& tokens) {
    using Range = typename GroupSearch<u32, u32, Threads>::Range;
    const Row& row = tokens.logits.row;
    Cutoff<u32, u32> cutoff;
    tokens.held = collect_candidates<Members, Threads, kCapacity, SampleSize>(
        row, p.guesses, local, [&](const auto&, const Range& bracket) { cutoff = bracket.cutoff(); });
    if (tokens.held) {
      const Collected collected{row, local, tokens.held};
      KeyRange<u32> own;
      collected.for_each([&](u32 rank, u32) { own.include(rank); });
      const KeyRange<u32> range = local.search.join(own);
      const Range all = Range::around(range.low, range.high, row.length, tokens.held);
      cutoff =
          local.search.shrink(collected, all, {row.k, row.k <= Few::kMost ? lesser(row.k + kLanes, Few::kMost) : row.k})
              .cutoff();
    }
    tokens.last = lesser(tokens.last, token_of(cutoff.key, cutoff.index));
  }

  static DPSORT_INLINE Outcome among_few(const Params& p, Local& local, const Source& tokens,
                                         const RowSettings& settings) {
    const Row& row = tokens.logits.row;
    const u32 count = lesser(local.few.put_in_order(tokens), row.k);
    if (count == 0) return {};
    const Weights weights(tokens.logits.of(local.few.best()).value, settings, row.length);
    const auto random_word = [&] { return p.settings.random_words(row.number).first; };
    return {true, weights.peak,
            local.few.cut_or_draw(tokens, count, weights, settings, p.tokens.present(), random_word)};
  }

  static DPSORT_INLINE Outcome among_many(const Params& p, Local& local, Source& tokens, const RowSettings& settings) {
    const KeyRange<Token> range = range_of(local, tokens, settings);
    if (range.low > range.high) return {};
    const Weights weights(tokens.logits.of(range.low).value, settings, tokens.logits.row.length);
    if (settings.is_greedy) return {true, weights.peak, {range.low, 0, weights.mass(0)}};
    if (p.masked.present() && !settings.has_top_p()) return {true, weights.peak, {range.high}};
    Search search(local, tokens, weights, tokens.logits.of(range.high).value, settings);
    const FoundToken found = cut_or_draw(p, tokens.logits.row, settings, search, range.high);
    tokens.held = search.held();
    return {true, weights.peak, found};
  }

  // The worst bounds what is written. `tokens.last` can't: ahead of it may lie ties that never came on chip.
  //
  // With no top_k, the two ends need no index, but for a greedy row's best. Its thread reads its share again for that.
  static DPSORT_INLINE KeyRange<Token> range_of(Local& local, const Source& tokens, const RowSettings& settings) {
    KeyRange<Token> own;
    if (settings.has_top_k) {
      tokens.for_each([&](const Logit& logit) { own.include(tokens.logits.token(logit)); });
      return tokens.join(own, local.masses.range);
    }
    float best = minus_infinity(), worst = -minus_infinity();
    tokens.for_each_in_row([&](float logit, u32) {
      best = maximum(best, logit);
      worst = minimum(worst, multiply_add(logit, 0, logit));  // That is NaN for an infinity.
    });
    if (best > minus_infinity()) own = {tokens.logits.token(best, 0), tokens.logits.token(worst, kLastIndex)};
    const KeyRange<Token> range = tokens.join(own, local.masses.range);
    if (!settings.is_greedy || range.low > range.high) return range;
    barrier();
    return tokens.join(own.low == range.low ? first_with(tokens, best) : KeyRange<Token>{}, local.masses.range);
  }

  static DPSORT_INLINE KeyRange<Token> first_with(const Source& tokens, float value) {
    u32 first = kLastIndex;
    tokens.for_each_in_row([&](float logit, u32 index) { first = logit == value ? lesser(first, index) : first; });
    return {tokens.logits.token(value, first), tokens.logits.token(value, first)};
  }

  // Returns the token drawn. With no draw, it is the last that top_p keeps, with the mass that all filters keep.
  //
  // The first draw is from more than is kept: by columns, or else from the bins that reach the cut. It nearly always
  // lands on a token that is surely kept, and then the exact cut is never needed. If the cut drops it, a second draw is
  // from just what is kept. All give the same distribution.
  static DPSORT_INLINE FoundToken cut_or_draw(const Params& p, const Row& row, const RowSettings& settings,
                                              Search& search, Token last) {
    const u64 nucleus = settings.nucleus_of(search.total()), limit = lesser(nucleus, search.within_min_p());
    const bool draws = p.tokens.present(), is_cut_by_mass = nucleus < search.within_min_p();
    if (!draws && !settings.has_top_p()) return {last, 0, limit};

    const auto column_word = [&](u32 number) { return p.settings.random_words(row.number, number + 1).first; };
    const QuickDraw quick = draws ? search.draw_by_columns(limit, column_word) : QuickDraw{};
    if (quick.is_surely_kept) return {quick.token};

    const RandomWords random = p.settings.random_words(row.number);
    enum : u32 { kFirstDraw, kExactCut, kSecondDraw };
    const u32 first_step = draws && !quick.is_made ? kFirstDraw : kExactCut;
    u64 wanted = limit;
    if (first_step == kFirstDraw)
      wanted = drawn_mass(random.first, is_cut_by_mass ? search.through_bin_of(limit) : limit);
    FoundToken found;
    // One call of `find` keeps the kernel small. Intel's CPU compiler gets this loop wrong unless it is a counted one.
    DPSORT_NO_UNROLL
    for (u32 step = first_step; step <= kSecondDraw; ++step) {
      found = search.find(wanted, !draws);
      const bool keeps_quick = quick.is_made & (step == kExactCut) & (quick.token <= found.token);
      if (keeps_quick) found.token = quick.token;
      if (!draws | keeps_quick | ((step == kFirstDraw) & (found.before < limit))) break;
      wanted = step == kFirstDraw ? limit : drawn_mass(random.second, found.through);
    }
    return {found.token, found.before, lesser(found.through, search.within_min_p())};
  }

  // Keeps the tokens up to the one found that min_p allows.
  static DPSORT_INLINE void write_row(const Params& p, const Source& tokens, const RowSettings& settings,
                                      const Outcome& outcome) {
    const Row& row = tokens.logits.row;
    const Weights weights(outcome.peak, settings, row.length);
    const Logit last = tokens.logits.of(outcome.has_tokens ? outcome.found.token : tokens.last);
    const auto is_kept = [&](const Logit& logit) {
      return is_no_worse(logit, last) & (weights.gap(logit.value) <= settings.widest_gap);
    };
    if (p.masked.present()) {
      return transform(tokens, p.masked.template row<Key>(row.number), Key(p.task.padding),
                       [&](const Logit& logit) { return is_kept(logit) ? logit.key : p.task.padding; });
    }
    const float share = reciprocal(float(outcome.found.through));
    transform(tokens, p.probs.template row<float>(row.number), 0.0f, [&](const Logit& logit) {
      const float probability = weights.numerator(weights.gap(logit.value)) * share;
      return is_kept(logit) ? probability : 0.0f;
    });
  }

  // Writes change(logit) over this member's part. That is `dropped` for all tokens that were left off chip.
  // The output may be the logits themselves, which no member reads any longer but for its own part.
  template <class Written, class Change>
  static DPSORT_INLINE void transform(const Source& tokens, Written* output, Written dropped, Change change) {
    const RowPart part = Pool::own_part(tokens.logits.row.length);
    DPSORT_COUNT_IF(tokens.held == 0, kLogitsReread);
    if (tokens.held == 0) return transform_row(tokens, part, output, change);
    fill_in_vectors<Threads>(output + part.begin, part.size, dropped);
    barrier();
    tokens.for_each_read([&](const Logit& logit) {
      if (logit.index - part.begin < part.size) output[logit.index] = change(logit);
    });
  }

  // From the end, which was read last.
  template <class Written, class Change>
  static DPSORT_INLINE void transform_row(const Source& tokens, RowPart part, Written* output, Change change) {
    constexpr u32 kBatch = kWritesInFlight * Threads;
    const Key* row = tokens.logits.row.keys;
    const u32 batches = part.size / kBatch, end = part.begin + part.size;
    DPSORT_NO_UNROLL
    for (u32 batch = 0; batch <= batches; ++batch) {
      const u32 index = part.begin + (batches - batch) * kBatch + thread_id();
      const i32 left = end - index;
      u32 keys[kWritesInFlight];
      DPSORT_UNROLL
      for (u32 each = 0; each < kWritesInFlight; ++each)
        keys[each] = i32(each * Threads) < left ? (row + index)[each * Threads] : 0;
      DPSORT_UNROLL
      for (u32 each = 0; each < kWritesInFlight; ++each) {
        const Written changed = change(tokens.logits.at(keys[each], index + each * Threads));
        if (i32(each * Threads) < left) (output + index)[each * Threads] = changed;
      }
    }
  }
};

}  // namespace dpsort
