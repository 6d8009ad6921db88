// Guesses a cutoff that admits about twice k keys, in two barriers and with no histogram. It affects only the speed.
//
// A sample is dealt into sets. If a share f of the row wins, the best of a set of s keys wins with the chance
// 1 - (1 - f)^s. So among the sets' best keys, one a few deviations past that share is nearly sure to lose.
#pragma once

#include "core/few_ranked.hpp"
#include "core/float_math.hpp"
#include "core/sample.hpp"
#include "select/bracket.hpp"

namespace dpsort {

template <class Row, u32 Threads, u32 Sets>
class QuickGuess {
  static constexpr u32 kItems = 4;  // The most samples that a thread reads.

 public:
  using RadixKey = typename Row::RadixKey;

  struct Memory {
    IndexedKey<RadixKey> bests[Sets];
    RadixKey best;
    Cutoff<RadixKey, u32> cutoff;
  };

  // Starts the loads. A set's keys come from all over the row, and neighbouring keys go to different sets.
  DPSORT_INLINE QuickGuess(const Row& row, u32 thread)
      : row_(row), thread_(thread), share_(row.k * reciprocal(row.length)) {
    const u32 sparseness = lesser<u32>(reciprocal(2 * share_), row.length / Sets);
    set_bits_ = bit_width(clamped(sparseness, 1u, kSquad * kItems)) - 1;
    const u32 runs_per_stratum = row.length / Sets >> set_bits_;
    DPSORT_UNROLL
    for (u32 item = 0; item < kItems; ++item) {
      const u32 in_set = item * kSquad + lane_id() / kRun, stratum = in_set * (Sets / kRun) + thread / kLanes;
      const u32 first_run = multiply_high(stratum << (32 - log2_of(Sets / kRun) - set_bits_), row.length / kRun);
      const u32 run = first_run + multiply_high(jitter(stratum), runs_per_stratum);
      indices_[item] = in_set >> set_bits_ == 0 && runs_per_stratum ? run * kRun + lane_id() % kRun : kLastIndex;
      keys_[item] = indices_[item] != kLastIndex ? row.keys[indices_[item]] : 0;
    }
  }

  // Ends with a barrier.
  DPSORT_INLINE void share_bests(Memory& memory) const {
    if (thread_ == 0) memory.best = 0, memory.cutoff = {kHighestKey<typename Row::Key>, row_.length};
    const IndexedKey<RadixKey> best = best_of_set();
    if (lane_id() < kRun) memory.bests[thread_ / kLanes * kRun + lane_id()] = best;
    barrier();
  }

  // Among the sets' best. In an ordered row the winners lie together, so each that is sampled is its set's best, a
  // whole run at a time.
  DPSORT_INLINE u32 first_place() const {
    const float in_set = share_ * (1u << set_bits_), loses = exponential(-in_set * (1 + share_));
    const float expected = Sets * (1 - loses);
    return greater(expected + kSafetyDeviations * square_root(expected * loses + 0.5f) + 1, in_set * Sets + kRun + 1);
  }

  // Where neighbouring keys are alike, the sample is worth less than it seems, and the first place may miss.
  static u32 next_place(u32 place, bool admitted_too_few) {
    return admitted_too_few ? lesser(2 * place, (place + Sets) / 2) : place * 3 / 4;
  }

  // Leaves the key at that place as the cutoff, and the best rank seen, in `memory`. Ends with a barrier.
  DPSORT_INLINE void choose(Memory& memory, u32 wanted) const {
    place_each<Threads, Sets>(
        thread_, row_.length < Sets ? 0 : Sets, [&](u32 set) { return memory.bests[set]; },
        [&](u32 set, u32 place) {
          if (place == 0) memory.best = memory.bests[set].key;
          if (place == wanted) memory.cutoff = {memory.bests[set].key, memory.bests[set].index};
        });
    barrier();
  }

  // The whole group calls it.
  static DPSORT_INLINE void copy(const Memory& from, Memory& to) {
    if (thread_id() < Sets) to.bests[thread_id()] = from.bests[thread_id()];
    if (thread_id() == Threads - 1) to.best = from.best, to.cutoff = from.cutoff;
  }

 private:
  static constexpr u32 kSquad = Threads / Sets, kRun = kLanes / kSquad;
  static constexpr float kSafetyDeviations = 4;

  DPSORT_INLINE IndexedKey<RadixKey> best_of_set() const {
    IndexedKey<RadixKey> best = IndexedKey<RadixKey>::last();
    DPSORT_UNROLL
    for (u32 item = 0; item < kItems; ++item) {
      const IndexedKey<RadixKey> sample{indices_[item], row_.radix_key(keys_[item])};
      if (sample.index != kLastIndex && sample.precedes(best)) best = sample;
    }
    DPSORT_UNROLL
    for (u32 step = kRun; step < kLanes; step *= 2) {
      const IndexedKey<RadixKey> other{shuffle_xor(best.index, step), shuffle_xor(best.key, step)};
      if (other.precedes(best)) best = other;
    }
    return best;
  }

  const Row& row_;
  u32 thread_;
  float share_;
  u32 set_bits_;  // A set has 2^set_bits_ keys.
  u32 indices_[kItems];
  RadixKey keys_[kItems];
};

}  // namespace dpsort
