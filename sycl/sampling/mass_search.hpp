// Finds the token at which the running mass, from the best token on, reaches a given amount. It is radix select by
// weight: bins hold masses in place of counts.
//
// One pass over the row fills the bins of gap_bins.hpp, once for all searches. A search then collects the tokens of the
// bin in which its amount is reached, narrows them in rounds while they are many, and sorts the rest in the first
// block.
#pragma once

#include "sampling/gap_bins.hpp"
#include "sampling/sorted_tokens.hpp"

namespace dpsort {

struct ColumnDraw {
  Token token;
  bool is_made;
  bool is_surely_kept;
};

template <class Logits>
struct LogitsBetween {
  Logits logits;
  float least;
  float most;

  bool holds(u32 key) const { return (logits.at(key, 0).value >= least) & (logits.at(key, 0).value <= most); }
};

struct Outcome {
  Token best = Token::last();  // Unchanged in a row with no tokens.
  FoundToken found;            // The token drawn. With no draw, it is the last kept, with the mass of all that are.

  bool has_tokens() const { return best.precedes(Token::last()); }
};

// Gives all blocks of a cluster the first's outcome. A sync must come between two uses.
template <class Cluster>
struct OutcomeBroadcast {
  typename Cluster::template Distributed<Outcome> blocks;

  DPSORT_INLINE Outcome of_first(Outcome outcome) {
    if constexpr (Cluster::kMostBlocks == 1) return outcome;
    if (Cluster::is_first() && thread_id() == 0) blocks.first() = outcome;
    Cluster::sync();
    const auto read = [&](const Token& own) { return Token{blocks.read(0, own.index), blocks.read(0, own.key)}; };
    // Storing the values forces the reads of the first block's memory to finish before that block can exit.
    Outcome& own = blocks.own();
    if (Cluster::block() > 0 && Cluster::thread() == 0)
      own = {read(own.best),
             {read(own.found.token), blocks.read(0, own.found.before), blocks.read(0, own.found.through)}};
    barrier();
    return own;
  }
};

// The whole cluster calls each function.
template <class Tokens, u32 CacheBytes>
class MassSearch {
  using Cluster = typename Tokens::Cluster;
  using Key = typename Tokens::Key;
  using Interval = dpsort::Interval<Key>;
  using Copies = ReplicatedBins<Cluster, CacheBytes>;

  using Histogram = ClusterHistogram<u64, Cluster>;

 public:
  static constexpr u32 kMostSorted = 768;

  struct Memory {
    Histogram by_gap;
    Histogram other;  // By column, or of a round.
    typename AllReduce<u64, Cluster>::Memory sums;
    typename ColumnMasses<Tokens>::Memory columns;
    SortedTokensMemory<Cluster::kGroupThreads> sorted;
    OutcomeBroadcast<Cluster> broadcast;
  };

  DPSORT_INLINE MassSearch(Memory& memory, const Tokens& tokens, Interval ends, const Weights& weights,
                           const RowSettings& settings)
      : memory_(memory),
        tokens_(tokens),
        ends_(ends),
        weights_(weights),
        columns_(tokens),
        bins_(gap_of(ends.last.key), settings.widest_gap),
        all_reduce_(memory.sums) {
    fill_gap_bins();
    memory.by_gap.publish();
    const u64 likely = total_of(memory.by_gap);
    total_ = likely + (settings.has_min_p() ? all_reduce_(memory.by_gap, GapBins::kUnlikely).all : 0);
    limit_ = min(settings.nucleus_of(total_), likely);
    cut_ = crossing_in(memory.by_gap, limit_);
  }

  // What top_p and min_p keep is the fewest tokens with at least this mass.
  u64 limit() const { return limit_; }

  // At least the mass that is kept, and hardly more: the last token kept passes the limit by less than its own mass.
  DPSORT_INLINE u64 kept_at_most() const {
    const u64 heaviest = weights_.mass(bins_.gap_before(cut_.bin));
    return min(cut_.through(), limit_ + 2 * heaviest);
  }

