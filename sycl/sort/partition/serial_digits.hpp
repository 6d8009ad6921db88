// Finds many keys' digits on a CPU, where a search of all the splitters costs more than moving the key.
//
// The splitters' range is cut into even cells, and a table tells how many lie ahead of each. That leaves only those in
// the key's own cell to search: one for smooth keys, and at worst all.
#pragma once

#include "core/key_range.hpp"
#include "sort/partition/digit_map.hpp"
#include "sort/serial_loops.hpp"

namespace dpsort {

template <class Order, u32 TileSize>
class SerialDigits {
 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  // `keys` is how many are to come. It bounds the work on the table.
  DPSORT_INLINE SerialDigits(const Order& order, const Classifier<RadixKey, kDigitBits>& classifier, u32 keys)
      : order_(order), line_(classifier.line), has_splitters_(classifier.has_tree) {
    if (has_splitters_) fill_cells(list_splitters(classifier.tree), bit_width(min(keys, TileSize)) + 1);
  }

  DPSORT_INLINE void find(const Key* keys, u32 count, u8* digits) const {
    const Order order = order_;
    const DigitLine<RadixKey> line = line_;
    if (!has_splitters_) {
      for (u32 place = 0; place < count; ++place) digits[place] = line.digit(order.radix_key(keys[place]));
      return;
    }
    for (u32 done = 0; done < count; done += kBatch) search(keys + done, min(count - done, kBatch), digits + done);
  }

 private:
  static constexpr u32 kMostCells = 4 * TileSize;  // Filling them costs less than a tile's searches save.
  static constexpr u32 kBatch = 256;

  struct Cells {
    RadixKey low;
    RadixKey high;
    u32 shift;
    u32 fullest;  // The most splitters in one. A common key has two.

    u32 of(RadixKey radix_key) const { return (clamped(radix_key, low, high) - low) >> shift; }
  };

  // Each once, so that a common key doesn't fill its cell. Returns how many they are.
  DPSORT_INLINE u32 list_splitters(const SplitterTree<RadixKey, kDigitBits>& tree) {
    u32 count = 0;
    digit_after_[0] = 0;
    for (u32 bucket = 0; bucket < kDigitValues - 1; ++bucket) {
      const RadixKey splitter = tree.splitter(bucket);
      if (count == 0 || splitter != splitters_[count - 1]) splitters_[count++] = splitter;
      digit_after_[count] = bucket + 1;
    }
    for (u32 slot = count; slot < 2 * kDigitValues; ++slot) splitters_[slot] = ~RadixKey(0);
    return count;
  }

  DPSORT_INLINE void fill_cells(u32 count, u32 bits) {
    const RadixKey low = splitters_[0], high = splitters_[count - 1];
    cells_ = {low, high, max(bit_width(high - low), bits) - bits, 0};
    u32 filled = 0, fullest = 1;
    for (u32 number = 0; number < count; ++number) {
      const u32 end = cells_.of(splitters_[number]) + 1;
      for (u32 cell = filled; cell < end; ++cell) ahead_of_cell_[cell] = number;
      filled = end;
      fullest = max(fullest, number + 1 - ahead_of_cell_[end - 1]);
    }
    cells_.fullest = fullest;
  }

  // Each step is a loop of its own with no branch, so that the keys' loads overlap.
  DPSORT_INLINE void search(const Key* keys, u32 count, u8* digits) const {
    const Order order = order_;
    const Cells cells = cells_;
    RadixKey radix_keys[kBatch];
    u32 passed[kBatch];
    for (u32 each = 0; each < count; ++each) passed[each] = cells.of(radix_keys[each] = order.radix_key(keys[each]));
    const auto start_of_cell = [&](u32 cell) { return ahead_of_cell_[cell]; };
    if (cells.fullest == 1) return compare_with_next<1>(radix_keys, passed, start_of_cell, count, digits);
    if (cells.fullest == 2) return compare_with_next<2>(radix_keys, passed, start_of_cell, count, digits);
    DPSORT_UNROLL_BY_4
    for (u32 each = 0; each < count; ++each) passed[each] = ahead_of_cell_[scalar_load(passed[each])];
    for (u32 level = bit_width(cells.fullest) - 1; level > 0; --level) {
      const RadixKey* middles = splitters_ + (1 << level) - 1;
      for (u32 each = 0; each < count; ++each) passed[each] += u32(middles[passed[each]] < radix_keys[each]) << level;
    }
    compare_with_next<1>(radix_keys, passed, [](u32 start) { return start; }, count, digits);
  }

  // Ends each key's search, where at most `Splitters` more lie under it.
  template <u32 Splitters, class StartOf>
  DPSORT_INLINE void compare_with_next(const RadixKey* radix_keys, const u32* passed, StartOf start_of, u32 count,
                                       u8* digits) const {
    DPSORT_UNROLL_BY_4
    for (u32 each = 0; each < count; ++each) {
      const u64 start = start_of(scalar_load(passed[each]));
      u64 under = start + (splitters_[start] < radix_keys[each]);
      if constexpr (Splitters == 2) under += splitters_[start + 1] < radix_keys[each];
      digits[each] = digit_after_[under];
    }
  }

  Order order_;
  DigitLine<RadixKey> line_;
  bool has_splitters_;
  Cells cells_;
  RadixKey splitters_[2 * kDigitValues];  // A search may look past the last.
  u8 digit_after_[kDigitValues];          // By the number of splitters under a radix key.
  u8 ahead_of_cell_[kMostCells];
};

}  // namespace dpsort
