// Radix select. A round counts the items of an interval into bins, and all those ahead of it into one more. The bin
// where the count reaches the wanted rank is the next round's interval.
//
// Each round counts from the start of the row, so it depends on no earlier one, and any interval will do. That is how a
// guess is verified: if it was wrong, the rank falls ahead of it or behind it, and the search goes on there.
#pragma once

#include "select/histogram.hpp"
#include "select/interval.hpp"
#include "select/kth_value.hpp"

namespace dpsort {

// Which position of the sorted row a search is for. A client (kth_value.hpp) names it, given the number of NaNs.
template <class Client>
struct Goal {
  const Client& client;
  u32 number;       // Of the client's request.
  u32 most_inside;  // A bin with no more items ends the search. With 0, it ends at an exact cutoff.
  u64 length;
  Request without_nans = client.request(number, length);

  DPSORT_INLINE Request request(u64 nans) const { return nans ? client.request(number, length - nans) : without_nans; }
};

// What a round has found: the interval that holds the wanted item, and how many items lie before it and inside it.
template <class Key, class Index = u32>
struct Bracket {
  Interval<Key, Index> interval;  // Holds item number `k`, counted from 1.
  Tally<Index> before;
  Tally<Index> inside;
  Index k;
  Index numbers;                                 // The row's keys that aren't NaN.
  typename Interval<Key, Index>::Item next_end;  // If the next item is wanted too, it lies no further on than this.
  bool ends_search;

  Index through() const { return before.all + inside.all; }
  Interval<Key, Index> with_next() const { return {interval.first, next_end}; }
  // Whether the interval's end admits exactly k items.
  bool is_exact() const { return through() == k; }
};

// Ends a round. read(word) gives a `Tally` of its histogram, whose extra word counts the NaNs. A sub-group calls it.
template <u32 Threads, class Key, class Index, class Client, class Read>
DPSORT_INLINE Bracket<Key, Index> find_bracket(const Bins<Key, Index>& bins, const Goal<Client>& goal, Read read) {
  static_assert(Bins<Key, Index>::kBehind == kHistogramBins - 1);

  const Index nans = Client::kCountsNans ? read(kExtraWord).all : 0, numbers = goal.length - nans;
  const Request request = goal.request(nans);
  const Index k = request.rank + 1;
  const Crossing<Index> crossing = find_crossing<Threads>(k, read);
  const Interval<Key, Index> interval = bins.interval_of(crossing.bin);
  Bracket<Key, Index> found{interval, crossing.before, crossing.inside, k, numbers, interval.last};

  const bool is_counted = crossing.bin != Bins<Key, Index>::kBehind;
  const bool knows_enough = !goal.client.needs_indices() && interval.first.key == interval.last.key;
  found.ends_search = is_counted && (found.is_exact() || found.inside.all <= goal.most_inside || knows_enough);
  if (request.wants_next && found.is_exact())
    found.next_end = bins.interval_of(find_crossing<Threads>(Index(k + 1), read).bin).last;
  return found;
}

// Rounds over a block or a cluster. The whole cluster calls each function.
template <class Key, class Index, class Cluster>
class ClusterSearch {
 public:
  struct Memory {
    ClusterHistogram<u32, Cluster> histograms[2];  // Rounds take turns, so that each needs just one sync.
    typename AllReduce<u32, Cluster>::Memory sums;
  };

  // A barrier must come before the first round.
  DPSORT_INLINE explicit ClusterSearch(Memory& memory) : memory_(memory), all_reduce_(memory.sums) {
    histogram().clear();
  }

  // For this block's counts.
  u32* bins() const { return histogram().bins(); }

  template <class Client>
  DPSORT_INLINE Bracket<Key, Index> end_round(const Bins<Key, Index>& bins, const Goal<Client>& goal) {
    histogram().publish();
    return find_bracket<Cluster::kThreads>(bins, goal, [&](u32 word) {
      const Tally<u32> sum = all_reduce_(histogram(), word);
      return Tally<Index>{sum.all, sum.earlier};
    });
  }

  // A barrier must follow. Since the last sync, no block reads the histogram that this clears.
  DPSORT_INLINE void start_next_round() { ++round_, histogram().clear(); }

 private:
  auto& histogram() const { return memory_.histograms[round_ % 2]; }

  Memory& memory_;
  AllReduce<u32, Cluster> all_reduce_;
  u32 round_ = 0;
};

// The items on both sides of a search's exact cutoff.
template <class Key, class Index = u32>
struct Neighbours {
  using Item = typename Interval<Key, Index>::Item;

  Item last_admitted{};
  Item next = Item::last();

  void include(Item item, Item cutoff) { *this = cutoff.precedes(item) ? joined({{}, item}) : joined({item}); }

  // Across a sub-group.
  template <u32 Threads>
  DPSORT_INLINE Neighbours of_all_lanes() const {
    const Item latest = Block<Threads>::earliest(Item{~last_admitted.index, ~last_admitted.key});
    return {{~latest.index, ~latest.key}, Block<Threads>::earliest(next)};
  }

  template <u32 Threads>
  static DPSORT_INLINE Neighbours of_all(const Neighbours* each, u32 count) {
    Neighbours own;
    for (u32 slot = Block<Threads>::lane(); slot < count; slot += Block<Threads>::kWidth) own = own.joined(each[slot]);
    return own.template of_all_lanes<Threads>();
  }

  // A search that knew enough without an exact cutoff has both items in its interval, which is of one key.
  Neighbours or_ties(const Bracket<Key, Index>& found) const {
    return found.is_exact() ? *this : Neighbours{found.interval.first, found.interval.first};
  }

 private:
  Neighbours joined(const Neighbours& other) const {
    return {last_admitted.precedes(other.last_admitted) ? other.last_admitted : last_admitted,
            other.next.precedes(next) ? other.next : next};
  }
};

}  // namespace dpsort
