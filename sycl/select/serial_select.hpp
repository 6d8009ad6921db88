// On a CPU, one work-item selects from each row. It keeps the best k so far, and lets past only keys that beat them.
// Candidates stay in the order of their indices, and so do the results.
#pragma once

#include "core/debug.hpp"
#include "select/search.hpp"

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
    RadixKey keys[Capacity];
    u32 indices[Capacity];
  };

  static void run(const Params& p, Local& local) {
    const SelectTask<Order> task = p.task;  // A private copy, which the compiler knows that no store aliases.
    for (u64 number = group_id(); number < task.rows; number += group_count()) {
      const Row row(task, number);
      row.write_padding_or_whole_row(0, 1);
      if (!row.needs_no_choice()) select(row, local);
    }
  }

 private:
  using Row = RowTask<Order, u32>;
  using Item = IndexedKey<RadixKey>;
  static constexpr u32 kLeastRoom = 256;

  struct Kept {
    Local& local;
    u32 count;

    template <class Visit>
    void for_each(Visit visit) const {
      for (u32 slot = 0; slot < count; ++slot) visit(Item{local.indices[slot], local.keys[slot]});
    }
  };

  static DPSORT_INLINE void select(const Row& row, Local& local) {
    const u32 room = min(Capacity, 3 * row.k + kLeastRoom);
    DPSORT_ASSERT(row.k < room);
    Kept kept{local, 0};
    for (u32 index = filter(row, kept, 0, kHighestKey<Key>, room); index < row.length;) {
      const Item cutoff = find_cutoff(row, kept, (room - row.k) / 8);
      keep(kept, cutoff);
      // A later item with the cutoff's key has k better ones before it.
      if (cutoff.key == 0) break;
      index = filter(row, kept, index, cutoff.key - 1, room);
    }

    keep(kept, find_cutoff(row, kept, 0));
    if (row.wants_last_only()) {
      Item last{};
      kept.for_each([&](Item item) { last = last.precedes(item) ? item : last; });
      return row.put_by_index(row.output(), 0, last.index);
    }
    const auto out = row.output();
    DPSORT_ASSERT(kept.count == row.k);
    for (u32 slot = 0; slot < row.k; ++slot) row.put_by_index(out, slot, local.indices[slot]);
  }

  // Reads on until the room is full, with no branch on the keys. Returns where it stopped.
  static DPSORT_INLINE u32 filter(const Row& row, Kept& kept, u32 index, RadixKey last_key, u32 room) {
    const auto admitted = row.task.order.up_to(last_key);
    u32 count = kept.count;
    for (; index < row.length && count < room; ++index) {
      kept.local.indices[count] = index;
      count += admitted.holds(row.keys[index]);
    }
    for (; kept.count < count; ++kept.count)
      kept.local.keys[kept.count] = row.radix_key(row.keys[kept.local.indices[kept.count]]);
    return index;
  }

  // It admits k items, or up to `slack` more.
  static DPSORT_INLINE Item find_cutoff(const Row& row, const Kept& kept, u32 slack) {
    KeyRange<RadixKey> keys;
    kept.for_each([&](Item item) { keys.include(item.key); });
    const KthValue last_winner{row.k - 1};
    Bracket<Key> found{{{0, keys.low}, {row.length - 1, keys.high}}};
    for (found.ends_search = kept.count == row.k; !found.ends_search;) {
      const Bins<Key> bins(found.interval, found.interval.last.key, row.length);
      Histogram<u32> histogram{};
      kept.for_each([&](Item item) { ++histogram.words[bins.bin_of(item)]; });
      histogram.sum_groups<1>(0);
      found = find_bracket<1>(bins, Goal<KthValue>{last_winner, 0, slack, row.length},
                              [&](u32 word) { return Tally<u32>{histogram.words[word]}; });
    }
    return found.interval.last;
  }

  static DPSORT_INLINE void keep(Kept& kept, Item cutoff) {
    u32 count = 0;
    kept.for_each([&](Item item) {
      kept.local.keys[count] = item.key;
      kept.local.indices[count] = item.index;
      count += !cutoff.precedes(item);
    });
    kept.count = count;
  }
};

}  // namespace dpsort
