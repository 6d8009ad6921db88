// Sorted words that tie lie in the order of their places, so only unequal keys among them have to pass each other. Each
// key counts those that it passes. Where keys repeat, most ties are of one key, so the others are marked first.
#pragma once

#include "core/fill.hpp"
#include "sort/runs/words.hpp"

namespace dpsort {

// rank_at(place) gives a key's rank.
template <u32 Threads, u32 Items, u32 MarkWords, class RankAt>
struct Ties {
  OrderWords<Threads, Items>& words;
  u32 (&marks)[MarkWords];  // A bit for each stretch of the words' values.
  WordFormat format;
  u32 size;
  RankAt rank_at;

  // Holds barriers.
  DPSORT_INLINE void mark_disorder() const {
    fill<Threads>(marks, MarkWords);
    barrier();
    for (u32 slot = thread_id() + 1; slot < size; slot += Threads) {
      const u32 word = words[slot], before = words.before(slot);
      if (!format.ties(word, before) || rank_of(before) <= rank_of(word)) continue;
      local_or(marks + mark_of(word) / 32, 1u << mark_of(word) % 32);
    }
    barrier();
  }

  DPSORT_INLINE u32 final_slot(u32 slot, bool are_marked) const {
    const u32 word = words[slot];
    if (!(format.ties(word, words.before(slot)) | format.ties(word, words[slot + 1]))) return slot;
    if (are_marked && !(marks[mark_of(word) / 32] >> mark_of(word) % 32 & 1)) return slot;
    const auto rank = rank_of(word);
    u32 target = slot;
    DPSORT_NO_UNROLL
    for (u32 other = slot; other > 0 && format.ties(word, words.before(other)); --other) {
      target -= rank_of(words.before(other)) > rank;
    }
    DPSORT_NO_UNROLL
    for (u32 other = slot + 1; other < size && format.ties(word, words[other]); ++other) {
      target += rank_of(words[other]) < rank;
    }
    return target;
  }

  auto rank_of(u32 word) const { return rank_at(word & format.place_mask); }
  u32 mark_of(u32 word) const { return multiply_high(word & ~format.place_mask, 32 * MarkWords); }
};

}  // namespace dpsort
