// The kernels that find order statistics are templates on a client, which says what positions of the sorted row it
// wants, and writes the results. KthValue is the simplest. Quantiles and partitions have their own.
//
// A client asks each row for `requests()` positions. `numbers` counts the row's keys that aren't NaN, or all its keys
// unless `kCountsNans`. One thread calls `put` with the item of that rank, and with the next if that was wanted too.
// Unless `needs_indices()`, their indices may be anything.
#pragma once

#include "core/indexed_key.hpp"
#include "select/task.hpp"

namespace dpsort {

struct Request {
  u64 rank;  // A position in the sorted row, from 0.
  bool wants_next;
};

struct KthValue {
  static constexpr bool kCountsNans = false;

  u64 rank;

  static u32 requests() { return 1; }
  static bool needs_indices() { return true; }
  Request request(u32 /*number*/, u64 numbers) const { return {min(rank, numbers - 1), false}; }

  template <class Row, class Item>
  DPSORT_INLINE void put(const Row& row, u32 /*number*/, u64 /*numbers*/, Item item, Item /*next*/) const {
    row.put_by_radix_key(row.output(), 0, item.key, item.index);
  }
};

}  // namespace dpsort
