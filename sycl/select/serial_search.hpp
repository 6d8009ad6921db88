// GroupSearch for a group of one, so that a kernel built on it has a form for CPUs.
#pragma once

#include "select/group_search.hpp"

namespace dpsort {

template <class RadixKey, class Index>
class GroupSearch<RadixKey, Index, 1> {
 public:
  using Range = Bracket<RadixKey, Index, kSearchBinBits>;

  void clear() {
    for (u32& bin : bins_) bin = 0;
  }

  KeyRange<RadixKey> join(KeyRange<RadixKey> own) { return own; }

  template <class Source>
  DPSORT_INLINE Range shrink(const Source& source, Range bracket, const Goal<Index>& goal) {
    while (!bracket.meets(goal)) {
      count(source, bracket);
      step(bracket, goal, [&](u32 bin) { return bins_[bin]; });
      clear();
    }
    return bracket;
  }

  template <class Source>
  DPSORT_INLINE void count(const Source& source, const Range& bracket) {
    bracket.bin_items(source, [bins = bins_](bool is_inside, u32 bin) {
      if (is_inside) ++bins[bin];
    });
  }

  u32 take(u32 bin) {
    const u32 count = bins_[bin];
    bins_[bin] = 0;
    return count;
  }

  template <class CountOf>
  DPSORT_INLINE void step(Range& bracket, const Goal<Index>& goal, CountOf count_of) {
    Index before = 0;
    for (u32 bin = 0; bin < kSearchBins; ++bin) {
      const Index through = before + count_of(bin);
      if (bracket.before + through >= goal.fewest) return bracket.shrink_to({bin, before, through});
      before = through;
    }
    bracket.through = before;
  }

 private:
  u32 bins_[kSearchBins];
};

}  // namespace dpsort
