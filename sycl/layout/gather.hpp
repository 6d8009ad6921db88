// target[row, i] = source[row, indices[row, i]], for items of any size.
#pragma once

#include "core/grid.hpp"
#include "core/items.hpp"
#include "core/rows.hpp"

namespace dpsort {

template <u32 Threads>
struct Gather {
  struct Params {
    Rows source;
    Rows target;
    IndexRows indices;
    ItemMover items;
    u64 rows;
    u64 length;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.rows * p.length, [&](u64 item) {
      const u64 row = p.rows == 1 ? 0 : item / p.length, place = item - row * p.length;
      const u64 index = p.indices.row(row).load_unsigned(place);
      p.items.move(p.target.address(row) + place * p.items.size, p.source.address(row) + index * p.items.size);
    });
  }
};

}  // namespace dpsort
