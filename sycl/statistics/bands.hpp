// Finds the items at a few places of a long row, usually in one read (after Floyd and Rivest). No group waits.
//
//   GuessBands     for each target, one group finds in a sample two cutoffs that should lie on both sides of it
//   CollectBands   all count the keys below each band and the NaNs, and copy each band's keys to a buffer
//   SearchBands    a round of radix select for each place: over the buffer if the counts prove that the place is in
//                  it, or else over the row. One more launch than there are rounds writes the picks
//
// Cutoffs have an index beside their rank, so a band can begin and end among equal keys.
#pragma once

#include "core/debug.hpp"
#include "core/fill.hpp"
#include "core/sample.hpp"
#include "core/thread_sums.hpp"
#include "select/serial_search.hpp"
#include "select/sources.hpp"
#include "statistics/order_statistics.hpp"

namespace dpsort {

template <class RadixKey, class Index>
struct alignas(64) Band {
  Cutoff<RadixKey, Index> first;  // Both belong to the band.
  Cutoff<RadixKey, Index> last;
  Index below;
  Index collected;
  Index nans;  // Counted in a row's first band alone.

  bool lies_above(RadixKey rank, Index index) const {
    return (rank < first.key) | ((rank == first.key) & (index < first.index));
  }
};

template <class RadixKey, class Index>
struct alignas(64) BandRound {
  Bracket<RadixKey, Index, kSearchBinBits> bracket;
  Index bins[kSearchBins];
};

// Bands are numbered row by row, and each has two searches: for the lower place and for the upper.
template <class Order, class Index>
struct BandParams {
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  Order order;
  Rows keys;
  Index length;
  RequestedRanks targets;
  u32 first_target;
  u32 bands_per_row;
  Band<RadixKey, Index>* bands;
  BandRound<RadixKey, Index>* round_states;  // [search][round]
  Key* buffered_keys;                        // [band][capacity]
  Index* buffered_indices;                   // The same, if `wants_indices`.
  Index capacity;
  bool wants_indices;
  float deviations;  // How far a band reaches to each side, in standard deviations of the sample.
  u32 rounds;
  u32 round;
  u32 groups_each;  // For a row, or for a search.
  OrderStatistic* picks;

  const Key* row_of(u32 band) const { return keys.template row<Key>(band / bands_per_row); }
  u32 target_of(u32 band) const { return first_target + band % bands_per_row; }
};

template <class Order, class Index, u32 Threads, u32 SampleSize>
class GuessBands {
 public:
  using Params = BandParams<Order, Index>;
  using RadixKey = typename Order::RadixKey;
  using Search = GroupSearch<RadixKey, Index, Threads>;
  struct Local {
    Search search;
    RadixKey ranks[SampleSize];
    u32 nans;
  };

  static void run(const Params& p, Local& local) {
    for (u32 round = 0; round < 2 * p.rounds; ++round) {
      fill<Threads>(p.round_states[group_id() * 2 * p.rounds + round].bins, kSearchBins);
    }
    const Index stride = greater(divide_up<Index>(p.length, SampleSize), kLeastStride);
    const Sample sample{local.ranks, u32(p.length / stride), stride};
    const KeyRange<RadixKey> range = take(p, local, sample);

    const u32 numbers = greater(sample.size - local.nans, 1u);
    const u64 place = p.targets.places(p.target_of(group_id()), numbers).lower;
    const u32 middle = lesser<u64>(p.targets.are_places ? place / stride : place, sample.size);
    const u32 reach = p.deviations * (square_root(float(middle) * (sample.size - middle) / (sample.size + 1)) + 2);
    Band<RadixKey, Index> band{{0, 0}, {kHighestKey<typename Order::Key>, p.length}};
    DPSORT_NO_UNROLL
    for (u32 is_last = 0; is_last < 2; ++is_last) {
      const i32 fewest = is_last ? middle + reach + 2 : middle - reach - reach / kSlackShare;
      if (fewest < 1 || fewest > i32(sample.size)) continue;
      const auto whole = Search::Range::around(range.low, range.high, p.length, sample.size);
      const auto cutoff = local.search.shrink(sample, whole, {Index(fewest), fewest + reach / kSlackShare}).cutoff();
      if (is_last) {
        band.last = cutoff;
      } else {
        band.first = cutoff;
      }
    }
    if (thread_id() == 0) p.bands[group_id()] = band;
  }

