// Guesses an interval around the k-th item from a sample or from hints, as in Floyd and Rivest's selection and NVIDIA's
// Guess-Verify-Refine. Nothing here affects the result, only how soon it comes.
//
// The sample is split into sets, and only each set's best item is kept and sorted. If a share f of the row is ahead of
// the k-th item, the best of s items is ahead of it with the chance 1 - (1 - f)^s. For example, with f = 3%, 128 sets
// of 16 have 49 such items, give or take 5.5. So the k-th item nearly surely lies between the 26th and the 72nd.
#pragma once

#include "core/block_sort.hpp"
#include "core/float_math.hpp"
#include "core/sample.hpp"
#include "select/interval.hpp"

namespace dpsort {

template <class Key, class Index = u32>
struct Guess {
  static constexpr u32 kReachBits = 2;

  Interval<Key, Index> filtered;  // What is kept on chip. It may run on to either end of the row.
  Interval<Key, Index> binned;    // Where the k-th item is expected.

  // Beyond a sample's last item the row is kept to its end, and binned for a few times the sampled interval's width.
  static Guess between(Interval<Key, Index> sampled, bool has_front, bool has_back, Index length) {
    Guess guess{Interval<Key, Index>::whole(length), sampled};
    const WordFor<Key> low = sampled.first.key, high = sampled.last.key;
    const WordFor<Key> reach = min(high - low, kHighestKey<Key> >> kReachBits) << kReachBits;
    if (has_front) guess.filtered.first = sampled.first;
    if (has_back) guess.filtered.last = sampled.last;
    if (!has_front) guess.binned.first = {0, low - min(low, reach)};
    if (!has_back) guess.binned.last = {length - 1, high + min(kHighestKey<Key> - high, reach)};
    return guess;
  }
};

// Positions in a sorted sample. Either may lie outside it.
struct SampleEnds {
  i32 front;
  i32 back;
};

// Each block of a cluster makes the same guess for itself.
template <class Row, class Cluster, u32 Sets>
class Threshold {
 public:
  static constexpr u32 kLoads = 4, kLargestSample = kLoads * Cluster::kThreads;

  using Key = typename Row::Key;
  using RadixKey = typename Row::RadixKey;
  using Item = IndexedKey<RadixKey>;

  struct Memory {
    Item bests[Sets];
    Item sorted[Sets];
    RadixKey worst_hints[Cluster::kThreads / kLanes];
  };

  // For a second guess. Where neighbouring keys are alike, the sample is worth less than it seems.
  static SampleEnds widened(SampleEnds ends) {
    return {ends.front / 2 - 1, min<i32>(2 * ends.back, (ends.back + Sets + 1) / 2)};
  }

  // The sampled keys that one thread reads.
  struct Loads {
    Item raw[kLoads];
  };

  // The sets are sized for item number k. Floats' bits give the logarithm of length / k with no division.
  DPSORT_INLINE Threshold(const Row& row, Memory& memory, u32 k) : row_(row), memory_(memory) {
    const i32 sparseness_bits = i32(bits_of_float(row.length) - bits_of_float(max(2 * k, Sets))) >> 23;
    set_bits_ = clamped<i32>(sparseness_bits, 0, kMostSetBits);
  }

  // With single keys, or pairs, a guess admits a fifth of the row or more.
  bool is_coarse() const { return set_bits_ < 2; }
  static bool serves(u32 length) { return length >= Sets; }

  // A set's keys come from all over the row. A small set's are read several times, which spares a branch. Each run is
  // rotated by its hash, or a short period would put all the good keys into a few sets.
  DPSORT_INLINE Loads start_loads(u32 salt) const {
    const Sampler<u32> runs{row_.length >> run_bits(), log2_of(Sets) + set_bits_ - run_bits(), salt};
    const u32 first_slot = lane_id() / kRun * Sets + Cluster::subgroup() * kRun + lane_id() % kRun;
    Loads loads;
    DPSORT_UNROLL
    for (u32 load = 0; load < kLoads; ++load) {
      const u32 slot = (first_slot + load * kGroup * Sets) & (Sets << set_bits_) - 1, run = slot >> run_bits();
      const u32 index = runs.place(run) << run_bits() | (slot + (runs.hash(run) >> 16)) & (1 << run_bits()) - 1;
      loads.raw[load] = {index, row_.keys[index]};
    }
    return loads;
  }

  // Ends with a barrier.
  DPSORT_INLINE void sort_sample(const Loads& loads) const {
    const Item best = best_of_set(loads);
    if (lane_id() < kRun) memory_.bests[Cluster::subgroup() * kRun + lane_id()] = best;
    if (has_hints()) read_hints();
    barrier();
    sort_by_counting<Cluster::kThreads, Sets>(Cluster::thread(), memory_.bests, Sets, memory_.sorted);
    barrier();
  }

