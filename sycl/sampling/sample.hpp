// A block or a cluster filters a row of logits, then draws a token or writes what it kept.
//
// A token's mass is its softmax numerator, scaled to a whole number (tokens.hpp). What a filter keeps is a prefix of
// the stable descending order, so it is known by its last token. So top_p and the draw are the same question: where
// does the running mass reach a given amount? For masses of 5, 3, 1 and 1, a top_p of 0.7 asks for 7 and keeps two
// tokens, and a draw then asks for a random number from 1 to 8.
//
//   a small top_k   select/row_search.hpp finds those tokens in one read, and the first block sorts them
//   otherwise       a read for the best logit, one for the masses, and one to search them (mass_search.hpp),
//                   which a draw by columns skips (columns.hpp)
//
// Writing the row takes one more read, unless what it keeps is on chip.
#pragma once

#include "sampling/mass_search.hpp"

namespace dpsort {

template <class Order, RowPolicy Policy>
class Sample {
  static_assert(sizeof(typename Order::RadixKey) == 4, "a token is a radix key and an index in one word");

  using Key = typename Order::Key;
  using Search = RowSearch<Order, Policy>;
  using Cluster = typename Search::Cluster;
  using Row = typename Search::Row;
  using Tokens = dpsort::Tokens<Order, Search>;
  using MassSearch = dpsort::MassSearch<Tokens, Policy.capacity * sizeof(Token)>;

  // This bound decides how a draw is made, and so which token a seed gives. It is therefore no part of a tuning.
  static constexpr u32 kSmallTopK = 1024;
  static_assert(Policy.capacity > 2 * (kSmallTopK + kFewItems));

 public:
  struct Params {
    SelectTask<Order> task;  // Its padding is -inf.
    RowSearchParams search;
    FloatFormat format;
    GivenSettings settings;
    u64 first_group;
    IndexRows tokens;  // One of these three is present.
    Rows masked;
    Rows probs;
  };
  struct Local {
    typename Search::Memory search;
    typename Tokens::Memory tokens;
    typename MassSearch::Memory masses;
  };

  static void prefetch_input(const Params& p) { Search::prefetch(p.task, p.search, p.first_group); }

  static void run(const Params& p, Local& local) {
    Search::for_each_job(p.task, p.search, local.search, p.first_group, 1,
                         [&](auto& launch, const Row& row, u32) { take_row(p, local, launch, row); });
  }

 private:
  static DPSORT_INLINE void take_row(const Params& p, Local& local, typename Search::Launch& launch, const Row& row) {
    const RowSettings settings(p.settings, row.number, row.length);
    const RandomStreams streams = p.settings.random_streams(row.number);
    const bool is_small = settings.has_top_k && settings.top_k <= kSmallTopK;
    const u32 room = is_small ? settings.top_k + kFewItems : MassSearch::kMostSorted;
    Search search(launch, row, settings.has_top_k ? settings.top_k : row.length / 2 + 1, 2 * room);
    Tokens tokens{
        {row, p.format}, search, local.tokens, {row.length - 1, row.radix_key(p.task.padding) - 1}, settings.has_top_k};

    typename Search::Bracket found;
    if (settings.has_top_k) {
      const KthValue last_kept{settings.top_k - 1};
      found = search.template find<false>(Goal<KthValue>{last_kept, 0, is_small ? kFewItems : 0, row.length},
                                          search.keeps_for(settings.top_k));
      if (found.interval.last.precedes(tokens.last)) tokens.last = found.interval.last;
    }
    const Outcome outcome = is_small ? among_few(p, local, tokens, settings, found, room, streams.words(0).first)
                                     : among_many(p, local, tokens, settings, streams);

    Cluster::arrive();
    if (!p.tokens.present()) {
      write_row(p, tokens, settings, outcome);
    } else if (Cluster::is_first() && thread_id() == 0) {
      p.tokens.row(row.number).store(0, outcome.has_tokens() ? i64(outcome.found.token.index) : -1);
    }
    Cluster::wait();
  }

  // For a draw, only the first block has the outcome.
  static DPSORT_INLINE Outcome among_few(const Params& p, Local& local, const Tokens& tokens,
                                         const RowSettings& settings, const typename Search::Bracket& admitted,
                                         u32 room, u64 random_word) {
    const Row& row = tokens.logits.row;
    tokens.search.gather(admitted.interval.from_start(), {},
                         {admitted.through(), admitted.before.earlier + admitted.inside.earlier},
                         [](u32, Token, u32) {});
    Outcome outcome{};
    if (Cluster::is_first()) {
      SortedTokens<Cluster::kGroupThreads> sorted(local.masses.sorted, tokens.search.inbox(), admitted.through(), room,
                                                  row.length);
      sorted.keep_while(settings.top_k, [&](Token token) { return !tokens.last.precedes(token); });
      if (sorted.count() > 0) outcome = {sorted[0], cut_or_draw(p, tokens, settings, sorted, random_word)};
    }
    return p.tokens.present() ? outcome : local.masses.broadcast.of_first(outcome);
  }