  // Draws from all the tokens, a few times at most, until one is not known to be dropped. That pays where few are, and
  // the bins can nearly always tell. random_word(number) gives each draw's.
  template <class RandomWord>
  DPSORT_INLINE ColumnDraw draw_by_columns(RandomWord random_word) {
    const bool drops_few = total_ - limit_ <= total_ / kDroppedShare;
    if (tokens_.is_cut || !drops_few || cut_.through() - kept_at_most() > total_ / kDoubtfulShare) return {};
    columns_.add_to(memory_.other.bins(), mass_of());
    memory_.other.publish();

    ColumnDraw draw{};
    DPSORT_NO_UNROLL
    for (u32 number = 0; number < kColumnDraws; ++number) {
      const u64 wanted = drawn_mass(random_word(number), total_);
      const Crossing<u64> column = crossing_in(memory_.other, wanted);
      const Logit logit = columns_.find(memory_.columns, column.bin, wanted - column.before.all, mass_of());
      const u32 bin = bins_.bin_of(weights_.bounded_gap(logit.value));
      if (bin > cut_.bin) continue;
      draw = {tokens_.logits.token(logit), true, bin < cut_.bin || cut_.through() - mass_of()(logit.value) < limit_};
      break;
    }
    return draw;
  }

  // `wanted` is from 1 to what min_p keeps. If asked to, and they seem few, it leaves all tokens ahead on chip too.
  DPSORT_INLINE FoundToken find(u64 wanted, bool keeps_ahead) {
    auto& search = tokens_.search;
    const u32 length = tokens_.logits.row.length;
    search.prepare_gather();
    Crossing<u64> crossing = crossing_in(memory_.by_gap, wanted);
    Interval interval = bins_.interval_of(crossing.bin, ends_, length, [&](u32 key) { return gap_of(key); });
    // The sample gives a pivot, which only a bin of many tokens needs.
    if (keeps_ahead || crossing.inside.all > kMostSorted * weights_.mass(bins_.gap_before(crossing.bin)))
      search.take_sample();
    keeps_ahead = keeps_ahead && search.estimate_through(interval.last) >> Cluster::size_bits() <= search.part.capacity;

    u64 before = 0;
    Tally<u64> count;
    DPSORT_NO_UNROLL
    for (u32 round = 0; round <= Bins<Key>::kMostRounds; ++round) {
      DPSORT_COUNT(kMassRound);
      before += crossing.before.all;
      const u32 pivot = search.pivot_in(interval);
      const Bins<Key> bins(interval, pivot, length);
      weigh(interval, keeps_ahead ? interval.from_start() : interval, bins, pivot);
      count = all_reduce_(memory_.other, kExtraWord);
      if (count.all <= kMostSorted) break;
      // The bound holds the search inside the interval, should these masses round otherwise than the last ones.
      crossing = crossing_in(memory_.other, min(wanted - before, total_of(memory_.other)));
      interval = bins.interval_of(crossing.bin);
    }

    search.gather(interval, {}, {u32(count.all), u32(count.earlier)}, [](u32, Token, u32) {});
    FoundToken found{};
    if (Cluster::is_first()) {
      SortedTokens<Cluster::kGroupThreads> sorted(memory_.sorted, search.inbox(), count.all, kMostSorted, length);
      sorted.weigh([&](Token token) { return weights_.mass(gap_of(token.key)); });
      found = sorted.found(sorted.reaching(wanted - before));
    }
    return memory_.broadcast.of_first({{}, {found.token, before + found.before, before + found.through}}).found;
  }

  // Before the row's first pass, whose loads hide it.
  static DPSORT_INLINE void clear(Memory& memory, const Tokens& tokens) {
    memory.by_gap.clear();
    memory.other.clear();
    if (!tokens.is_cut) Copies(tokens.search.part.cache).clear();
  }

