// A run's order, as one word for each key in local memory. A word holds the key's place in the run, and above that as
// much of its radix key as fits, so that most comparisons are of single words.
#pragma once

#include "core/network.hpp"

namespace dpsort {

// Between registers and aligned memory.
template <u32 Count>
DPSORT_INLINE void load_words(u32 (&words)[Count], const u32* source) {
  DPSORT_UNROLL
  for (u32 first = 0; first < Count; first += 4) {
    const Bytes16 vector = *reinterpret_cast<const Bytes16*>(source + first);
    DPSORT_ALWAYS_UNROLL
    for (u32 word = 0; word < 4; ++word) words[first + word] = vector.words[word];
  }
}

template <u32 Count>
DPSORT_INLINE void store_words(u32* target, const u32 (&words)[Count]) {
  DPSORT_UNROLL
  for (u32 first = 0; first < Count; first += 4) {
    *reinterpret_cast<Bytes16*>(target +
                                first) = {{words[first], words[first + 1], words[first + 2], words[first + 3]}};
  }
}

struct WordFormat {
  u32 place_shift;
  u32 place_mask;
  bool may_tie;   // Whether unequal keys may agree in all but their places. `place_shift` is then 0.
  u32 key_shift;  // If not 0, the bits from here up are all of a radix key, less the lowest in the run.

  static WordFormat of_places() { return {0, ~0u, false, 0}; }

  u32 place(u32 word) const { return word >> place_shift & place_mask; }
  bool ties(u32 word, u32 other) const { return (word ^ other) <= place_mask; }
};

// Lives in local memory.
template <u32 Threads, u32 Items>
class OrderWords {
  static_assert(Items % 8 == 4 && Items > 4, "an odd number of vectors keeps the threads' blocks in different banks");

 public:
  u32& operator[](u32 slot) { return words_[slot]; }

  // Until the words are scattered, their memory is free for other work.
  template <class Other>
  Other& borrow() {
    static_assert(sizeof(Other) <= sizeof(u32) * Threads * Items);
    return reinterpret_cast<Other&>((*this)[0]);
  }

  // For keys that need no sorting. Holds a barrier.
  DPSORT_INLINE WordFormat leave_as_they_are(u32 count) {
    for (u32 place = thread_id(); place < count; place += Threads) (*this)[place] = place;
    barrier();
    return WordFormat::of_places();
  }

  void pad(u32 count) {
    if (thread_id() < Items) (*this)[count + thread_id()] = ~0u;
  }

  // Each thread sorts a block. Blocks that straddle those are then merged, and the first ones again, until no seam is
  // out of order: a round for every few slots that a word is from its own. Barriers come before and after.
  DPSORT_INLINE void sort_nearly_sorted(u32 count) {
    const u32 begin = thread_id() * Items;
    if (begin < count) rework(begin, [](u32* block) { sort_words<0, Items>(block); });
    barrier();
    while (barrier_and_any(merge<Items - kOverlap>(begin + kOverlap, count)) &&
           barrier_and_any(merge<kOverlap>(begin, count))) {
    }
  }

 private:
  static constexpr u32 kOverlap = Items / 8 * 4;

  template <u32 Seam>
  DPSORT_INLINE bool merge(u32 begin, u32 count) {
    if (begin + Seam >= count || (*this)[begin + Seam - 1] <= (*this)[begin + Seam]) return false;
    rework(begin, [](u32* block) { merge_words<0, Seam, Items>(block); });
    return true;
  }

  template <class Change>
  DPSORT_INLINE void rework(u32 begin, Change change) {
    u32 block[Items];
    load_words(block, &(*this)[begin]);
    change(block);
    store_words(&(*this)[begin], block);
  }

  alignas(16) u32 words_[Threads * Items + Items];
};

}  // namespace dpsort
