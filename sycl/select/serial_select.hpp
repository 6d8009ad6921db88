// On a CPU, one work-item selects from each row. It keeps the best k so far, and lets past only keys that beat them.
// Candidates stay in the order of their indices, and so do the results.
#pragma once

#include "core/debug.hpp"
#include "select/bracket.hpp"
#include "select/task.hpp"

namespace dpsort {

// k may be up to half the capacity.
template <class Order, u32 Capacity>
class SerialSelect {
  static_assert(Capacity >= 2, "half of it holds the winners, and the rest newcomers");

 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  struct Params {
    SelectTask<Order> task;
  };
  struct Local {
    RadixKey ranks[Capacity];
    u32 indices[Capacity];
  };

  static void run(const Params& p, Local& local) {
    const SelectTask<Order> task = p.task;  // A private copy, which no store can be suspected of changing.
    for (u64 number = group_id(); number < task.rows; number += group_count()) {
      const Row row(task, number);
      row.write_padding_or_whole_row(0, 1);
      if (!row.needs_no_choice()) select(row, local);
    }
  }

 private:
  using Row = RowTask<Order, u32>;
  using Range = Bracket<RadixKey, u32, 8>;
  static constexpr u32 kLeastRoom = 256;

  struct Kept {
    Local& local;
    u32 count;

    template <class Visit>
    void for_each(Visit visit) const {
      for (u32 slot = 0; slot < count; ++slot) visit(local.ranks[slot], local.indices[slot]);
    }
  };

  static DPSORT_INLINE void select(const Row& row, Local& local) {
    const u32 room = lesser(Capacity, 3 * row.k + kLeastRoom);
    DPSORT_ASSERT(row.k < room);
    Kept kept{local, 0};
    RadixKey last_rank = kHighestKey<Key>;
    for (u32 index = filter(row, kept, 0, last_rank, room); index < row.length;) {
      const Range bracket = shrink(row, kept, {row.k, row.k + (room - row.k) / 8});
      keep(kept, bracket);
      // A later key of the cutoff's rank has k better ones before it.
      if (bracket.high == 0) break;
      index = filter(row, kept, index, bracket.high - 1, room);
    }

    const Range bracket = shrink(row, kept, {row.k, row.k, row.wants_last_only()});
    if (row.wants_last_only()) return write_isolated(row, kept, bracket);
    keep(kept, bracket);
    const auto out = row.output();
    DPSORT_ASSERT(kept.count == row.k);
    for (u32 slot = 0; slot < row.k; ++slot) row.put_by_index(out, slot, local.indices[slot]);
  }

  // Reads on until the room is full, with no branch on the keys. Returns where it stopped.
  static DPSORT_INLINE u32 filter(const Row& row, Kept& kept, u32 index, RadixKey last_rank, u32 room) {
    const auto admitted = row.task.order.up_to(last_rank);
    u32 count = kept.count;
    for (; index < row.length && count < room; ++index) {
      kept.local.indices[count] = index;
      count += admitted.holds(row.keys[index]);
    }
    for (; kept.count < count; ++kept.count)
      kept.local.ranks[kept.count] = row.radix_key(row.keys[kept.local.indices[kept.count]]);
    return index;
  }

  static DPSORT_INLINE Range shrink(const Row& row, const Kept& kept, const Goal<u32>& goal) {
    KeyRange<RadixKey> range;
    kept.for_each([&](RadixKey rank, u32) { range.include(rank); });
    Range bracket = Range::around(range.low, range.high, row.length, kept.count);
    while (!bracket.meets(goal)) {
      u32 bins[Range::kBins] = {};
      bracket.bin_items(kept, [&](bool is_inside, u32 bin) {
        DPSORT_ASSERT(!is_inside || bin < Range::kBins);
        if (is_inside) ++bins[bin];
      });
      Crossing<u32> crossing{0, 0, bins[0]};
      while (bracket.before + crossing.through < goal.fewest) {
        crossing = {crossing.bin + 1, crossing.through, crossing.through + bins[crossing.bin + 1]};
      }
      bracket.shrink_to(crossing);
    }
    return bracket;
  }

  static DPSORT_INLINE void keep(Kept& kept, const Range& bracket) {
    u32 count = 0;
    kept.for_each([&](RadixKey rank, u32 index) {
      kept.local.ranks[count] = rank;
      kept.local.indices[count] = index;
      count += bracket.cutoff().admits(rank, index);
    });
    kept.count = count;
  }
};

}  // namespace dpsort
