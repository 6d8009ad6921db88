// Bins for a bracket that one round has left too full, which usually means that its keys tie. One rank, the pivot, is
// spread over bins by index, between the bins of the better ranks and those of the worse. If it is the rank that ties,
// this one round takes the place of several. If not, the round still narrows the ranks.
#pragma once

#include "select/bracket.hpp"

namespace dpsort {

template <class Range>
class PivotBins {
  using RadixKey = decltype(Range::low);
  static constexpr u32 kRankBits = 9, kIndexBits = 8, kIndexBins = 1 << kIndexBits;
  static_assert((1 << kRankBits) + kIndexBins + 1 <= Range::kBins);

 public:
  // To shrink any bracket to one item. The round that first meets the right pivot may leave all its indices.
  template <class Key>
  static constexpr u32 kMostRounds = divide_up(kBitsIn<Key>, kRankBits) + 1 + divide_up(kBitsIn<u32>, kIndexBits);

  // For item number `wanted` of the bracket. No key of the pivot's rank comes after `last_tie`.
  PivotBins(const Range& bracket, u32 wanted, RadixKey pivot, u32 last_tie) : bracket_(bracket), pivot_(pivot) {
    const u32 span = lesser(last_tie, bracket.last) - bracket.first + 1;
    const u32 gaps = span - lesser(span, bracket.through - bracket.before);
    rank_shift_ = shift_for(bracket.high - bracket.low, kRankBits);
    index_shift_ = shift_for(wanted + gaps, kIndexBits);  // If all tie, the wanted item is no further on.
  }

  u32 bin_of(RadixKey rank, u32 index) const {
    const u32 among_ties = 1 + lesser((index - bracket_.first) >> index_shift_, kIndexBins - 1);
    return rank_bin(rank) + (rank < pivot_ ? 0 : rank > pivot_ ? kIndexBins + 1 : among_ties);
  }

  // With the counts as they were.
  Range bracket_of(u32 bin) const {
    Range kept = bracket_;
    if (const u32 among_ties = bin - rank_bin(pivot_) - 1; among_ties < kIndexBins) {
      kept.low = kept.high = pivot_;
      kept.first += among_ties << index_shift_;
      if (among_ties < kIndexBins - 1) kept.last = lesser(kept.last, kept.first + (1u << index_shift_) - 1);
      return kept;
    }
    const bool is_better = bin <= rank_bin(pivot_);
    kept.low += RadixKey(is_better ? bin : bin - kIndexBins - 1) << rank_shift_;
    kept.high = kept.low + lesser<RadixKey>(kept.high - kept.low, (RadixKey(1) << rank_shift_) - 1);
    if (is_better) {
      kept.high = lesser<RadixKey>(kept.high, pivot_ - 1);
    } else {
      kept.low = greater<RadixKey>(kept.low, pivot_ + 1);
    }
    return kept;
  }

 private:
  template <class T>
  static u32 shift_for(T span, u32 bits) {
    return greater(bit_width(span), bits) - bits;
  }
  u32 rank_bin(RadixKey rank) const { return (rank - bracket_.low) >> rank_shift_; }

  Range bracket_;
  RadixKey pivot_;
  u32 rank_shift_;
  u32 index_shift_;
};

}  // namespace dpsort
