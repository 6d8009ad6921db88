// A block reads its part of a row, and keeps the items that may still matter in a buffer, its cache, so that later
// rounds of a search needn't read the row again.
//
// To cache an interval, the block reads its part. Cheap tests of the keys' bits pick out the interval's items, and
// count those ahead of it. Items that find no room in the cache are visited there and then, so an overflow costs only
// time, and only to the block that has it.
#pragma once

#include "core/bit_sets.hpp"
#include "core/debug.hpp"
#include "select/histogram.hpp"
#include "select/interval.hpp"
#include "select/key_tile.hpp"

namespace dpsort {

template <class Index>
struct RowPart {
  Index begin;
  u32 size;

  // Even parts of at least `each` keys, which begin at multiples of 32.
  static RowPart of(Index length, Index each, u32 part) {
    const Index even = divide_up<Index>(each, kLanes) * kLanes, begin = min<Index>(part * even, length);
    return {begin, u32(min(even, length - begin))};
  }
};

// What the last read of the part found: items in the interval, items before it, and NaNs.
struct FilterCounts {
  u32 admitted;
  u32 ahead;
  u32 nans;
};

// Marks a tile's keys of an interval, and counts those ahead of it. In a tile that an end's index falls in, it marks
// all that tie with that end.
template <class Order, class Index>
class IntervalMarker {
  using RadixKey = typename Order::RadixKey;

 public:
  u32 ahead = 0;

  IntervalMarker(const Order& order, const Interval<typename Order::Key, Index>& interval)
      : order_(order), interval_(interval) {}

  template <class Tile>
  DPSORT_INLINE u32 operator()(const Tile& tile, Index begin) {
    const u32 admitted = up_to(tile, back_, interval_.last.key, begin > interval_.last.index);
    if (interval_.first.key == 0 && interval_.first.index == 0) return admitted;
    const u32 passed = up_to(tile, front_, interval_.first.key, begin + tile.span() > interval_.first.index);
    ahead += popcount(passed);
    return admitted & ~passed;
  }

 private:
  // A test is worked out once with an end's ties, and once more without.
  struct Test {
    decltype(Order{}.up_to(0)) keys{};
    u32 leaves_out_ties = ~0u;
  };

  template <class Tile>
  DPSORT_INLINE u32 up_to(const Tile& tile, Test& test, RadixKey key, u32 leaves_out_ties) const {
    if (test.leaves_out_ties != leaves_out_ties)
      test = {order_.up_to(key - (key ? leaves_out_ties : 0)), leaves_out_ties};
    return key >= leaves_out_ties ? tile.marks(test.keys) & tile.real_keys() : 0;
  }

  const Order& order_;
  Interval<typename Order::Key, Index> interval_;
  Test front_;
  Test back_;
};

// Each visit(item, key) gets the key's bits too. The cache holds those, and may be in global memory, where `Batch`
// loads are kept in flight.
template <class Order, class Index, class Cluster, bool CountsNans, u32 Batch = 1>
struct CachedPart {
  using Key = typename Order::Key;
  using Interval = dpsort::Interval<Key, Index>;
  using Item = typename Interval::Item;
  using Tile = KeyTile<Key, Cluster>;
  using Block = dpsort::Block<Cluster::kThreads>;

  const Order& order;
  const Key* row;
  RowPart<Index> part;
  Item* cache;
  u32 capacity;
  FilterCounts& counts;  // In local memory.
  Interval cached = Interval::empty();

  // Filters the part, unless the cache covers the interval. Then the items that overflowed and those of
  // `for_each_cached` include all the interval's. The whole cluster calls it.
  template <class Marker, class Visit>
  DPSORT_INLINE void refill(const Interval& wanted, Marker marker, Visit overflow) {
    const bool reads = !cached.covers(wanted);
    const Tile tile(row + part.begin, reads ? part.size : 0);
    if (reads) clear_counts(tile);
    Cluster::barrier_if(reads);
    if (reads) filter(tile, marker, overflow);
    Cluster::barrier_if(reads);
    if (reads) note_filtered(wanted);
  }

  // The steps of `refill`, for a caller whose own work and barriers come between them.
  DPSORT_INLINE Tile start_reading() const { return Tile(row + part.begin, part.size); }

  DPSORT_INLINE void clear_counts(const Tile& tile) const {
    if (Cluster::thread() == 0) counts = {tile.loose_keys()};
  }

