// Writes the results of a selection of complex128 keys, whose winners a sort has found.
#pragma once

#include "core/grid.hpp"
#include "core/rows.hpp"

namespace dpsort {

template <u32 Threads>
struct ComplexWinners {
  struct Params {
    Rows keys;
    IntegerRows ends;
    IndexRows winners;
    Rows values;
    IndexRows indices;
    u64 padding;  // For each part.
    u64 rows;
    u64 k;
    u64 columns;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.rows * p.k, [&](u64 item) {
      const u64 row = item / p.k, slot = item - row * p.k;
      const u64 index = slot < p.columns ? p.winners.row(row).load_unsigned(slot) : 0;
      const bool competes = slot < p.columns && (!p.ends.present() || i64(index) < p.ends.load(p.ends.address(row), 0));
      const u64* key = p.keys.template row<u64>(row) + 2 * index;
      u64* value = p.values.template row<u64>(row) + 2 * slot;
      for (u32 part = 0; part < 2; ++part) value[part] = competes ? key[part] : p.padding;
      p.indices.row(row).store(slot, competes ? i64(index) : -1);
    });
  }
};

}  // namespace dpsort
