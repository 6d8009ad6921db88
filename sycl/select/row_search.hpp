// A block, or a thread block cluster, finds the k-th item of a row, usually in one read. An item is a radix key with
// its index, so no two tie. Top-k, order statistics and sampling are all built on this.
//
//   guess    every block takes the same sample, and from it an interval that should hold the item (threshold.hpp)
//   filter   each reads its part of the row, and keeps that interval's items on chip (filter.hpp)
//            If the interval is too wide for that to pay, it first counts all keys, and keeps only the right bin's
//   search   rounds of radix select verify the guess and narrow it, one cluster sync each (search.hpp)
//   gather   the few items still in doubt, or all that are to be sorted, go to the first block
#pragma once

#include "select/prefilter.hpp"
#include "select/search.hpp"
#include "select/threshold.hpp"

namespace dpsort {

enum class Stage { kAll, kPrefilter, kAfterPrefilter };

// What a search leaves in local memory, as far as there is room: the k-th item's interval, or all before it too.
enum class Keeps { kNothing, kBracket, kAllAhead };

struct RowPolicy {
  u32 blocks;  // The most in a cluster.
  u32 threads;
  u32 capacity;  // The items in a block's local memory: those it filters, then its inbox for gathered ones.
  u32 sets;      // Of the sample (threshold.hpp). More make a closer guess, in more time.
  Stage stage;
};

struct RowSearchParams {
  u32 guesses;  // How often a search may guess. With 0, it is plain radix select.
  bool salts_samples;
  u32 prefetched;   // The keys of its part that a block prefetches while it guesses.
  u32 first_keys;   // The keys that it prefetches before it knows the row's length.
  u64 prefiltered;  // The address of what the pre-filters kept (prefilter.hpp).
  u32 prefilter_bits;
};

template <class Order, RowPolicy Policy, bool CountsNans = false>
class RowSearch {
 public:
  using Cluster = dpsort::Cluster<Policy.blocks, Policy.threads>;
  using Row = RowTask<Order, u32>;
  using Key = typename Order::Key;
  using Interval = dpsort::Interval<Key>;
  using Item = typename Interval::Item;
  using Bracket = dpsort::Bracket<Key>;
  using Threshold = dpsort::Threshold<Row, Cluster, Policy.sets>;
  using Part = CachedPart<Order, u32, Cluster, CountsNans>;
  using Rounds = ClusterSearch<Key, u32, Cluster>;
  using Prefiltered = dpsort::Prefiltered<Item, typename Threshold::Memory, Policy.capacity>;

  struct BlockMemory {
    alignas(16) Item items[Policy.capacity];
    typename Threshold::Memory sample;
    FilterCounts counts;
    u32 written;
    u32 sent;
  };
  struct Memory {
    typename Cluster::template Distributed<BlockMemory> blocks;
    typename Rounds::Memory rounds;
    typename Cluster::Mailbox mailbox;
  };
  // What a cluster keeps from one row to the next.
  struct Launch {
    const RowSearchParams& p;
    Memory& memory;
    u64 job;
    u32 gathers;
  };

  Part part;

  // The blocks share the row's start, which is the likeliest part to lie within its length.
  static DPSORT_INLINE void prefetch(const SelectTask<Order>& task, const RowSearchParams& p, u64 first_group) {
    const u64 row = (first_group + group_id()) >> Cluster::group_bits();
    const u32 begin = Cluster::block() * p.first_keys;
    if (Policy.stage != Stage::kAll || Cluster::thread() > 0 || begin >= task.columns) return;
    prefetch_items(task.keys.template row<Key>(row) + begin, min<u32>(p.first_keys, task.columns - begin));
  }

  // Calls visit(launch, row, request) for this cluster's job, or for each of its share of a list.
  template <class Visit>
  static DPSORT_INLINE void for_each_job(const SelectTask<Order>& task, const RowSearchParams& p, Memory& memory,
                                         u64 first_group, u32 requests, Visit visit) {
    const u32 sharing_bits = Policy.stage == Stage::kPrefilter ? p.prefilter_bits : Cluster::group_bits();
    Launch launch{p, memory, (first_group + group_id()) >> sharing_bits, 0};
    memory.mailbox.open();
    DPSORT_NO_UNROLL
    for (; !task.list.numbers || launch.job < task.row_count(); launch.job += group_count() >> sharing_bits) {
      visit(launch, Row(task, task.row_at(launch.job / requests)), u32(launch.job % requests));
      if (!task.list.numbers) break;
      barrier();
    }
  }

  // The sample is sized for item number k.
  DPSORT_INLINE RowSearch(Launch& launch, const Row& row, u32 k, u32 inbox_size)
      : part{row.task.order,
             row.keys,
             own_part(launch.p, row.length),
             launch.memory.blocks.own().items,
             Policy.capacity - inbox_size,
             launch.memory.blocks.own().counts},
        launch_(launch),
        row_(row),
        threshold_(row, launch.memory.blocks.own().sample, k) {}

