// Radix select as a shrinking bracket. Items are ordered by rank and then by index, so no two tie: once the bracket
// is down to one rank, it goes on through the indices.
#pragma once

#include "core/debug.hpp"
#include "core/key_range.hpp"

namespace dpsort {

// Admits every item up to and including (rank, index).
template <class RadixKey, class Index>
struct Cutoff {
  RadixKey key;
  Index index;

  bool admits(RadixKey item_rank, Index item_index) const {
    return (item_rank < key) | ((item_rank == key) & (item_index <= index));
  }
};

// When to stop: at a cutoff that admits from `fewest` to `most` items, or with item number `fewest` alone in the
// bracket.
template <class Index>
struct Goal {
  Index fewest;
  Index most;
  bool isolates = false;
};

template <class Index>
struct Crossing {
  u32 bin;
  Index before;   // The items in earlier bins.
  Index through;  // Those and the bin's own.
};

template <class RadixKey, class Index, u32 BinBits>
struct Bracket {
  static constexpr u32 kBins = 1 << BinBits;
  static constexpr Index kUncounted = ~Index(0);

  RadixKey low;
  RadixKey high;
  Index first;
  Index last;
  Index before;   // The items ahead of the bracket.
  Index through;  // Those and the bracket's own.

  static Bracket around(RadixKey low, RadixKey high, Index row_length, Index items) {
    return {low, high, 0, row_length - 1, 0, items};
  }

  Cutoff<RadixKey, Index> cutoff() const { return {high, last}; }
  bool meets(const Goal<Index>& goal) const {
    if (low == high && first == last && through != kUncounted) return true;  // A sample can hold an item twice.
    return goal.isolates ? through - before == 1 : through <= goal.most;
  }
  bool holds(RadixKey rank, Index index) const { return rank - low <= high - low && index - first <= last - first; }

  u32 bin_of(RadixKey rank) const { return (rank - low) >> bin_shift(high - low); }

  // Calls add(is_inside, bin) for each of the source's items.
  template <class Source, class Add>
  DPSORT_INLINE void bin_items(const Source& source, Add add) const {
    DPSORT_ASSERT(low <= high && first <= last);
    const Bracket here = *this;
    if (low == high) {
      const u32 shift = bin_shift(last - first);
      source.for_each([=](RadixKey rank, Index index) {
        add((rank == here.low) & (index - here.first <= here.last - here.first), u32((index - here.first) >> shift));
      });
    } else {
      const u32 shift = bin_shift(high - low);
      source.for_each(
          [=](RadixKey rank, Index) { add(rank - here.low <= here.high - here.low, u32((rank - here.low) >> shift)); });
    }
  }

  void shrink_to(const Crossing<Index>& crossing) {
    if (low == high) {
      keep_bin(first, last, crossing.bin);
    } else {
      keep_bin(low, high, crossing.bin);
    }
    through = before + crossing.through;
    before += crossing.before;
  }

 private:
  template <class T>
  static u32 bin_shift(T span) {
    return greater(bit_width(span), BinBits) - BinBits;
  }

  template <class T>
  static void keep_bin(T& begin, T& end, u32 bin) {
    const u32 shift = bin_shift(end - begin);
    begin += T(bin) << shift;
    end = begin + lesser<T>(end - begin, (T(1) << shift) - 1);
  }
};

template <class Key>
inline constexpr WordFor<Key> kHighestKey = Key(~Key(0));

}  // namespace dpsort