 private:
  static constexpr u32 kColumnDraws = 4, kDroppedShare = 4, kDoubtfulShare = 64;

  float gap_of(u32 radix_key) const { return weights_.gap(tokens_.logits.of({0, radix_key}).value); }

  // For a finite peak.
  auto mass_of() const {
    return [this](float logit) { return weights_.mass(weights_.bounded_gap(logit)); };
  }

  // Of all bins but the last.
  DPSORT_INLINE u64 total_of(Histogram& histogram) {
    return sum_of_lanes(all_reduce_(histogram, kHistogramBins + lane_id()).all);
  }

  DPSORT_INLINE Crossing<u64> crossing_in(Histogram& histogram, u64 wanted) {
    return find_crossing<kLanes>(wanted, [&](u32 word) { return Tally<u64>{all_reduce_(histogram, word).all}; });
  }

  DPSORT_INLINE void fill_gap_bins() {
    u64* by_gap = memory_.by_gap.bins();
    if (tokens_.is_cut) {
      return tokens_.for_each_filtered([&](Token, float logit) {
        const float gap = weights_.gap(logit);
        local_add(&by_gap[bins_.bin_of(gap)], weights_.mass(gap));
      });
    }
    const Copies copies(tokens_.search.part.cache);
    columns_.sum(mass_of(),
                 [&](float logit, u64 mass) { copies.add(bins_.bin_of(weights_.bounded_gap(logit)), mass); });
    barrier();
    copies.sum_into(by_gap);
  }

  // Nothing ahead needs counting, so two comparisons of floats will do. Ties are cut by their tiles' indices.
  DPSORT_INLINE auto marker_of(const Interval& interval) const {
    const Interval real = interval.within(ends_);
    const LogitsBetween<decltype(tokens_.logits)> values{tokens_.logits, tokens_.logits.of(real.last).value,
                                                         tokens_.logits.of(real.first).value};
    return [=](const auto& tile, u32 begin) {
      const bool is_outside =
          real.first.key == real.last.key && (begin > real.last.index || begin + tile.span() <= real.first.index);
      return is_outside ? 0 : tile.marks(values) & tile.real_keys();
    };
  }

  // Fills a round's bins, and counts the interval's tokens. The pivot's tokens weigh the same, so they are counted and
  // then multiplied, since increments of one address merge in hardware.
  DPSORT_INLINE void weigh(const Interval& interval, const Interval& filtered, const Bins<Key>& bins, u32 pivot) const {
    u64* masses = memory_.other.bins();
    Cluster::sync();
    memory_.other.clear();
    barrier();

    u32 count = 0;
    const auto add = [&](Token token, u32 key) {
      if (!interval.holds(token)) return;
      ++count;
      if (token.key == pivot) return void(local_add(reinterpret_cast<u32*>(masses + bins.bin_inside(token)), 1));
      local_add(&masses[bins.bin_inside(token)], weights_.mass(weights_.gap(tokens_.logits.at(key, 0).value)));
    };
    auto& part = tokens_.search.part;
    part.refill(filtered, marker_of(filtered), add);
    part.for_each_cached(add);
    Block<Cluster::kThreads>::add_all(*reinterpret_cast<u32*>(masses + kExtraWord), count);
    barrier();
    for (u32 bin = Cluster::thread(); bin < kHistogramBins; bin += Cluster::kThreads) {
      if (bins.is_of_pivot(bin)) masses[bin] *= weights_.mass(gap_of(pivot));
    }
    memory_.other.publish();
  }

  Memory& memory_;
  const Tokens& tokens_;
  Interval ends_;
  const Weights& weights_;
  ColumnMasses<Tokens> columns_;
  GapBins bins_;
  AllReduce<u64, Cluster> all_reduce_;
  u64 total_;
  u64 limit_;
  Crossing<u64> cut_;  // The bin of the limit.
};

}  // namespace dpsort