 private:
  static constexpr Index kLeastStride = 8;
  static constexpr u32 kSlackShare = 8;  // A cutoff that may be a little off is found in fewer rounds.

  // One key of each stride. Neighbouring keys would tell less, since in images and time series they are alike.
  struct Sample {
    RadixKey* ranks;
    u32 size;
    Index stride;

    Index index_at(u32 slot) const { return slot * stride + multiply_high(jitter(slot), lesser<u64>(stride, ~0u)); }

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      for (u32 slot = thread_id(); slot < size; slot += Threads) visit(ranks[slot], index_at(slot));
    }
  };

  static DPSORT_INLINE KeyRange<RadixKey> take(const Params& p, Local& local, const Sample& sample) {
    local.search.clear();
    if (thread_id() == 0) local.nans = 0;
    const auto* row = p.row_of(group_id());
    DPSORT_UNROLL
    for (u32 slot = thread_id(); slot < SampleSize; slot += Threads) {
      if (slot < sample.size) local.ranks[slot] = p.order.radix_key(row[sample.index_at(slot)]);
    }
    barrier_of<Threads>();
    KeyRange<RadixKey> own;
    u32 nans = 0;
    sample.for_each([&](RadixKey rank, Index) { own.include(rank), nans += is_nan_key(p.order, rank); });
    if (nans) local_add(&local.nans, nans);
    return local.search.join(own);
  }
};

// A thread marks its keys of a chunk in `Words` words for each band. The group takes room for them with one atomic.
template <class Order, class Index, u32 Threads, u32 Words, u32 Bands>
class CollectBands {
 public:
  using Params = BandParams<Order, Index>;
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  struct Local {
    ThreadSums<u32, Threads> sums;
    Index first_slot;
  };

  static void run(const Params& p, Local& local) {
    const u32 first_band = group_id() / p.groups_each * Bands;
    const Key* row = p.row_of(first_band);
    Band<RadixKey, Index> bands[Bands];
    DPSORT_ALWAYS_UNROLL
    for (u32 band = 0; band < Bands; ++band)
      bands[band] = {p.bands[first_band + band].first, p.bands[first_band + band].last};

    Tally tally{};
    for (u64 begin = u64(group_id() % p.groups_each) * kChunk; begin < p.length; begin += u64(p.groups_each) * kChunk) {
      u32 marks[Bands][Words];
      if (p.length - begin >= kChunk && are_ranges(begin, bands)) {
        mark_by_ranks(p, row + begin + thread_id(), begin, bands, marks, tally);
      } else {
        mark(p, row, begin, bands, marks, tally);
      }
      DPSORT_ALWAYS_UNROLL
      for (u32 band = 0; band < Bands; ++band) append(p, local, row, begin, first_band + band, marks[band]);
    }
    DPSORT_ALWAYS_UNROLL
    for (u32 band = 0; band < Bands; ++band) add_up(local, &p.bands[first_band + band].below, tally.below[band]);
    add_up(local, &p.bands[first_band].nans, tally.nans);
  }

 private:
  static constexpr u32 kPerWord = kBitsIn<u32>, kChunk = Threads * Words * kPerWord;

  // The plan gives a group fewer than 2^32 keys.
  struct Tally {
    u32 below[Bands];
    u32 nans;
  };

  static Index index_of(Index begin, u32 word, u32 bit) {
    return begin + (word * kPerWord + bit) * Threads + thread_id();
  }

