// One lane selects from each row. A sub-group's loads fall in the same few cache lines, so they need no staging.
// Its stores do, if each row has several winners, since every store goes to the last-level cache by itself.
#pragma once

#include "core/bit_sets.hpp"
#include "core/grid.hpp"
#include "core/lane_select.hpp"
#include "select/task.hpp"

namespace dpsort {

// Rows have up to `Items` keys. If `IsStaged`, k is from 2 to that.
template <class Order, u32 Threads, u32 Items, bool IsStaged>
class TinyRowSelect {
 public:
  using RadixKey = typename Order::RadixKey;

  struct Params {
    SelectTask<Order> task;
  };
  struct Staging {
    u8 winners[Threads * Items];  // [row][k]
  };
  using Local = Choose<IsStaged, Staging, Nothing>;

  static void run(const Params& p, Local& local) {
    if constexpr (IsStaged) {
      for (u64 first = u64(group_id()) * Threads; first < p.task.rows; first += u64(group_count()) * Threads) {
        const u32 rows = lesser<u64>(p.task.rows - first, Threads), own = thread_id() * u32(p.task.k);
        if (thread_id() < rows)
          select({p.task, first + thread_id()}, [&](u32 slot, u32 index) { local.winners[own + slot] = index; });
        barrier();
        write_together(p.task, first, rows, local);
        barrier();
      }
    } else {
      for_each_item<Threads>(p.task.rows, [&](u64 number) {
        const Row row(p.task, number);
        select(row, [&, out = row.output()](u32 slot, u32 index) { row.put_by_index(out, slot, index); });
      });
    }
  }

 private:
  using Row = RowTask<Order, u32>;

  static DPSORT_INLINE LaneRow<RadixKey, Items> load(const Row& row) {
    LaneRow<RadixKey, Items> held(row.length);
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < Items; ++item) held.keys[item] = item < row.length ? row.keys[item] : 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < Items; ++item) held.keys[item] = row.radix_key(held.keys[item]);
    return held;
  }

  // Calls put(slot, index) for each winner, unless the row wins whole.
  template <class Put>
  static DPSORT_INLINE void select(const Row& row, Put put) {
    row.write_padding_or_whole_row(0, 1);
    if (row.needs_no_choice()) return;
    auto held = load(row);
    const bool by_index = row.task.arrangement == Arrangement::kByIndex;
    const u32 all = held.left, first_written = row.wants_last_only() ? row.k - 1 : 0;
    DPSORT_NO_UNROLL
    for (u32 place = 0; place < row.k; ++place) {
      const u32 index = held.take_best();
      if (!by_index && place >= first_written) put(place - first_written, index);
    }
    if (!by_index) return;
    u32 slot = row.k;
    for_each_set_bit(all ^ held.left, [&](u32 index) { put(--slot, index); });
  }

  static DPSORT_INLINE void write_together(const SelectTask<Order>& task, u64 first, u32 rows, const Local& local) {
    const u32 k = task.k, inverse = ~0u / k + 1;
    _Pragma("unroll 2") for (u32 place = thread_id(); place < rows * k; place += Threads) {
      const u32 number = multiply_high(place, inverse), slot = place - number * k;
      const Row row(task, first + number);
      if (slot < row.k && !row.needs_no_choice()) row.put_by_index(row.output(), slot, local.winners[place]);
    }
  }
};

}  // namespace dpsort
