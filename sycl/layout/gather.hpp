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
    u32 pieces;   // If not 0, an item is so many of `items`, which neighbouring threads move.
    u64 sources;  // If not 0, an index from here on gives zeros. That needs `pieces`.
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    const u64 pieces = max(p.pieces, 1u), size = pieces * p.items.size;
    for_each_item<Threads>(p.rows * p.length * pieces, [&](u64 piece) {
      const u64 item = piece / pieces, offset = piece % pieces * p.items.size;
      const u64 row = p.rows == 1 ? 0 : item / p.length, place = item - row * p.length;
      const u64 index = p.indices.row(row).load_unsigned(place);
      const u64 target = p.target.address(row) + place * size + offset;
      if (p.sources && index >= p.sources) return store_item(target, 0, p.items.size, {});
      p.items.move(target, p.source.address(row) + index * size + offset);
    });
  }
};

}  // namespace dpsort