  // Whether ranks alone decide in this chunk: no band begins or ends in it, and none is empty there.
  static DPSORT_INLINE bool are_ranges(Index begin, const Band<RadixKey, Index>* bands) {
    bool all = true;
    DPSORT_ALWAYS_UNROLL
    for (u32 band = 0; band < Bands; ++band) {
      const auto first = bands[band].first, last = bands[band].last;
      const u32 lost_ends = (first.index > begin) + (last.index < begin);
      all &= (first.index - begin >= kChunk) & (last.index - begin >= kChunk) & (last.key - first.key >= lost_ends);
    }
    return all;
  }

  static DPSORT_INLINE void mark_by_ranks(const Params& p, const Key* keys, Index begin,
                                          const Band<RadixKey, Index>* bands, u32 (&marks)[Bands][Words],
                                          Tally& tally) {
    for (u32 word = 0; word < Words; ++word) {
      u32 below[Bands] = {}, through[Bands] = {};
      DPSORT_UNROLL
      for (u32 bit = 0; bit < kPerWord; ++bit) {
        const RadixKey rank = p.order.radix_key(keys[(word * kPerWord + bit) * Threads]);
        tally.nans += is_nan_key(p.order, rank);
        DPSORT_ALWAYS_UNROLL
        for (u32 band = 0; band < Bands; ++band) {
          set_bits_if(rank < bands[band].first.key + (bands[band].first.index > begin), below[band], 1u << bit);
          set_bits_if(rank <= bands[band].last.key - (bands[band].last.index < begin), through[band], 1u << bit);
        }
      }
      DPSORT_ALWAYS_UNROLL
      for (u32 band = 0; band < Bands; ++band) {
        tally.below[band] += count_ones(below[band]);
        marks[band][word] = through[band] & ~below[band];
      }
    }
  }

  static DPSORT_INLINE void mark(const Params& p, const Key* row, Index begin, const Band<RadixKey, Index>* bands,
                                 u32 (&marks)[Bands][Words], Tally& tally) {
    for (u32 word = 0; word < Words; ++word) {
      u32 own[Bands] = {};
      _Pragma("unroll 8") for (u32 bit = 0; bit < kPerWord; ++bit) {
        const Index index = index_of(begin, word, bit);
        const bool is_real = index < p.length;
        const RadixKey rank = p.order.radix_key(row[is_real ? index : begin]);
        tally.nans += is_real & is_nan_key(p.order, rank);
        DPSORT_ALWAYS_UNROLL
        for (u32 band = 0; band < Bands; ++band) {
          const bool is_below = bands[band].lies_above(rank, index);
          tally.below[band] += is_real & is_below;
          own[band] |= u32(is_real & !is_below & bands[band].last.admits(rank, index)) << bit;
        }
      }
      DPSORT_ALWAYS_UNROLL
      for (u32 band = 0; band < Bands; ++band) marks[band][word] = own[band];
    }
  }

  // Reads the few keys again, from the nearest cache.
  static DPSORT_INLINE void append(const Params& p, Local& local, const Key* row, Index begin, u32 band,
                                   const u32* marks) {
    u32 own = 0;
    for (u32 word = 0; word < Words; ++word) own += count_ones(marks[word]);
    const Sums<u32> sums = local.sums.of(own);
    if (thread_id() == 0) local.first_slot = sums.total ? global_add(&p.bands[band].collected, Index(sums.total)) : 0;
    barrier_of<Threads>();
    const bool fits = local.first_slot + sums.total <= p.capacity;
    u64 slot = u64(band) * p.capacity + local.first_slot + sums.before;
    for (u32 word = 0; fits && word < Words; ++word) {
      for (u32 left = marks[word]; left; left &= left - 1, ++slot) {
        const Index index = index_of(begin, word, count_ones(~left & (left - 1)));
        p.buffered_keys[slot] = row[index];
        if (p.wants_indices) p.buffered_indices[slot] = index;
      }
    }
  }

  static DPSORT_INLINE void add_up(Local& local, Index* total, u32 own) {
    const u32 sum = local.sums.of(own).total;
    if (thread_id() == 0 && sum) global_add(total, Index(sum));
    barrier_of<Threads>();
  }
};

