// Guesses a cutoff that admits a few more than k keys. Nothing here affects the result, only how soon it comes.
//
// A jittered sample of the row estimates how many keys a cutoff admits. The hinted keys, if any, bound the search:
// k distinct hints prove that the worst of them admits enough. Samples keep their indices, so a cutoff can fall inside
// a run of equal keys, and a huge tie set is no harder than distinct values.
#pragma once

#include "select/group_search.hpp"
#include "select/sources.hpp"
#include "select/task.hpp"

namespace dpsort {

template <class Order, class Index, u32 Threads, u32 SampleSize>
class Guess {
 public:
  using Rank = typename Order::Rank;
  using Row = RowTask<Order, Index>;
  using Search = GroupSearch<Rank, Index, Threads>;

  // `capacity` is the most keys that the cutoff should admit.
  Guess(const Row& row, Index capacity, u32 attempts)
      : row_(row), capacity_(capacity), attempts_left_(attempts), too_many_{sample_size(), row.length} {
    const u32 expected = samples_among(row.k), room = samples_among(capacity);
    fewest_ = expected + kSafetyDeviations * rough_root(expected + 1) + 2;
    most_ = clamped(room - room / 4, fewest_, fewest_ + fewest_ / 2);
    if (row.k > capacity || fewest_ + rough_root(fewest_) > room) attempts_left_ = 0;
    is_hinted_ = row.task.hint_count >= row.k;
  }

  bool has_next() const { return attempts_left_ > 0; }

  // Calls while_idle() once its own loads are in, when the memory system has nothing else to do.
  template <class WhileIdle>
  DPSORT_INLINE Cutoff<Rank, Index> next(Search& search, WhileIdle while_idle) {
    const Sample sample = take_sample();
    RankRange<Rank> own;
    const Rank worst_hinted = is_hinted_ ? worst_hinted_rank() : 0;
    sample.for_each([&](Rank rank, Index) { own.include(rank); });
    if (is_hinted_) own.high = worst_hinted;
    const RankRange<Rank> range = search.join(own);
    while_idle();

    auto bracket = Search::Range::around(range.low, greater(range.low, range.high), row_.length, ~Index(0));
    while (true) {
      bracket = search.shrink(sample, bracket, {fewest_, most_});
      if (bracket.through >= fewest_ || (range.high > 0 && is_plausible(bracket.through))) break;
      bracket = Search::Range::around(range.low, kHighestRank<typename Order::Key>, row_.length, ~Index(0));
    }
    admitted_samples_ = bracket.through;
    return bracket.cutoff();
  }

  // Takes a secant step, between the nearest cutoffs known to admit too few and too many.
  void learn(Index admitted) {
    (admitted < row_.k ? too_few_ : too_many_) = {admitted_samples_, admitted};
    is_hinted_ = false;
    if (--attempts_left_ == 0 || too_many_.samples < too_few_.samples + 2) {
      attempts_left_ = 0;
      return;
    }
    const Index target = row_.k + (capacity_ - row_.k) / 2;
    const float share = float(target - too_few_.keys) / float(too_many_.keys - too_few_.keys);
    const u32 step = share * float(too_many_.samples - too_few_.samples);
    fewest_ = most_ = clamped(too_few_.samples + step, too_few_.samples + 1, too_many_.samples - 1);
  }

 private:
  static constexpr u32 kSafetyDeviations = 4;
  static constexpr u32 kRun = 4;  // Adjacent samples, which come in one memory access.
  static constexpr u32 kStrata = SampleSize / kRun;
  static constexpr u32 kHintsInFlight = 4;
  using Sample = HeldItems<Rank, Index, Threads, SampleSize / Threads>;

  struct Trial {
    u32 samples;
    Index keys;
  };

  // One Newton step from a power of two: never under the root, and at most a quarter over.
  static u32 rough_root(u32 value) {
    const u32 half_bits = (kBitsIn<u32> - leading_zeros(value)) / 2;
    return ((value >> half_bits) + (1u << half_bits) + 1) / 2;
  }

  u32 sample_size() const { return lesser<Index>(row_.length, SampleSize); }
  u32 samples_among(Index keys) const {
    return lesser<u32>(float(lesser(keys, row_.length)) * (float(sample_size()) / float(row_.length)), sample_size());
  }

  bool is_plausible(u32 admitted_samples) const {
    const u32 expected = samples_among(row_.k);
    return admitted_samples + 2 * rough_root(expected) >= expected;
  }

  // One run from each of equal strata, at a hashed place in it so that no period in the row lines up with them.
  Index sample_index(u32 slot) const {
    if (row_.length <= SampleSize) return slot;
    const u32 stratum = slot / kRun;
    const u64 runs = row_.length / kRun;
    const Index begin = stratum * runs / kStrata, end = (stratum + 1) * runs / kStrata;
    u32 hash = (stratum + 1) * 0x9E3779B1u;
    hash = (hash ^ hash >> 15) * 0x85EBCA6Bu;
    return (begin + Index(u64(end - begin) * (hash >> 8) >> 24)) * kRun + slot % kRun;
  }

  DPSORT_INLINE Sample take_sample() const {
    Sample sample;
    sample.count = sample_size();
    DPSORT_UNROLL
    for (u32 item = 0; item < SampleSize / Threads; ++item) {
      sample.indices[item] = sample.has(item) ? sample_index(sample.slot_of(item)) : 0;
      sample.ranks[item] = row_.rank(row_.keys[sample.indices[item]]);
    }
    return sample;
  }

  // 0 if none of this thread's hints is in range.
  DPSORT_INLINE Rank worst_hinted_rank() const {
    const IntegerRows& hints = row_.task.hints;
    const u64 address = hints.address(row_.number);
    Rank worst = 0;
    for (u32 first = thread_id(); first < row_.task.hint_count; first += kHintsInFlight * Threads) {
      u64 indices[kHintsInFlight];
      DPSORT_UNROLL
      for (u32 step = 0; step < kHintsInFlight; ++step) {
        const u32 place = first + step * Threads;
        indices[step] = place < row_.task.hint_count ? hints.load(address, place) : -1;
      }
      DPSORT_UNROLL
      for (u32 step = 0; step < kHintsInFlight; ++step) {
        const bool in_range = indices[step] < row_.length;
        const Rank rank = row_.rank(row_.keys[in_range ? indices[step] : 0]);
        if (in_range) worst = greater(worst, rank);
      }
    }
    return worst;
  }

  const Row& row_;
  Index capacity_;
  u32 attempts_left_;
  bool is_hinted_;
  u32 fewest_;  // Samples that the next cutoff should admit.
  u32 most_;
  u32 admitted_samples_ = 0;
  Trial too_few_{0, 0};
  Trial too_many_;
};

}  // namespace dpsort
