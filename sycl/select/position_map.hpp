// What is written for a winner's position in its row: a slot of a paged cache, or the position plus an offset.
// A plan sets only the fields that a call uses, so the rest compiles to nothing.
#pragma once

#include "core/rows.hpp"

namespace dpsort {

struct PositionMap {
  IntegerRows page_table;  // A row for each request, shared by that request's rows of keys unless `requests` is given.
  u32 page_size;           // 0 without a table.
  u64 pages;
  u64 request_count;
  IntegerRows requests;
  IntegerRows offsets;

  struct Row {
    const PositionMap& map;
    u64 table;
    i64 offset;
    const i32* near_pages;  // A copy of the table's start, if `near_count` is not 0.
    u32 near_count;

    // Positions are under 2^31 where there is a table. Padding stays -1.
    i64 operator()(i64 position) const {
      if (position < 0 || map.page_size == 0) return position < 0 ? position : position + offset;
      const u32 page = u32(position) / map.page_size;
      const i64 entry = page < near_count ? near_pages[page] : map.page_table.load(table, page);
      return u64(entry) * map.page_size + (u32(position) - page * map.page_size);
    }

    // Of an int32 table, for a row of that length. The whole group calls it, then `finish_copies` and a barrier.
    template <u32 Threads>
    DPSORT_INLINE void start_copying_pages(i32* copy, u32 capacity, u32 length) {
      near_pages = copy, near_count = capacity;
      DPSORT_NO_UNROLL
      for (u32 page = thread_id(); page < min(divide_up(length, map.page_size), capacity); page += Threads)
        start_copy(copy + page, global_pointer<i32>(table) + page);
    }
  };

  // A row ends where its table does, and one whose request is out of range is empty.
  u64 longest(u64 row) const { return request_of(row) < request_count ? pages * page_size : 0; }

  Row row(u64 number, i64 offset) const {
    if (offsets.present()) offset = offsets.load(offsets.address(number), 0);
    return {*this, page_size ? page_table.rows.address(request_of(number)) : 0, offset};
  }

 private:
  u64 request_of(u64 row) const {
    if (requests.present()) return requests.load(requests.address(row), 0);
    return page_table.shared_by == 1 ? row : row / page_table.shared_by;
  }
};

}  // namespace dpsort
