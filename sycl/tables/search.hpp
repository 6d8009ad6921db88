// `searchsorted` and `isin`: each query is sought in a sorted row, here by a binary search.
#pragma once

#include "core/any_key.hpp"
#include "core/bisect.hpp"
#include "core/grid.hpp"
#include "core/rows.hpp"

namespace dpsort {

template <class Order, class Index>
struct SearchTask {
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  Order order;
  Rows keys;
  IntegerRows sorter;  // If present, the indices that sort each row.
  Index length;
  u64 rows;
  u64 row_queries;     // How many each row has.
  const Key* queries;  // [row][query], or null for just `number`.
  i64 number;          // A key's bits. Of a complex one, those of the real part.
  bool passes_equal;   // Whether a query goes after the keys that equal it.
  IndexRows places;    // The results of `searchsorted`.
  u8* found;           // Or those of `isin`, whose queries don't pass equal keys.
  bool inverts;

  struct Row {
    u64 keys;
    u64 sorter;
  };
  Row row(u64 index) const { return {keys.address(index), sorter.address(index)}; }

  DPSORT_INLINE RadixKey key(const Row& row, Index place) const {
    if (sorter.present()) place = clamped<i64>(sorter.load(row.sorter, place), 0, length - 1);
    return order.radix_key(global_pointer<const Key>(row.keys)[place]);
  }

  DPSORT_INLINE RadixKey query(u64 index) const {
    if constexpr (sizeof(Key) > 8) {
      return order.radix_key(queries ? queries[index] : Key{u64(number), 0});
    } else {
      return order.radix_key(queries ? queries[index] : Key(number));
    }
  }

  bool is_before(RadixKey key, RadixKey query) const { return (key < query) | (passes_equal & (key == query)); }

  // meets_equal() says whether the key at the place equals the query.
  template <class MeetsEqual>
  DPSORT_INLINE void store(u64 index, RadixKey query, Index place, MeetsEqual meets_equal) const {
    if (!found) return places.row(0).store(index, place);
    found[index] = (place < length && meets_equal() && !holds_nan(order, query)) != inverts;
  }
};

// For queries that are too few to pay for a tree (search_tree.hpp), and on a CPU. A thread takes `Items` adjacent
// queries, of any rows.
template <class Order, class Index, u32 Threads, u32 Items>
struct SearchEach {
  using Task = SearchTask<Order, Index>;
  struct Params {
    Task task;
  };
  struct Local {};

  static void run(const Params& params, Local&) {
    const Task p = params.task;  // A private copy, which no store can be suspected of changing.
    const u64 count = p.rows * p.row_queries;
    for_each_item<Threads>(divide_up<u64>(count, Items), [&](u64 batch) {
      typename Task::Row rows[Items];
      typename Order::RadixKey queries[Items];
      Index places[Items];
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const u64 index = min(batch * Items + item, count - 1);
        rows[item] = p.row(p.rows == 1 ? 0 : index / p.row_queries);
        queries[item] = p.query(index);
      }
      bisect_in_step(places, p.length,
                     [&](u32 item, Index place) { return p.is_before(p.key(rows[item], place), queries[item]); });
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const auto meets_equal = [&] { return p.key(rows[item], places[item]) == queries[item]; };
        if (batch * Items + item < count) p.store(batch * Items + item, queries[item], places[item], meets_equal);
      }
    });
  }
};

}  // namespace dpsort
