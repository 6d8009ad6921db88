// One lane selects from each row. A sub-group's loads fall in the same few cache lines, so they need no staging.
#pragma once

#include "core/bit_sets.hpp"
#include "core/grid.hpp"
#include "core/lane_select.hpp"
#include "select/task.hpp"

namespace dpsort {

// Rows have up to `Items` keys.
template <class Order, u32 Threads, u32 Items>
class TinyRowSelect {
 public:
  using Rank = typename Order::Rank;

  struct Params {
    SelectTask<Order> task;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.task.rows, [&](u64 number) {
      const Row row(p.task, number);
      row.write_padding_or_whole_row(0, 1);
      if (!row.needs_no_choice()) select(row);
    });
  }

 private:
  using Row = RowTask<Order, u32>;

  static DPSORT_INLINE LaneRow<Rank, Items> load(const Row& row) {
    LaneRow<Rank, Items> held(row.length);
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < Items; ++item) held.ranks[item] = item < row.length ? row.keys[item] : 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < Items; ++item) held.ranks[item] = row.rank(held.ranks[item]);
    return held;
  }

  static DPSORT_INLINE void select(const Row& row) {
    auto held = load(row);
    const auto out = row.output();
    const bool by_index = row.task.arrangement == Arrangement::kByIndex;
    const u32 all = held.left, first_written = row.wants_last_only() ? row.k - 1 : 0;
    DPSORT_NO_UNROLL
    for (u32 place = 0; place < row.k; ++place) {
      const u32 index = held.take_best();
      if (!by_index && place >= first_written) row.put_by_index(out, place - first_written, index);
    }
    if (!by_index) return;
    u32 slot = row.k;
    for_each_set_bit(all ^ held.left, [&](u32 index) { row.put_by_index(out, --slot, index); });
  }
};

}  // namespace dpsort
