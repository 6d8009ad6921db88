// A CPU's tile, grouped by digit in its cache, so that each digit's keys then leave in whole cache lines. A scatter
// straight to memory would keep 256 streams open, and wait for each line that it begins.
#pragma once

#include "core/digits.hpp"
#include "sort/serial_loops.hpp"

namespace dpsort {

template <class Key, class Value, u32 TileSize>
class StagedTile {
 public:
  // Where one digit's items go.
  struct Target {
    Key* keys;  // Null if they aren't wanted.
    Value* values;
    u64 start;
    bool widens;  // Whether 32-bit values are written as 64-bit ones.
  };

  template <class ValueAt>
  DPSORT_INLINE void fill(const u32* counts, const u8* digits, const Key* keys, u32 size, ValueAt value_at) {
    for (u32 digit = 0, start = 0; digit < kDigitValues; ++digit) {
      ends_[digit] = start;
      start += counts[digit] + kGap;
    }
    DPSORT_UNROLL_BY_4
    for (u64 place = 0; place < size; ++place) {
      Item& item = items_[ends_[digits[place]]++];
      item.key = keys[place];
      if constexpr (kHasValues) item.value = value_at(place);
    }
  }

  DPSORT_INLINE void write(u32 digit, u32 count, const Target& target) const {
    const Item* items = items_ + ends_[digit] - count;
    if (target.keys) copy(target.keys + target.start, count, [=](u64 place) { return items[place].key; });
    if constexpr (kHasValues) {
      const auto value_at = [=](u64 place) { return items[place].value; };
      if constexpr (sizeof(Value) == 4) {
        if (target.widens) return copy(reinterpret_cast<u64*>(target.values) + target.start, count, value_at);
      }
      copy(target.values + target.start, count, value_at);
    }
  }

 private:
  static constexpr bool kHasValues = !kIsNothing<Value>;
  struct LoneKey {
    Key key;
  };
  struct Pair {
    Key key;
    Value value;
  };
  using Item = Choose<kHasValues, Pair, LoneKey>;

  // A cache line between digits. Without it, equal counts would put all the cursors into a few sets of the cache.
  static constexpr u32 kGap = divide_up<u32>(kCpuLineBytes, sizeof(Item));

  template <class Stored, class ItemAt>
  static DPSORT_INLINE void copy(Stored* to, u32 count, ItemAt item_at) {
    for (u64 place = 0; place < count; ++place) to[place] = item_at(place);
  }

  alignas(kCpuLineBytes) Item items_[TileSize + kDigitValues * kGap];
  u32 ends_[kDigitValues];
};

}  // namespace dpsort
