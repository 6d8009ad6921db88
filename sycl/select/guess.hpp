// Guesses a cutoff that admits a few more than k keys. Nothing here affects the result, only how soon it comes.
//
// A jittered sample of the row estimates how many keys a cutoff admits. The worst of the hinted keys, if there are any,
// bounds the search, and k distinct ones prove that it admits enough. Samples keep their indices, so a cutoff can fall
// inside a run of equal keys, and a huge tie set is no harder than distinct values.
#pragma once

#include "core/sample.hpp"
#include "select/group_search.hpp"
#include "select/sources.hpp"
#include "select/task.hpp"

namespace dpsort {

// The items that `back` admits and `front` doesn't.
template <class RadixKey, class Index>
struct BandOfRow {
  Cutoff<RadixKey, Index> front;
  Cutoff<RadixKey, Index> back;
};

template <class Order, class Index, u32 Threads, u32 SampleSize>
class Guess {
  static_assert(SampleSize % Threads == 0, "the threads share the sample evenly");
  static_assert(Threads >= 256, "a thread reads each hint");

 public:
  using RadixKey = typename Order::RadixKey;
  using Row = RowTask<Order, Index>;
  using Search = GroupSearch<RadixKey, Index, Threads>;

  // `capacity` is the most keys that the cutoff should admit.
  Guess(const Row& row, Index capacity, u32 attempts)
      : row_(row),
        sampled_share_(float(sample_size()) / float(row.length)),
        capacity_(capacity),
        attempts_left_(attempts),
        too_many_{sample_size(), row.length} {
    const u32 expected = samples_among(row.k), room = samples_among(capacity);
    fewest_ = expected + kSafetyDeviations * rough_root(expected + 1) + 2;
    most_ = clamped(room - room / 4, fewest_, fewest_ + fewest_ / 2);
    if (row.k > capacity || fewest_ + rough_root(fewest_) > room) attempts_left_ = 0;
    is_hinted_ = row.task.hint_count > 0;
  }

  bool has_next() const { return attempts_left_ > 0; }

  DPSORT_INLINE Cutoff<RadixKey, Index> next(Search& search) {
    KeyRange<RadixKey> own;
    const Sample sample = take_sample(own);
    const KeyRange<RadixKey> range = search.join(own);

    auto bracket =
        Search::Range::around(range.low, greater(range.low, range.high), row_.length, Search::Range::kUncounted);
    while (true) {
      bracket = search.shrink(sample, bracket, {fewest_, most_});
      if (bracket.through >= fewest_ || (range.high > 0 && trusts_hints(bracket.through))) break;
      bracket =
          Search::Range::around(range.low, kHighestKey<typename Order::Key>, row_.length, Search::Range::kUncounted);
    }
    admitted_samples_ = bracket.through;
    return bracket.cutoff();
  }

  // For a k too large to keep the winners: a band around the k-th key. It is all zeros if it wouldn't fit.
  DPSORT_INLINE BandOfRow<RadixKey, Index> band(Search& search) {
    const u32 size = sample_size(), expected = samples_among(row_.k);
    const u32 margin = kSafetyDeviations * rough_root(expected * (size - expected) / size + 1) + 2;
    if (row_.length > capacity_ && 2 * margin + margin / 4 > samples_among(capacity_)) return {};

    is_hinted_ = false;
    KeyRange<RadixKey> own;
    const Sample sample = take_sample(own);
    const KeyRange<RadixKey> range = search.join(own);
    BandOfRow<RadixKey, Index> band{{}, {kHighestKey<typename Order::Key>, row_.length}};
    DPSORT_NO_UNROLL
    for (u32 is_back = 0; is_back < 2; ++is_back) {
      const i32 place = is_back ? expected + margin : expected - margin - margin / 8;
      if (place < 1 || place > i32(size)) continue;  // The band is open on that side.
      const auto all = Search::Range::around(range.low, range.high, row_.length, Search::Range::kUncounted);
      const auto cutoff = search.shrink(sample, all, {Index(place), place + margin / 8}).cutoff();
      band = is_back ? BandOfRow<RadixKey, Index>{band.front, cutoff} : BandOfRow<RadixKey, Index>{cutoff, band.back};
    }
    return band;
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
  static constexpr u32 kHintsRead = 256;  // Each costs a memory access of its own.

  using Sample = HeldItems<RadixKey, Index, Threads, SampleSize / Threads, SamplePlaces<Index, SampleSize>>;

  struct Trial {
    u32 samples;
    Index keys;
  };

  // One Newton step from a power of two: never under the root, and at most a quarter over.
  static u32 rough_root(u32 value) {
    const u32 half_bits = bit_width(value) / 2;
    return ((value >> half_bits) + (1u << half_bits) + 1) / 2;
  }

  u32 sample_size() const { return lesser<Index>(row_.length, SampleSize); }
  u32 samples_among(Index keys) const {
    return lesser<u32>(float(lesser(keys, row_.length)) * sampled_share_, sample_size());
  }

  // Hints may repeat or be out of range, so their proof counts only if the sample finds it plausible.
  bool trusts_hints(u32 admitted_samples) const {
    const u32 expected = samples_among(row_.k);
    return lesser(row_.task.hint_count, kHintsRead) >= row_.k &&
           admitted_samples + 2 * rough_root(expected) >= expected;
  }

  // Also gives the range of ranks to search. With hints, its high end is 0 if this thread has none in range.
  DPSORT_INLINE Sample take_sample(KeyRange<RadixKey>& range) const {
    Sample sample{sample_size(), {row_.length}};
    DPSORT_UNROLL
    for (u32 item = 0; item < SampleSize / Threads; ++item) {
      sample.ranks[item] = row_.keys[sample.index_at(sample.slot_of(item))];
    }
    const RadixKey hinted = is_hinted_ ? hinted_rank() : 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < SampleSize / Threads; ++item) sample.set(item, row_.radix_key(sample.ranks[item]), range);
    if (is_hinted_) range.high = hinted;
    return sample;
  }

  DPSORT_INLINE RadixKey hinted_rank() const {
    const u32 count = row_.task.hint_count;
    if (thread_id() >= lesser(count, kHintsRead)) return 0;
    const u32 place = thread_id() * greater(count / kHintsRead, 1u);
    const u64 index = row_.task.hints.load(row_.task.hints.address(row_.number), place);
    return index < row_.length ? row_.radix_key(row_.keys[index]) : 0;
  }

  const Row& row_;
  float sampled_share_;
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