  // Runs the search, once for each row. In a pre-filter's launch it stops after the filter, and returns nothing.
  //
  // All that can be done without the sample is done while its loads are under way.
  template <bool MayCountFirst = Policy.stage == Stage::kAll, class Client>
  DPSORT_INLINE Bracket find(const Goal<Client>& goal, Keeps keeps) {
    const Interval whole = Interval::whole(row_.length);
    has_sample_ = samples();
    const bool takes_sample = has_sample_ && Policy.stage != Stage::kAfterPrefilter;
    const auto loads = takes_sample ? threshold_.start_loads(salt()) : typename Threshold::Loads{};
    const auto tile = part.start_reading();
    if (Cluster::thread() == 0) prefetch_items(row_.keys + part.part.begin, min(part.part.size, launch_.p.prefetched));
    Rounds rounds(launch_.memory.rounds);
    part.clear_counts(tile);
    prepare_gather();
    auto ends = threshold_.ends_around(goal.without_nans.rank + 1);

    takes_sample ? threshold_.sort_sample(loads) : barrier();
    const bool is_prefiltered = Policy.stage == Stage::kAfterPrefilter && load_prefiltered();
    const Guess<Key> guess = has_sample_ ? first_guess(goal, ends) : Guess<Key>{whole, whole};
    const Interval filtered = kept(guess.filtered, keeps);
    const bool counts_first = MayCountFirst && is_too_wide(goal.without_nans.rank) &&
                              Bins<Key>::may_go_by_key(guess.binned, goal.client.needs_indices());
    const Bins<Key> bins = counts_first ? Bins<Key>::by_key(guess.binned, row_.length) : first_bins(guess, ends);
    if (counts_first) {
      part.count_all(tile, bins, rounds.bins());
    } else {
      if (!is_prefiltered) part.filter(tile, part.marker(filtered), Part::counting(bins, rounds.bins()));
      barrier();
      if constexpr (Policy.stage == Stage::kPrefilter) return store_prefiltered(), Bracket{};
      part.note_filtered(filtered);
      part.count_cached(bins, rounds.bins());
    }

    const Bracket found = rounds.end_round(bins, goal);
    const bool is_cached = keeps == Keeps::kNothing || part.cached.covers(kept(found.with_next(), keeps));
    const bool may_leave_alone = Cluster::kGroupThreads == Policy.threads;  // Blocks that share a work-group may not.
    if (found.ends_search && is_cached && may_leave_alone) return found;
    return search_on(found, filtered, ends, rounds, goal, keeps);
  }

  // For a client that wants the best k items.
  Keeps keeps_for(u32 k) const {
    return k >> Cluster::size_bits() < part.capacity ? Keeps::kAllAhead : Keeps::kNothing;
  }

  // Ends with a barrier, if it takes one.
  DPSORT_INLINE void take_sample() {
    if (has_sample_ || !samples()) return;
    threshold_.sort_sample(threshold_.start_loads(salt()));
    has_sample_ = true;
  }

  DPSORT_INLINE typename Order::RadixKey pivot_in(const Interval& interval) const {
    return has_sample_ ? threshold_.pivot_in(interval) : interval.last.key;
  }

  // About how many items there are up to this one.
  DPSORT_INLINE u32 estimate_through(Item last) const {
    if (!has_sample_) return row_.length;
    return (threshold_.sets_where([&](Item item) { return !last.precedes(item); }) + 1) * (row_.length / Policy.sets);
  }

  // Where a cluster gathers items, in the first block's local memory. Only that block may read it.
  Item* inbox() const { return launch_.memory.blocks.first().items + part.capacity; }

  // Goes through an interval's items. Those from `first_sent` on, which `sent` counts, go to the inbox.
  // For the others it calls keep(number in this block, item, key). A sync must have come since the last gather.
  template <class Keep>
  DPSORT_INLINE void gather(const Interval& interval, Item first_sent, Tally<u32> sent, Keep keep) {
    BlockMemory& own = launch_.memory.blocks.own();
    part.for_each(interval, [&](Item item, typename Order::RadixKey key) {
      if (!interval.holds(item)) return;
      if (item.precedes(first_sent)) return keep(local_add(&own.written, 1), item, key);
      const u32 slot = sent.earlier + local_add(&own.sent, 1);
      DPSORT_ASSERT(slot < sent.all && part.capacity + slot < Policy.capacity);
      send(slot, item);
    });
    receive(sent.all);
  }

  // Before each gather, with a barrier to come.
  DPSORT_INLINE void prepare_gather() const {
    if (Cluster::thread() == 0) launch_.memory.blocks.own().written = launch_.memory.blocks.own().sent = 0;
  }

  DPSORT_INLINE void send(u32 slot, Item item) const { launch_.memory.mailbox.send(inbox()[slot], item); }

