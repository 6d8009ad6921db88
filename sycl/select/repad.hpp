// Puts the contract's padding value where a sort of the winners needed one that ranks after NaN.
#pragma once

#include "core/grid.hpp"
#include "core/rows.hpp"

namespace dpsort {

template <class Key, u32 Threads>
struct Repad {
  struct Params {
    Rows values;
    IndexRows indices;
    u64 rows;
    u64 k;
    Key padding;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.rows * p.k, [&](u64 item) {
      const u64 row = item / p.k, slot = item % p.k;
      if (p.indices.row(row).load(slot) < 0) p.values.template row<Key>(row)[slot] = p.padding;
    });
  }
};

}  // namespace dpsort
