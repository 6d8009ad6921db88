// Starts a search by many blocks. A long row repays a closer guess than threshold.hpp makes: here the interval's ends
// are order statistics of a whole sample of single keys, which radix select finds.
#pragma once

#include "select/grid_search.hpp"
#include "select/threshold.hpp"

namespace dpsort {

// Of a sample of 2^bits single keys, `nans` of them NaN. The goal's item lies outside them about once in 100,000 rows.
template <class Goal>
DPSORT_INLINE SampleEnds sample_ends(const Goal& goal, u32 bits, u32 nans) {
  const u64 rank = goal.request(goal.length * nans >> bits).rank;
  const float share = minimum(float(rank) * reciprocal(float(goal.length)), 1.0f), expected = share * (1u << bits);
  const float margin = 4.5f * (square_root(expected * (1 - share)) + 2);
  return {i32(expected - margin) - 1, i32(expected + margin)};
}

template <class Order, class Index, class Client, u32 Threads>
class GridGuess {
  using Key = typename Order::Key;
  using Share = GridShare<Order, Index, Client, Threads>;
  using Cluster = typename Share::Cluster;
  using Interval = dpsort::Interval<Key, Index>;
  using Item = typename Interval::Item;

 public:
  struct Params : GridParams<Order, Index, Client> {
    u32 sample_bits;  // With 0 there is no guess. The sample lies in the search's caches.
    bool salts_samples;
  };
  struct Local {
    typename ClusterSearch<Key, Index, Cluster>::Memory rounds;
    u32 nans;
  };

  static void run(const Params& p, Local& local) {
    const Share share(p, 1);
    if (!share.has_search()) return;
    for (u32 round = 0; round < p.rounds; ++round)
      fill<Threads>(share.round_state(round).histogram.words, kExtraWord + 1);

    const Interval whole = Interval::whole(share.row.length);
    const u32 bits = min(p.sample_bits, bit_width(share.row.length) - 1);
    const Sampled found = bits > 0 ? from_sample(p, share, bits, local) : Sampled{{whole, whole}};
    if (Cluster::thread() > 0) return;
    share.state() = {found.guess.filtered, {}, ~0u, {found.ends.first.key, found.ends.last.key, found.likeliest}};
    share.round_state(0).binned = found.guess.binned;
  }

 private:
  static constexpr u32 kBatch = 8, kSlackShare = 16;

  struct Sampled {
    Guess<Key, Index> guess;
    Interval ends;
    WordFor<Key> likeliest;
  };

  // Calls visit(slot, load(slot)) for each of this thread's slots.
  template <class Load, class Visit>
  static DPSORT_INLINE void for_each_slot(u32 size, Load load, Visit visit) {
    DPSORT_NO_UNROLL
    for (u32 first = Cluster::thread(); first < size; first += kBatch * Threads) {
      Item batch[kBatch];
      DPSORT_UNROLL
      for (u32 each = 0; each < kBatch; ++each) batch[each] = load(min(first + each * Threads, size - 1));
      DPSORT_UNROLL
      for (u32 each = 0; each < kBatch; ++each) {
        if (first + each * Threads < size) visit(first + each * Threads, batch[each]);
      }
    }
  }

  // Returns how many of its keys are NaN.
  static DPSORT_INLINE u32 take_sample(const Params& p, const Share& share, Item* sample, u32 bits, Local& local) {
    const auto& row = share.row;
    const Sampler<Index> sampler{row.length, bits, salt_of(row.keys, p.salts_samples)};
    if (Cluster::thread() == 0) local.nans = 0;
    Cluster::barrier_if(true);
    u32 nans = 0;
    for_each_slot(
        1 << bits, [&](u32 slot) { return Item{sampler.place(slot), row.keys[sampler.place(slot)]}; },
        [&](u32 slot, Item item) {
          sample[slot] = {item.index, row.radix_key(item.key)};
          nans += Client::kCountsNans && is_nan_key(p.task.order, row.radix_key(item.key));
        });
    Block<Threads>::add_all(local.nans, nans);
    Cluster::barrier_if(true);
    return local.nans;
  }

  static DPSORT_INLINE Sampled from_sample(const Params& p, const Share& share, u32 bits, Local& local) {
    const Index length = share.row.length;
    const i32 size = 1 << bits;
    Item* sample = p.caches + share.block_number() * p.capacity;
    ClusterSearch<Key, Index, Cluster> rounds(local.rounds);
    const SampleEnds ends = sample_ends(share.goal(), bits, take_sample(p, share, sample, bits, local));
    // An end that may be a little off is found in fewer rounds.
    const i32 slack = (ends.back - ends.front) / kSlackShare, front = ends.front - slack, back = ends.back;

    // Where few items lie ahead, the back serves as the likeliest too.
    enum : u32 { kFront, kBack, kMiddle };
    Sampled sampled;
    DPSORT_NO_UNROLL
    for (u32 which = kFront; which <= (p.keeps_ahead || front < 0 ? kBack : kMiddle); ++which) {
      const KthValue end{u32(clamped(which == kFront  ? front
                                     : which == kBack ? back
                                                      : (ends.front + back) / 2,
                                     0, size - 1))};
      Interval interval = Interval::whole(length);
      DPSORT_NO_UNROLL
      for (u32 step = 0; step < Bins<Key, Index>::kMostRounds; ++step) {
        const Bins<Key, Index> bins(interval, interval.last.key, length);
        u32* counts = rounds.bins();
        for_each_slot(
            size, [&](u32 slot) { return sample[slot]; },
            [&](u32, Item item) { Block<Threads>::add(counts[bins.bin_of(item)], 1); });
        const auto found = rounds.end_round(bins, Goal<KthValue>{end, 0, u32(slack), length});
        rounds.start_next_round();
        Cluster::barrier_if(true);
        interval = found.interval;
        if (found.ends_search) break;
      }
      if (which == kFront) sampled.ends.first = interval.last;
      if (which == kBack) sampled.ends.last = interval.last;
      sampled.likeliest = interval.last.key;
    }
    sampled.guess = sampled.ends.is_empty() ? Guess<Key, Index>{Interval::whole(length), Interval::whole(length)}
                                            : Guess<Key, Index>::between(sampled.ends, front >= 0, back < size, length);
    return sampled;
  }
};

}  // namespace dpsort
