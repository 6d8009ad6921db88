// Packs the radix keys of a table's columns into 64-bit words, so that its rows order as their words do.
//
// A row becomes a string of bytes, the most significant first, in which each key is aligned to its size. Word w holds
// bytes 8w to 8w + 7. So three int32 columns a, b and c make the words (a << 32 | b) and (c << 32).
#pragma once

#include "core/any_key.hpp"
#include "core/places.hpp"

namespace dpsort {

template <class Order, u32 Threads>
struct PackColumns {
  using Key = typename Order::Key;
  static constexpr u32 kPerWord = max<u32>(8 / sizeof(Key), 1);

  struct Params {
    Order order;
    u64 keys;
    i64 row_stride;
    i64 column_stride;
    u64 rows;
    u64 columns;
    u64 words;       // [word][row], zeroed.
    u64 first_byte;  // Of the first column.
    u64 nan_byte;    // If not 0, a row with a NaN gets a number of its own there. Otherwise all NaNs become one key.
  };
  struct Local {};

  static void run(const Params& params, Local&) {
    const Params p = params;  // A private copy, which no store can be suspected of changing.
    for_each_place<Threads>(divide_up<u64>(p.columns, kPerWord), p.rows, [&](u64 word, u64 row) {
      const u64 end = min((word + 1) * kPerWord, p.columns);
      for (u64 column = word * kPerWord; column < end; ++column) pack(p, row, column);
    });
  }

 private:
  static DPSORT_INLINE void pack(const Params& p, u64 row, u64 column) {
    const auto radix =
        p.order.radix_key(*global_pointer<const Key>(p.keys + row * p.row_stride + column * p.column_stride));
    const bool is_nan = holds_nan(p.order, radix);
    const u64 byte = p.first_byte + column * sizeof(Key), ones = is_nan && !p.nan_byte ? ~u64(0) : 0;
    if constexpr (sizeof(Key) > 8) {
      store<u64>(p, row, byte, radix.major | ones);
      store<u64>(p, row, byte + 8, radix.minor | ones);
    } else {
      store<Key>(p, row, byte, radix | ones);
    }
    if (is_nan && p.nan_byte) store<u32>(p, row, p.nan_byte, row + 1);
  }

  template <class Part>
  static void store(const Params& p, u64 row, u64 byte, u64 value) {
    *global_pointer<Part>(p.words + (byte / 8 * p.rows + row + 1) * 8 - byte % 8 - sizeof(Part)) = value;
  }
};

}  // namespace dpsort
