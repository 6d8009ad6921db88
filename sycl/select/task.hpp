// What every selection kernel is asked: which keys of each row compete, and where the winners, the top k, go.
#pragma once

#include "core/debug.hpp"
#include "core/key_order.hpp"
#include "select/position_map.hpp"

namespace dpsort {

enum class Arrangement : u32 { kAnyOrder, kBestFirst, kByIndex, kLastOnly };

// For rows along any axis but the last: each array's stride along the row, in items, less one.
struct Gaps {
  i64 keys;  // Only the kernels for a thread or a sub-group take such keys.
  i64 values;
  i64 indices;
};

// Segments are served by their lengths: a launch takes those on its list, or else all that are short enough.
struct RowList {
  const u32* numbers;
  const u32* count;
  u64 longest;  // If not 0, longer rows are left to other launches.
};

template <class Order>
struct SelectTask {
  Order order;
  Rows keys;
  u64 rows;
  u64 columns;
  IntegerRows starts;
  IntegerRows ends;  // Where rows share an end, as a request's draft tokens do, each is a key shorter than the next.
  u32 end_divisor;   // If not 0, the ends are divided by it.
  IntegerRows hints;
  u32 hint_count;
  u64 k;
  Arrangement arrangement;
  Rows values;
  IndexRows indices;
  typename Order::RadixKey padding;
  PositionMap map;
  bool defers_map;         // PadAndMap comes later. The table still bounds the rows.
  bool counts_from_first;  // Indices count from the first key of all, not from the row's start.
  Gaps gaps;
  RowList list;

  // The rows that this launch takes.
  u64 row_count() const { return list.numbers ? *list.count : rows; }
  u64 row_at(u64 place) const { return list.numbers ? list.numbers[place] : place; }
};

template <class Order, class Index>
class RowTask {
 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  const SelectTask<Order>& task;
  const u64 number;
  const Key* keys;
  i64 first_index;
  Index length;
  Index k;  // No more than the length.

  RowTask(const SelectTask<Order>& all, u64 row) : task(all), number(row) {
    i64 start = 0, end = task.columns;
    if (task.ends.present()) end = clamped<i64>(given_end(), 0, end);
    if (task.starts.present()) start = clamped<i64>(task.starts.load(task.starts.address(row), 0), 0, end);
    if (task.map.page_size) end = start + min<u64>(end - start, task.map.longest(row));
    keys = task.keys.template row<Key>(row) + start;
    first_index = task.counts_from_first ? start : 0;
    length = end - start;
    k = min<u64>(task.k, length);
  }

  RadixKey key_at(Index index) const { return keys[index + index * task.gaps.keys]; }
  RadixKey radix_key(RadixKey key) const { return task.order.radix_key(key); }
  bool wants_last_only() const { return task.arrangement == Arrangement::kLastOnly; }

  // Whether the result is simply the row as it stands.
  bool needs_no_choice() const {
    const bool keeps_order = task.arrangement == Arrangement::kAnyOrder || task.arrangement == Arrangement::kByIndex;
    return length == 0 || (k == length && keeps_order);
  }

  struct Output {
    Key* values;
    IndexRows::Row indices;
    bool has_values;
    bool maps;
    PositionMap::Row map;
    Gaps gaps;

    void put(u64 slot, RadixKey key, i64 index) const {
      if (has_values) values[slot + slot * gaps.values] = key;
      indices.store(slot + slot * gaps.indices, maps ? map(index) : index);
    }
  };

  Output output() const {
    const bool maps = !task.defers_map && (task.map.page_size || task.map.offsets.present() || task.counts_from_first);
    return {task.values.template row<Key>(number),
            task.indices.row(number),
            task.values.present(),
            maps,
            task.map.row(number, first_index),
            task.gaps};
  }

  // For a winner whose key is no longer at hand.
  void put_by_index(const Output& out, u64 slot, Index index) const {
    DPSORT_ASSERT(slot < k && index < length);
    out.put(slot, out.has_values ? key_at(index) : 0, index);
  }

  // The same with its radix key, which nearly always tells the key.
  void put_by_radix_key(const Output& out, u64 slot, RadixKey radix, Index index) const {
    if constexpr (Order::kInvertible) {
      if (task.order.is_one_to_one(radix, radix)) return out.put(slot, task.order.key_of(radix), index);
    }
    put_by_index(out, slot, index);
  }

  // Writes what needs no selection, as worker `worker` of `workers`: the padding, and a row that wins whole.
  DPSORT_INLINE void write_padding_or_whole_row(u64 worker, u64 workers) const {
    if (wants_last_only()) return;
    DPSORT_NO_UNROLL
    for (u64 slot = (needs_no_choice() ? 0 : k) + worker; slot < task.k; slot += workers) {
      if (slot < k) {
        put_by_index(output(), slot, slot);
      } else {
        output().put(slot, task.padding, -1);
      }
    }
  }

 private:
  i64 given_end() const {
    u64 shared_row = number;
    u32 later_rows = 0;
    if (task.ends.shared_by != 1) {
      shared_row = number / task.ends.shared_by;
      later_rows = task.ends.shared_by - 1 - (number - shared_row * task.ends.shared_by);
    }
    const i64 end = task.ends.load(task.ends.rows.address(shared_row), 0) - later_rows;
    return task.end_divisor ? end / task.end_divisor : end;
  }
};

}  // namespace dpsort
