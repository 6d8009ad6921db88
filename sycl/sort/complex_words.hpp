// Makes the radix keys of complex128 keys: two 64-bit words each, which are then sorted one after the other.
#pragma once

#include "core/grid.hpp"
#include "core/key_order.hpp"
#include "core/rows.hpp"

namespace dpsort {

template <u32 Threads>
struct ComplexWords {
  struct Params {
    Rows keys;
    IntegerRows ends;  // If present, keys from there on come last.
    u64* majors;
    u64* minors;
    ComplexOrder<u64> order;
    u64 rows;
    u64 length;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.rows * p.length, [&](u64 item) {
      const u64 row = item / p.length, place = item - row * p.length;
      const u64* parts = p.keys.template row<u64>(row) + 2 * place;
      const auto words = p.order.words(parts[0], parts[1]);
      const bool competes = !p.ends.present() || i64(place) < p.ends.load(p.ends.address(row), 0);
      p.majors[item] = competes ? words.major : ~u64(0);
      p.minors[item] = competes ? words.minor : ~u64(0);
    });
  }
};

}  // namespace dpsort
