// A histogram in local memory. Each counter has `Copies` copies in adjacent banks; with 32, no two lanes ever meet.
#pragma once

#include "core/fill.hpp"

namespace dpsort {

template <u32 Size, u32 Threads, u32 Copies>
class Counters {
 public:
  void clear() { fill<Threads>(words_, Size * Copies); }

  void count(u32 counter) {
    u32* word = words_ + thread_id() % Copies + counter * Copies;
    if constexpr (Threads == 1) {
      ++*word;
    } else {
      local_add(word, 1);
    }
  }

  u32 total(u32 counter) const {
    u32 sum = 0;
    // Each lane starts at its own copy, to stay in its own bank. DPC++ would make a remainder a 4-bit integer.
    for (u32 left = Copies, copy = thread_id() % Copies; left > 0; --left, copy = copy + 1 == Copies ? 0 : copy + 1) {
      sum += words_[counter * Copies + copy];
    }
    return sum;
  }

  template <class Count>
  void add_to(Count* totals, u32 counters = Size) const {
    for (u32 counter = thread_id(); counter < counters; counter += Threads) {
      if (const Count sum = total(counter)) global_add(totals + counter, sum);
    }
  }

 private:
  u32 words_[Size * Copies];
};

}  // namespace dpsort