template <class Order, class Index, u32 Threads>
class SearchBands {
 public:
  using Params = BandParams<Order, Index>;
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  using Local = GroupSearch<RadixKey, Index, Threads>;

  static void run(const Params& p, Local& search) {
    const u32 number = group_id() / p.groups_each, member = group_id() % p.groups_each, band_number = number / 2;
    const Band<RadixKey, Index>& band = p.bands[band_number];
    const u32 target = p.target_of(band_number), row = band_number / p.bands_per_row;
    const Index numbers = p.length - p.bands[row * p.bands_per_row].nans;
    OrderStatistic& pick = p.picks[2 * (u64(row) * p.targets.count + target) + number % 2];
    if (member == 0 && thread_id() == 0) pick.numbers = numbers;
    if (!p.targets.are_places && !p.targets.has_result(target, numbers, p.length)) return;
    const Places places = p.targets.places(target, numbers);
    if (number % 2 && places.fraction == 0) return;

    const Index place = places.lower + number % 2;
    const bool is_in_band = band.collected <= p.capacity && place >= band.below && place - band.below < band.collected;
    DPSORT_COUNT_IF(p.round == 0 && member == 0 && !is_in_band, kBandMissed);
    Range bracket = Range::around(0, kHighestKey<Key>, p.length, p.length);
    if (is_in_band) bracket.low = band.first.key, bracket.high = band.last.key, bracket.before = band.below;

    // Every group works the bracket out for itself from the last round's bins, which spares a launch or a wait.
    BandRound<RadixKey, Index>* rounds = p.round_states + u64(number) * p.rounds;
    if (p.round > 0) {
      const auto& last = rounds[p.round - 1];
      bracket = last.bracket;
      if (!is_found(p, bracket)) search.step(bracket, {place + 1, place + 1}, [&](u32 bin) { return last.bins[bin]; });
    }
    if (member == 0 && thread_id() == 0) {
      if (p.round < p.rounds) rounds[p.round].bracket = bracket;
      pick.key = bracket.low, pick.index = bracket.first;
    }
    DPSORT_ASSERT(p.round < p.rounds || is_found(p, bracket));
    if (p.round == p.rounds || is_found(p, bracket)) return;

    const u64 buffer = u64(band_number) * p.capacity;
    const Items items{p.order,
                      is_in_band ? p.buffered_keys + buffer : p.row_of(band_number),
                      p.buffered_indices + buffer,
                      is_in_band && p.wants_indices,
                      is_in_band ? band.collected : p.length,
                      member,
                      p.groups_each};
    count(search, items, bracket, rounds[p.round].bins);
  }

 private:
  using Range = typename Local::Range;

  // One group's share of a buffer or a row.
  struct Items {
    static constexpr u32 kChunk = greater(Threads * 16, 4096u);

    Order order;
    const Key* keys;
    const Index* indices;
    bool has_indices;
    Index size;
    u32 member;
    u32 groups;

    template <class Visit>
    DPSORT_INLINE void for_each(Visit visit) const {
      for (u64 begin = u64(member) * kChunk; begin < size; begin += u64(groups) * kChunk) {
        for_each_key<Threads, kLoadsInFlight>(
            keys + begin, lesser<u64>(size - begin, kChunk), [&](RadixKey key, u32 place) {
              visit(order.radix_key(key), has_indices ? indices[begin + place] : Index(begin + place));
            });
      }
    }
  };

  static bool is_found(const Params& p, const Range& bracket) {
    return bracket.low == bracket.high && (!p.wants_indices || bracket.first == bracket.last);
  }

  static DPSORT_INLINE void count(Local& search, const Items& items, const Range& bracket, Index* totals) {
    search.clear();
    barrier_of<Threads>();
    search.count(items, bracket);
    barrier_of<Threads>();
    for (u32 bin = thread_id(); bin < kSearchBins; bin += Threads) {
      if (const Index count = search.take(bin)) global_add(totals + bin, count);
    }
  }
};

}  // namespace dpsort
