// A partition's digit: a map from ranks to 256 buckets that never decreases, fitted to one segment's keys.
#pragma once

#include "core/digits.hpp"

namespace dpsort {

// Places a rank on a scale of 256 cells. Ranks beyond the ends fall in the end cells.
template <class Rank>
struct DigitLine {
  Rank low;
  Rank span;
  u32 shift;
  u32 slope;

  static DigitLine through(Rank low, Rank high) {
    const Rank span = greater<Rank>(high - low, kDigitValues);
    const u32 shift = greater(kBitsIn<Rank> - leading_zeros(span), 32u) - 32;
    return {low, span, shift, u32((u64(kDigitValues) << 32) / (u64(span >> shift) + 1))};
  }

  u32 digit(Rank rank) const { return multiply_high(offset(rank), slope); }
  // The digit in the top 8 bits, and the way through its cell below them.
  u32 place(Rank rank) const { return digit(rank) << (32 - kDigitBits) | offset(rank) * slope >> kDigitBits; }

 private:
  u32 offset(Rank rank) const {
    const Rank within = lesser(greater(rank, low) - low, span);
    return sizeof(Rank) == 4 ? within : within >> shift;
  }
};

// Where keys crowd on the line, each bend stretches every cell in proportion to the keys that a sample found in it.
struct DigitBends {
  static constexpr u32 kBends = 2;
  static constexpr u32 kScale = (1 << 16) - 1;

  u32 cells[kBends][kDigitValues];  // A cell's new width in the high half, and its new start in the low.

  static u32 cell(u32 start, u32 end) { return (end - start) << 16 | start; }

  static u32 digit(u32 place) { return opaque(place >> (32 - kDigitBits)); }
  u32 bend(u32 number, u32 place) const {
    const u32 entry = cells[number][digit(place)];
    return (entry << 16) + (place >> kDigitBits & kScale) * (entry >> 16);
  }
};

// What a round of partitioning knows about a segment, beside its counts.
template <class Rank>
struct alignas(16) Split {
  DigitBends bends;
  u32 by_digit[kDigitValues];  // After sampled counts, the buckets' true sizes. Otherwise how far their values shift.
  DigitLine<Rank> line;
  u32 is_bent;

  // Calls visit(digit_of), with the quickest function from a key to its digit. `near` is a copy of the bends.
  template <class Order, class Visit>
  DPSORT_INLINE void with_digits(const Order order, const DigitBends& near, Visit visit) const {
    const DigitLine<Rank> straight = line;
    if (!is_bent) return visit([=](Rank key) { return straight.digit(order.rank(key)); });
    visit([=, &near](Rank key) { return near.digit(near.bend(1, near.bend(0, straight.place(order.rank(key))))); });
  }

  // The whole group calls it.
  template <u32 Threads>
  void copy_bends(DigitBends& near) const {
    if (!is_bent) return;
    for (u32 cell = thread_id(); cell < kDigitValues; cell += Threads) {
      for (u32 number = 0; number < DigitBends::kBends; ++number) near.cells[number][cell] = bends.cells[number][cell];
    }
    barrier();
  }
};

}  // namespace dpsort
