// target[row, indices[row, i]] = numbers[row, i], where a row's indices are a permutation.
#pragma once

#include "core/key_range.hpp"
#include "core/rows.hpp"

namespace dpsort {

// Rows that take integers of 32 or 64 bits, or their halves as floats of that width.
struct NumberRows {
  IndexRows rows;
  bool takes_halves;  // Then 0 gives NaN. The float must hold the half exactly.

  DPSORT_INLINE void store(u64 row, u64 place, u64 number) const {
    rows.row(row).store(place, !takes_halves ? number : rows.wide ? half_as<52, 11>(number) : half_as<23, 8>(number));
  }

 private:
  // A float's bits, made with integers, since a device may have no float64.
  template <u32 FractionBits, u32 ExponentBits>
  static u64 half_as(u64 number) {
    constexpr u64 kBias = (1 << (ExponentBits - 1)) - 1, kNan = (4 * kBias + 3) << (FractionBits - 1);
    if (number == 0) return kNan;
    const u32 width = bit_width(number);
    return ((kBias + width - 3) << FractionBits) + (number << (64 - width) >> (63 - FractionBits));
  }
};

// The items are grouped into parts by the high bits of their indices, so a part has just the items of its own stretch
// of the target. A group picks those of one tile of that, puts them in order in local memory, and writes whole lines.
template <u32 Threads, u32 Items>
struct ScatterInParts {
  static constexpr u32 kTile = Threads * Items, kBatch = 8;
  static_assert(is_power_of_two(kTile) && Items % kBatch == 0);

  struct Params {
    const u32* indices;  // The rows of both lie back to back.
    const u32* numbers;
    u32 length;
    u32 part_length;  // A power of two, and whole tiles.
    NumberRows target;
  };
  struct Local {
    u32 numbers[kTile];
  };

  static void run(const Params& p, Local& local) {
    const u32 tiles = divide_up(p.length, kTile), row = group_id() / tiles, begin = group_id() % tiles * kTile;
    const u32 part = begin & -p.part_length, part_size = min(p.length - part, p.part_length);
    const u32 *all_indices = p.indices + u64(row) * p.length + part,
              *all_numbers = p.numbers + u64(row) * p.length + part;
    for (u32 first = thread_id(); first < part_size; first += kBatch * Threads) {
      u32 slots[kBatch], numbers[kBatch];
      DPSORT_UNROLL
      for (u32 item = 0; item < kBatch; ++item) {
        const u32 place = min(first + item * Threads, part_size - 1);
        slots[item] = all_indices[place] - begin, numbers[item] = all_numbers[place];
      }
      DPSORT_UNROLL
      for (u32 item = 0; item < kBatch; ++item) {
        if ((first + item * Threads < part_size) & (slots[item] < kTile)) local.numbers[slots[item]] = numbers[item];
      }
    }
    barrier();
    const u32 size = min(p.length - begin, kTile);
    for (u32 slot = thread_id(); slot < size; slot += Threads) p.target.store(row, begin + slot, local.numbers[slot]);
  }
};

}  // namespace dpsort
