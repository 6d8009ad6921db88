// A stretch of the sorted row, and the bins that a round of radix select divides it into.
#pragma once

#include "core/indexed_key.hpp"
#include "core/key_range.hpp"

namespace dpsort {

template <class Key>
inline constexpr WordFor<Key> kHighestKey = Key(~Key(0));

// The items from `first` to `last`, both included. The row need not hold either.
template <class Key, class Index = u32>
struct Interval {
  using Item = IndexedKey<WordFor<Key>, Index>;

  Item first;
  Item last;

  static Interval whole(Index length) { return {{}, {length - 1, kHighestKey<Key>}}; }
  static Interval empty() { return {Item::last(), {}}; }

  bool is_empty() const { return last.precedes(first); }
  bool holds(Item item) const { return !item.precedes(first) & !last.precedes(item); }
  bool has_key(WordFor<Key> key) const { return first.key <= key && key <= last.key; }
  bool covers(const Interval& other) const { return !other.first.precedes(first) & !last.precedes(other.last); }

  Interval from_start() const { return {{}, last}; }
  Interval within(const Interval& other) const {
    return {first.precedes(other.first) ? other.first : first, other.last.precedes(last) ? other.last : last};
  }
};

// The interval's keys get up to 512 even bins. One key, the pivot, gets 256 more, by index, or 512 if it is the only
// key. So if the pivot is a key that many items share, one round takes the place of several:
//
//   bin     0       1 ...           (256 bins)              ...            kBehind
//   items   ahead | better keys | the pivot, by index | worse keys | behind the interval
template <class Key, class Index = u32>
class Bins {
 public:
  using RadixKey = WordFor<Key>;
  using Interval = dpsort::Interval<Key, Index>;
  using Item = typename Interval::Item;

  static constexpr u32 kBits = 9, kAhead = 0, kBehind = 1023;
  // To narrow any interval down to one item.
  static constexpr u32 kMostRounds = divide_up(kBitsIn<Key>, kBits) + divide_up(kBitsIn<Index>, kBits);

  // The pivot is a key of the interval, or the one after its last.
  DPSORT_INLINE Bins(const Interval& interval, RadixKey pivot, Index length)
      : interval_(interval), pivot_(pivot), length_(length) {
    const u32 index_bits = kBits - (interval.first.key != interval.last.key);
    first_tie_ = pivot == interval.first.key ? interval.first.index : 0;
    last_tie_ = pivot == interval.last.key ? interval.last.index : length - 1;
    key_shift_ = bit_width((interval.last.key - interval.first.key) >> kBits);
    index_shift_ = bit_width((last_tie_ - first_tie_) >> index_bits);
    index_bins_ = 1 << index_bits;
  }

  // Whether `by_key` has room for its pivot, and could get a search any further.
  static bool may_go_by_key(const Interval& interval, bool needs_indices) {
    return interval.first.key < (needs_indices ? interval.last.key : kHighestKey<Key>);
  }

  // With no key as a pivot, so that an item's key alone gives its bin.
  static DPSORT_INLINE Bins by_key(const Interval& interval, Index length) {
    const RadixKey last = min(interval.last.key, kHighestKey<Key> - 1);
    return {{{0, interval.first.key}, {length - 1, last}}, last + 1, length};
  }

  const Interval& interval() const { return interval_; }

  u32 key_bin(RadixKey key) const { return 1 + u32((key - interval_.first.key) >> key_shift_); }
  u32 bin_inside(Item item) const {
    const u32 among_ties = 1 + u32((item.index - first_tie_) >> index_shift_);
    return key_bin(item.key) + (item.key < pivot_ ? 0 : item.key > pivot_ ? index_bins_ + 1 : among_ties);
  }
  u32 bin_of(Item item) const {
    return item.precedes(interval_.first) ? kAhead : interval_.last.precedes(item) ? kBehind : bin_inside(item);
  }

  bool is_of_pivot(u32 bin) const { return bin - key_bin(pivot_) - 1 < index_bins_; }

  // Of a bin that holds an item.
  DPSORT_INLINE Interval interval_of(u32 bin) const {
    const Item first = interval_.first, last = interval_.last;
    if (bin == kAhead) return {{}, first.index ? Item{first.index - 1, first.key} : Item{length_ - 1, first.key - 1}};
    if (bin == kBehind) {
      const Item next = last.index + 1 < length_ ? Item{last.index + 1, last.key} : Item{0, last.key + 1};
      return {next, Interval::whole(length_).last};
    }
    if (is_of_pivot(bin)) {
      const Index index = first_tie_ + (Index(bin - key_bin(pivot_) - 1) << index_shift_);
      return {{index, pivot_}, {end_of_bin(index, last_tie_, index_shift_), pivot_}};
    }
    const bool is_better = bin <= key_bin(pivot_);
    RadixKey low = first.key + (RadixKey(is_better ? bin - 1 : bin - index_bins_ - 2) << key_shift_);
    const RadixKey high = end_of_bin<RadixKey>(low, is_better ? pivot_ - 1 : last.key, key_shift_);
    if (!is_better) low = max<RadixKey>(low, pivot_ + 1);
    return {{low == first.key ? first.index : 0, low}, {high == last.key ? last.index : length_ - 1, high}};
  }

 private:
  template <class T>
  static T end_of_bin(T begin, T limit, u32 shift) {
    return begin + min<T>(limit - begin, (T(1) << shift) - 1);
  }

  Interval interval_;
  RadixKey pivot_;
  Index length_;
  Index first_tie_;
  Index last_tie_;
  u32 key_shift_;
  u32 index_shift_;
  u32 index_bins_;
};

}  // namespace dpsort
