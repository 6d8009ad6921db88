// A work-group gets a superset of a row's k winners on chip.
//
// It filters the row by a guessed cutoff, whose exact count verifies it (Guess-Verify-Refine, after NVIDIA's kernel for
// sparse attention). Radix select gives the cutoff where guesses fail. All members of a team find the same cutoff, and
// each filters a part of the row.
#pragma once

#include "core/debug.hpp"
#include "core/pool.hpp"
#include "select/filter.hpp"
#include "select/guess.hpp"

namespace dpsort {

// `local` has `candidates`, a cleared `search` and the counter `collected`. Returns the number of candidates. If the
// winners alone are too many, it calls overflow(stream, bracket) with the bracket that ends at the last, and returns 0.
template <u32 Members, u32 Threads, u32 Capacity, u32 SampleSize, class Order, class Local, class Overflow>
DPSORT_INLINE u32 collect_candidates(const RowTask<Order, u32>& row, u32 guesses, Local& local, Overflow overflow) {
  using RadixKey = typename Order::RadixKey;
  using Range = typename GroupSearch<RadixKey, u32, Threads>::Range;
  using Pool = dpsort::Pool<Members, Threads>;

  const StreamedKeys<Order, u32, Threads> stream{row.task.order, row.keys, 0, row.length};
  Guess<Order, u32, Threads, SampleSize> guess(row, Capacity, guesses);
  while (true) {
    if (thread_id() == 0) local.collected = 0;
    Cutoff<RadixKey, u32> cutoff;
    if (guess.has_next()) {
      cutoff = guess.next(local.search);
    } else {
      DPSORT_COUNT(kRadixFallback);
      barrier();
      const bool overflows = row.k > Capacity;
      const Goal<u32> goal{row.k, greater(row.k, Capacity), overflows && row.wants_last_only()};
      const auto whole = Range::around(0, kHighestKey<typename Order::Key>, row.length, row.length);
      const auto bracket = local.search.shrink(stream, whole, goal);
      if (overflows) return overflow(stream, bracket), 0;
      cutoff = bracket.cutoff();
    }

    const RowPart part = Pool::own_part(row.length);
    filter_keys(decltype(stream){row.task.order, row.keys, part.begin, part.size}, cutoff, &local.collected, Capacity,
                [&](u32 slot, RadixKey key, u32 place) { local.candidates[slot] = {part.begin + place, key}; });
    const u32 admitted = Pool::gather(local.candidates, local.collected, Capacity);
    if (row.k <= admitted && admitted <= Capacity) return admitted;
    DPSORT_COUNT(kGuessMissed);
    guess.learn(admitted);
    barrier();
  }
}

}  // namespace dpsort