  static DPSORT_INLINE FoundToken cut_or_draw(const Params& p, const Tokens& tokens, const RowSettings& settings,
                                              SortedTokens<Cluster::kGroupThreads>& sorted, u64 random_word) {
    const Weights weights(tokens.logits.of(sorted[0]).value, settings, tokens.logits.row.length);
    const auto gap_of = [&](Token token) { return weights.gap(tokens.logits.of(token).value); };
    sorted.weigh([&](Token token) { return weights.mass(gap_of(token)); });
    const u32 in_nucleus = settings.has_top_p()
                               ? sorted.reaching(settings.nucleus_of(sorted.mass_of_first(sorted.count()))) + 1
                               : sorted.count();
    sorted.keep_while(in_nucleus, [&](Token token) { return gap_of(token) <= settings.widest_gap; });
    if (!p.tokens.present()) return sorted.found(sorted.count() - 1);
    return sorted.found(sorted.reaching(drawn_mass(random_word, sorted.mass_of_first(sorted.count()))));
  }

  static DPSORT_INLINE Outcome among_many(const Params& p, Local& local, Tokens& tokens, const RowSettings& settings,
                                          const RandomStreams& streams) {
    const u32 length = tokens.logits.row.length;
    MassSearch::clear(local.masses, tokens);
    auto ends = tokens.ends(settings.is_greedy);
    if (ends.is_empty()) return {};
    const Weights weights(tokens.logits.of(ends.first).value, settings, length);
    if (settings.is_greedy) return {ends.first, {ends.first, 0, weights.mass(0)}};
    if (p.masked.present() && !settings.has_top_p()) return {ends.first, {ends.last}};

    // Beside +inf no other token has any mass.
    if (weights.peak == -minus_infinity() && !tokens.is_cut)
      tokens.last = {length - 1, ends.first.key}, tokens.is_cut = true;
    MassSearch search(local.masses, tokens, ends, weights, settings);
    if (!p.tokens.present() && !settings.has_top_p()) return {ends.first, {ends.last, 0, search.limit()}};
    return {ends.first, cut_or_draw(p, streams, search)};
  }

  // Rejection sampling.
  //
  // The first draw is from more than is kept: by columns, or else from slightly more mass. It nearly always lands on a
  // token that is surely kept, and then the exact cut is never needed. If the cut drops it, a second draw is from just
  // what is kept. All give the same distribution.
  static DPSORT_INLINE FoundToken cut_or_draw(const Params& p, const RandomStreams& streams, MassSearch& search) {
    const bool draws = p.tokens.present();
    const auto column_word = [&](u32 number) { return streams.words(number + 1).first; };
    const ColumnDraw by_columns = draws ? search.draw_by_columns(column_word) : ColumnDraw{};
    if (by_columns.is_surely_kept) return {by_columns.token};

    const RandomWords random = streams.words(0);
    enum : u32 { kFirstDraw, kExactCut, kSecondDraw };
    const u32 first_step = draws && !by_columns.is_made ? kFirstDraw : kExactCut;
    u64 wanted = first_step == kFirstDraw ? drawn_mass(random.first, search.kept_at_most()) : search.limit();
    FoundToken found;
    // One call of `find` keeps the kernel small. Intel's CPU compiler gets this loop wrong unless it is a counted one.
    DPSORT_NO_UNROLL
    for (u32 step = first_step; step <= kSecondDraw; ++step) {
      found = search.find(wanted, !draws);
      const bool keeps_drawn = by_columns.is_made & (step == kExactCut) & !found.token.precedes(by_columns.token);
      if (keeps_drawn) found.token = by_columns.token;
      if (!draws | keeps_drawn | ((step == kFirstDraw) & (found.before < search.limit()))) break;
      wanted = step == kFirstDraw ? search.limit() : drawn_mass(random.second, found.through);
    }
    return found;
  }

  // Keeps the tokens up to the one found that min_p allows.
  static DPSORT_INLINE void write_row(const Params& p, const Tokens& tokens, const RowSettings& settings,
                                      const Outcome& outcome) {
    const Row& row = tokens.logits.row;
    const Weights weights(tokens.logits.of(outcome.best).value, settings, row.length);
    const Token last_kept = outcome.has_tokens() ? outcome.found.token : tokens.last;
    const Logit last = tokens.logits.of(last_kept);
    const auto is_kept = [&](const Logit& logit) {
      return is_no_worse(logit, last) & (weights.gap(logit.value) <= settings.widest_gap);
    };
    if (p.masked.present()) {
      return tokens.write(p.masked.template row<Key>(row.number), last_kept, Key(p.task.padding),
                          [&](const Logit& logit) { return is_kept(logit) ? logit.key : p.task.padding; });
    }
    const float share = reciprocal(float(outcome.found.through));
    tokens.write(p.probs.template row<float>(row.number), last_kept, 0.0f, [&](const Logit& logit) {
      const float probability = weights.numerator(weights.gap(logit.value)) * share;
      return is_kept(logit) ? probability : 0.0f;
    });
  }
};

}  // namespace dpsort
