// Batcher's odd-even networks, for any number of words in one thread's registers.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <class Word>
void order_pair(Word& first, Word& second) {
  const Word low = min(first, second);
  second = max(first, second);
  first = low;
}

// Merges the sorted words before `Middle` with the sorted words from it on. It is the network for two runs of a power
// of two, less the comparisons with their padding, which would lie at the outer ends and never move.
template <u32 Begin, u32 Middle, u32 End, class Word>
DPSORT_INLINE void merge_words(Word* words) {
  constexpr u32 kLevels = log2_of(2 * max(Middle - Begin, End - Middle) - 1);
  constexpr i32 kRun = 1 << kLevels, kOrigin = i32(Middle) - kRun;
  DPSORT_UNROLL
  for (u32 level = 0; level <= kLevels; ++level) {
    const i32 distance = kRun >> level;
    DPSORT_UNROLL
    for (i32 place = Begin; place < i32(End); ++place) {
      const bool leads_pair = ((place - kOrigin) & distance) == (level == 0 ? 0 : distance);
      if (leads_pair && place + distance < i32(End)) order_pair(words[place], words[place + distance]);
    }
  }
}

template <u32 Begin, u32 End, class Word>
DPSORT_INLINE void sort_words(Word* words) {
  if constexpr (End - Begin > 1) {
    constexpr u32 kMiddle = (Begin + End) / 2;
    sort_words<Begin, kMiddle>(words);
    sort_words<kMiddle, End>(words);
    merge_words<Begin, kMiddle, End>(words);
  }
}

}  // namespace dpsort