  // The whole cluster calls it, and the first block waits.
  DPSORT_INLINE void receive(u32 count) const {
    launch_.memory.mailbox.close();
    if (Cluster::is_first()) launch_.memory.mailbox.receive(count * sizeof(Item), launch_.gathers);
    ++launch_.gathers;
  }

  // The longest of the blocks' parts.
  static u32 even_part(u32 length) { return (length + Cluster::size() - 1) >> Cluster::size_bits(); }

 private:
  u32 salt() const { return salt_of(row_.keys, launch_.p.salts_samples); }
  static u32 prefilter_number(const RowSearchParams& p) { return group_id() & (1 << p.prefilter_bits) - 1; }

  static DPSORT_INLINE RowPart<u32> own_part(const RowSearchParams& p, u32 length) {
    if (Policy.stage == Stage::kPrefilter)
      return RowPart<u32>::of(length, (length >> p.prefilter_bits) + 1, prefilter_number(p));
    return Policy.blocks == 1 ? RowPart<u32>{0, length} : RowPart<u32>::of(length, even_part(length), Cluster::block());
  }

  static Interval kept(Interval interval, Keeps keeps) {
    return keeps == Keeps::kAllAhead ? interval.from_start() : interval;
  }

  // The rounds after the first, which ties, a miss, an overflow or a long row call for. After the last, a turn of the
  // loop only filters, if the cache lacks something that is to be kept.
  template <class Client>
  DPSORT_INLINE Bracket search_on(Bracket found, Interval filtered, SampleEnds ends, Rounds& rounds,
                                  const Goal<Client>& goal, Keeps keeps) {
    DPSORT_NO_UNROLL
    for (u32 round = 1; round <= launch_.p.guesses + Bins<Key>::kMostRounds; ++round) {
      const bool missed = !filtered.covers(found.interval);
      DPSORT_COUNT_IF(missed, kGuessMissed);
      DPSORT_COUNT_IF(!found.ends_search, kFurtherRound);
      const bool is_among_ties = !found.is_exact() && found.inside.all > goal.most_inside;
      if (found.ends_search && (keeps == Keeps::kNothing || is_among_ties)) break;

      Interval binned = found.interval;
      filtered = kept(found.with_next(), keeps);
      if (missed && !found.ends_search && round < launch_.p.guesses) {
        ends = Threshold::widened(ends);
        const Interval rest = threshold_.guess(ends).filtered.within(binned);
        if (!rest.is_empty()) binned = rest, filtered = kept(rest, keeps);
      }
      const Bins<Key> bins(binned, pivot_in(binned), row_.length);
      rounds.start_next_round();
      barrier();
      part.refill(filtered, part.marker(filtered), Part::counting(bins, rounds.bins()));
      if (found.ends_search) break;
      part.count_cached(bins, rounds.bins());
      found = rounds.end_round(bins, goal);
    }
    DPSORT_ASSERT(found.ends_search);
    return found;
  }

  bool samples() const { return launch_.p.guesses > 0 && Threshold::serves(row_.length); }

  template <class Client>
  DPSORT_INLINE Guess<Key> first_guess(const Goal<Client>& goal, SampleEnds& ends) const {
    if constexpr (CountsNans) {
      if (const u32 nans = threshold_.sets_where([&](Item item) { return is_nan_key(row_.task.order, item.key); }))
        ends = threshold_.ends_around(goal.request(row_.length / Policy.sets * nans).rank + 1);
    }
    Guess<Key> guess = threshold_.guess(ends);
    threshold_.tighten_by_hints(guess);
    return guess;
  }

  // To filter an item costs several times as much as to count it.
  DPSORT_INLINE bool is_too_wide(u32 rank) const {
    const bool admits_much = threshold_.is_coarse() || rank >> Cluster::size_bits() > part.capacity / 2;
    return has_sample_ && admits_much && even_part(row_.length) > Threshold::kLargestSample;
  }

  DPSORT_INLINE Bins<Key> first_bins(const Guess<Key>& guess, SampleEnds ends) const {
    const auto likeliest = has_sample_ ? threshold_.likeliest_key(ends) : 0;
    return {guess.binned, clamped(likeliest, guess.binned.first.key, guess.binned.last.key), row_.length};
  }

  Prefiltered& prefiltered() const { return global_pointer<Prefiltered>(launch_.p.prefiltered)[launch_.job]; }

  DPSORT_INLINE void store_prefiltered() const {
    prefiltered().template store<Policy.threads>(prefilter_number(launch_.p), launch_.memory.blocks.own().sample, part);
  }

  DPSORT_INLINE bool load_prefiltered() {
    return prefiltered().template load<Policy.threads>(launch_.p.prefilter_bits, launch_.memory.blocks.own().sample,
                                                       part);
  }

  Launch& launch_;
  const Row& row_;
  Threshold threshold_;
  bool has_sample_ = false;
};

}  // namespace dpsort