  DPSORT_INLINE SampleEnds ends_around(u32 k) const {
    const float share = minimum(k * reciprocal(row_.length), 1.0f), set_size = 1u << set_bits_;
    float misses = 1 - share;
    DPSORT_UNROLL
    for (u32 bit = 0; bit < kMostSetBits; ++bit) misses *= bit < set_bits_ ? misses : 1;
    const float expected = Sets * (1 - misses), margin = kDeviations * square_root(expected * misses + 0.5f) + 1;
    // In an ordered row the winners lie together, so each that is sampled is its set's best, a whole run at a time.
    return {i32(expected - margin) - 1, i32(max(expected + margin, share * set_size * Sets + (1u << run_bits()) + 1))};
  }

  DPSORT_INLINE Guess<Key> guess(SampleEnds ends) const {
    const Interval<Key> sampled{memory_.sorted[clamped<i32>(ends.front, 0, Sets - 1)],
                                memory_.sorted[min<i32>(ends.back, Sets - 1)]};
    return Guess<Key>::between(sampled, ends.front >= 0, ends.back < i32(Sets), row_.length);
  }

  // The likeliest key of the k-th item.
  DPSORT_INLINE RadixKey likeliest_key(SampleEnds ends) const {
    return memory_.sorted[clamped<i32>((ends.front + ends.back) / 2, 0, Sets - 1)].key;
  }

  // If k hints are distinct, the worst of them admits at least k items. It is used where it is the tighter end.
  DPSORT_INLINE void tighten_by_hints(Guess<Key>& guess) const {
    if (!has_hints()) return;
    const Item worst{row_.length - 1, subgroup_max(memory_.worst_hints[lane_id() % (Cluster::kThreads / kLanes)])};
    if (guess.binned.holds(worst)) guess.filtered.last = guess.binned.last = worst;
  }

  // The number of sets whose best item passes the test.
  template <class Test>
  DPSORT_INLINE u32 sets_where(Test test) const {
    u32 sets = 0;
    DPSORT_UNROLL
    for (u32 first = 0; first < Sets; first += kLanes)
      sets += popcount(ballot(test(memory_.sorted[first + lane_id()])));
    return sets;
  }

  // A sampled key of the interval, which is likely one that many items share. Or else its last.
  DPSORT_INLINE RadixKey pivot_in(const Interval<Key>& interval) const {
    const u32 ahead = sets_where([&](Item item) { return item.key < interval.first.key; });
    return ahead < Sets ? min(memory_.sorted[ahead].key, interval.last.key) : interval.last.key;
  }

 private:
  // A group of lanes takes each set, and neighbouring lanes take different sets.
  static constexpr u32 kGroup = Cluster::kThreads / Sets, kRun = kLanes / kGroup;
  static constexpr u32 kMostSetBits = log2_of(kGroup * kLoads), kMostStratumBits = 8, kMostHints = 4096;
  static constexpr float kDeviations = 4;

  // A large sample is read in runs of adjacent keys, which cost one memory access each.
  u32 run_bits() const { return max(log2_of(Sets) + set_bits_, kMostStratumBits) - kMostStratumBits; }

  DPSORT_INLINE Item best_of_set(const Loads& loads) const {
    Item best;
    DPSORT_UNROLL
    for (u32 load = 0; load < kLoads; ++load) {
      const Item item{loads.raw[load].index, row_.radix_key(loads.raw[load].key)};
      if (load == 0 || item.precedes(best)) best = item;
    }
    DPSORT_UNROLL
    for (u32 step = kRun; step < kLanes; step *= 2) {
      const Item other{shuffle_xor(best.index, step), shuffle_xor(best.key, step)};
      if (other.precedes(best)) best = other;
    }
    return best;
  }

  bool has_hints() const { return row_.task.hint_count > 0 && min(row_.task.hint_count, kMostHints) >= row_.k; }

  DPSORT_INLINE void read_hints() const {
    const IntegerRows& hints = row_.task.hints;
    RadixKey worst = 0;
    // With no branch in it, several turns' loads are in flight.
    _Pragma("unroll 4") for (u32 hint = Cluster::thread(); hint < min(row_.task.hint_count, kMostHints);
                             hint += Cluster::kThreads) {
      const u64 index = hints.load(hints.address(row_.number), hint);
      const RadixKey key = row_.radix_key(row_.keys[index < row_.length ? index : 0]);
      worst = max(worst, index < row_.length ? key : 0);
    }
    worst = subgroup_max(worst);
    if (lane_id() == 0) memory_.worst_hints[Cluster::subgroup()] = worst;
  }

  const Row& row_;
  Memory& memory_;
  u32 set_bits_;  // A set has 2^set_bits_ keys.
};

}  // namespace dpsort