  // marker(tile, index of its first key) marks the keys to admit. Keys outside whole vectors always are.
  template <class Marker, class Visit>
  DPSORT_INLINE void filter(Tile tile, Marker marker, Visit overflow) const {
    DPSORT_COUNT(kPartFiltered);
    u32 nans = 0;
    if (Cluster::thread() < tile.loose_keys()) {
      cache[Cluster::thread()] = {part.begin + tile.loose_place(), tile.loose_key};
      nans = is_nan_key(order, order.radix_key(tile.loose_key));
    }

    DPSORT_NO_UNROLL
    for (; tile.has_keys(); tile.load_next()) {
      const u32 admitted = marker(tile, part.begin + tile.begin());
      if constexpr (CountsNans && kIsFloatOrder<Order>)
        nans += popcount(tile.marks(NanKeys<Key>{order.infinity}) & tile.real_keys());
      if constexpr (CountsNans && kIsTimeOrder<Order>) nans += popcount(tile.marks(NatKeys{}) & tile.real_keys());
      if (admitted == 0) continue;

      // Each key is read again, from the L1, since registers can't be picked at run time.
      const auto raw = [&](u32 mark) { return Item{part.begin + tile.place_of(mark), tile.read_again(mark)}; };
      u32 slot = Block::add(counts.admitted, popcount(admitted));
      if (slot + popcount(admitted) <= capacity) {
        for_each_set_bit(admitted, [&](u32 mark) { cache[slot++] = raw(mark); });
      } else {
        for_each_set_bit(admitted, [&](u32 mark) {
          slot < capacity ? void(cache[slot++] = raw(mark)) : visit_key(overflow, raw(mark));
        });
      }
    }
    if constexpr (requires { marker.ahead; }) Block::add_all(counts.ahead, marker.ahead);
    if constexpr (CountsNans) Block::add_all(counts.nans, nans);
  }

  // A round that keeps nothing, with bins by key alone.
  DPSORT_INLINE void count_all(Tile tile, const Bins<Key, Index>& bins, u32* histogram) const {
    DPSORT_COUNT(kPartCounted);
    const auto low = bins.interval().first.key, span = bins.interval().last.key - low;
    u32 ahead = 0, nans = 0;
    const auto count = [&](WordFor<Key> bits) {
      const auto key = order.radix_key(bits);
      ahead += key < low;
      if constexpr (CountsNans) nans += is_nan_key(order, key);
      if (key - low <= span) Block::add(histogram[bins.key_bin(key)], 1);
    };
    if (Cluster::thread() < tile.loose_keys()) count(tile.loose_key);
    DPSORT_NO_UNROLL
    for (; tile.has_keys(); tile.load_next()) tile.for_each_key(count);
    Block::add_all(histogram[bins.kAhead], ahead);
    if constexpr (CountsNans) Block::add_all(histogram[kExtraWord], nans);
  }

  DPSORT_INLINE void note_filtered(const Interval& wanted) {
    cached = counts.admitted <= capacity ? wanted : Interval::empty();
  }

  template <class Visit>
  DPSORT_INLINE void for_each_cached(Visit visit) const {
    const u32 size = min(counts.admitted, capacity);
    DPSORT_NO_UNROLL
    for (u32 first = Cluster::thread(); first < size; first += Batch * Cluster::kThreads) {
      Item batch[Batch];
      DPSORT_ALWAYS_UNROLL
      for (u32 each = 0; each < Batch; ++each) batch[each] = cache[min(first + each * Cluster::kThreads, size - 1)];
      DPSORT_ALWAYS_UNROLL
      for (u32 each = 0; each < Batch; ++each) {
        if (first + each * Cluster::kThreads < size) visit_key(visit, batch[each]);
      }
    }
  }

  // Visits the interval's items among others: those of the cache, or else the whole part.
  template <class Visit>
  DPSORT_INLINE void for_each(const Interval& wanted, Visit visit) const {
    if (cached.covers(wanted)) return for_each_cached(visit);
    DPSORT_COUNT(kPartStreamed);
    const auto load = [&](u32 place) { return place < part.size ? WordFor<Key>((row + part.begin)[place]) : 0; };
    // Several loads stay in flight, with one copy of the visit.
    constexpr u32 kStep = Cluster::kThreads;
    const u32 first = Cluster::thread();
    WordFor<Key> next[] = {load(first), load(first + kStep), load(first + 2 * kStep), load(first + 3 * kStep)};
    DPSORT_NO_UNROLL
    for (u32 place = first; place < part.size; place += kStep) {
      const Item raw{part.begin + place, next[0]};
      next[0] = next[1], next[1] = next[2], next[2] = next[3], next[3] = load(place + 4 * kStep);
      visit_key(visit, raw);
    }
  }

  IntervalMarker<Order, Index> marker(const Interval& wanted) const { return {order, wanted}; }

  // A visit for a round's histogram.
  static DPSORT_INLINE auto counting(const Bins<Key, Index>& bins, u32* histogram) {
    return [&bins, histogram](Item item, WordFor<Key>) { Block::add(histogram[bins.bin_of(item)], 1); };
  }

  // Adds all but what `refill` has counted as it overflowed.
  DPSORT_INLINE void count_cached(const Bins<Key, Index>& bins, u32* histogram) const {
    for_each_cached(counting(bins, histogram));
    if (Cluster::thread() > 0) return;
    Block::add(histogram[bins.kAhead], counts.ahead);
    if constexpr (CountsNans) histogram[kExtraWord] = counts.nans;
  }

 private:
  template <class Visit>
  DPSORT_INLINE void visit_key(Visit& visit, Item raw) const {
    visit(Item{raw.index, order.radix_key(raw.key)}, raw.key);
  }
};

}  // namespace dpsort
