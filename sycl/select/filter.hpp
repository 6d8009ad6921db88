// A block's part of a row, behind a cache of the items that a search still cares about.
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
    const Index even = divide_up<Index>(each, kLanes) * kLanes, begin = lesser<Index>(part * even, length);
    return {begin, u32(lesser(even, length - begin))};
  }
};

// Of the part's last filtering.
struct FilterCounts {
  u32 admitted;
  u32 ahead;
  u32 nans;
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
  // `for_each_cached` include all the interval's, and `counts` has the rest of those ahead of it. The whole cluster
  // calls it.
  template <class Visit>
  DPSORT_INLINE void refill(const Interval& wanted, Visit overflow) {
    const bool reads = !cached.covers(wanted);
    const Tile tile(row + part.begin, reads ? part.size : 0);
    if (reads) clear_counts(tile);
    Cluster::barrier_if(reads);
    if (reads) filter(wanted, tile, overflow);
    Cluster::barrier_if(reads);
    if (reads) note_filtered(wanted);
  }

  // The steps of that, for a caller whose own work and barriers come between them.
  DPSORT_INLINE Tile start_reading() const { return Tile(row + part.begin, part.size); }

  DPSORT_INLINE void clear_counts(const Tile& tile) const {
    if (Cluster::thread() == 0) counts = {tile.loose_keys()};
  }

  // The loose keys are all admitted, and so are the ties of a tile that a cutoff's index falls in. Visits sort them
  // out.
  template <class Visit>
  DPSORT_INLINE void filter(const Interval& wanted, Tile tile, Visit overflow) const {
    DPSORT_COUNT(kPartFiltered);
    const Item first = wanted.first, last = wanted.last;
    const bool has_ahead = Item{}.precedes(first);
    Bound front, back;
    u32 ahead = 0, nans = 0;
    if (Cluster::thread() < tile.loose_keys()) {
      cache[Cluster::thread()] = {part.begin + tile.loose_place(), tile.loose_key};
      nans = is_nan_key(order, order.radix_key(tile.loose_key));
    }

    DPSORT_NO_UNROLL
    for (; tile.has_keys(); tile.load_next()) {
      const Index begin = part.begin + tile.begin();
      u32 admitted = back.marks(order, tile, last.key, begin > last.index) & tile.real_keys();
      if (has_ahead) {
        const u32 marks = front.marks(order, tile, first.key, part.begin + tile.end() > first.index) & tile.real_keys();
        ahead += count_ones(marks), admitted &= ~marks;
      }
      if constexpr (CountsNans && kIsFloatOrder<Order>)
        nans += count_ones(tile.marks(NanKeys<Key>{order.infinity}) & tile.real_keys());
      if (admitted == 0) continue;

      // Each key is read again, from the L1, since registers can't be picked at run time.
      const auto raw = [&](u32 mark) { return Item{part.begin + tile.place_of(mark), tile.read_again(mark)}; };
      u32 slot = Block::add(counts.admitted, count_ones(admitted));
      if (slot + count_ones(admitted) <= capacity) {
        for_each_set_bit(admitted, [&](u32 mark) { cache[slot++] = raw(mark); });
      } else {
        for_each_set_bit(admitted, [&](u32 mark) {
          slot < capacity ? void(cache[slot++] = raw(mark)) : visit_key(overflow, raw(mark));
        });
      }
    }
    if (has_ahead) Block::add_all(counts.ahead, ahead);
    if constexpr (CountsNans) Block::add_all(counts.nans, nans);
  }

  DPSORT_INLINE void note_filtered(const Interval& wanted) {
    cached = counts.admitted <= capacity ? wanted : Interval::empty();
  }

  template <class Visit>
  DPSORT_INLINE void for_each_cached(Visit visit) const {
    const u32 size = lesser(counts.admitted, capacity);
    DPSORT_NO_UNROLL
    for (u32 first = Cluster::thread(); first < size; first += Batch * Cluster::kThreads) {
      Item batch[Batch];
      DPSORT_ALWAYS_UNROLL
      for (u32 each = 0; each < Batch; ++each) batch[each] = cache[lesser(first + each * Cluster::kThreads, size - 1)];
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
  // The keys that come before an item, for tiles that lie before it in the row and then for those that lie after it.
  struct Bound {
    decltype(Order{}.up_to(0)) keys{};
    u32 excess = ~0u;  // 1 once ties are left out.

    DPSORT_INLINE u32 marks(const Order& order, const Tile& tile, WordFor<Key> key, bool is_past_ties) {
      if (excess != is_past_ties) excess = is_past_ties, keys = order.up_to(key - lesser<WordFor<Key>>(key, excess));
      return key >= excess ? tile.marks(keys) : 0;
    }
  };

  template <class Visit>
  DPSORT_INLINE void visit_key(Visit& visit, Item raw) const {
    visit(Item{raw.index, order.radix_key(raw.key)}, raw.key);
  }
};

}  // namespace dpsort
