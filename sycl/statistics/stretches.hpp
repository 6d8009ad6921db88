// Gives each key the number of its stretch in a partition: 2j + 1 at the j-th given place, and 2j just before it.
// A stable sort by those numbers is the partition.
#pragma once

#include "core/grid.hpp"
#include "core/items.hpp"
#include "statistics/picks.hpp"

namespace dpsort {

struct Stretches {
  Rows numbers;
  u32 size;  // Of a number.
  u64 rows;
  u64 length;
  u32 places;

  // compare(j) is below 0 for a key before the j-th place, and 0 for the key at it.
  template <class Compare>
  DPSORT_INLINE void write(u64 row, u64 index, Compare compare) const {
    u32 low = 0, high = places, is_at = 0;
    while (low < high) {
      const u32 middle = (low + high) / 2;
      const i32 side = compare(middle);
      side > 0 ? low = middle + 1 : high = middle;
      is_at |= side == 0;
    }
    store_item(numbers.address(row), index, size, {{2 * low + is_at}});
  }

  template <u32 Threads, class Visit>
  DPSORT_INLINE void for_each_key(Visit visit) const {
    constexpr u32 kRun = Threads == 1 ? 1024 : 1;  // A CPU's work-item keeps to whole cache lines.
    for_each_item<Threads>(divide_up<u64>(rows * length, kRun), [&](u64 run) {
      u64 row = rows == 1 ? 0 : run * kRun / length, place = run * kRun - row * length;
      for (u32 left = lesser<u64>(rows * length - run * kRun, kRun); left > 0; --left) {
        visit(row, place);
        if (++place == length) place = 0, ++row;
      }
    });
  }
};

template <class T>
i32 three_way(T first, T second) {
  return i32(first > second) - i32(first < second);
}

template <class Order, u32 Threads>
struct StretchesByPicks {
  struct Params {
    Stretches stretches;
    Rows keys;
    Order order;
    const Pick* picks;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    p.stretches.template for_each_key<Threads>([&](u64 row, u64 index) {
      const u64 rank = p.order.rank(p.keys.template row<typename Order::Key>(row)[index]);
      p.stretches.write(row, index, [&](u32 target) {
        const Pick& pick = p.picks[2 * (row * p.stretches.places + target)];
        return rank == pick.rank ? three_way(index, pick.index) : three_way(rank, pick.rank);
      });
    });
  }
};

template <u32 Threads>
struct StretchesBySorted {
  struct Params {
    Stretches stretches;
    IndexRows sorted_indices;
    Targets targets;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    p.stretches.template for_each_key<Threads>([&](u64 row, u64 place) {
      p.stretches.write(row, p.sorted_indices.row(row).load_unsigned(place),
                        [&](u32 target) { return three_way(place, p.targets.given(target)); });
    });
  }
};

}  // namespace dpsort
