// An array seen as rows of adjacent items, reached through two strides.
#pragma once

#include "core/group.hpp"

namespace dpsort {

struct Rows {
  u64 base;  // 0 for an array that the call doesn't have.
  i64 inner_stride;
  i64 outer_stride;
  u64 inner_count;  // Rows per outer step, or 0 when one stride reaches them all.

  bool present() const { return base != 0; }

  u64 address(u64 row) const {
    if (inner_count == 0) return base + row * inner_stride;
    return base + row / inner_count * outer_stride + row % inner_count * inner_stride;
  }

  template <class T>
  T* row(u64 index) const {
    return global_pointer<T>(address(index));
  }
};

// Rows of int32 or int64, told apart at run time to save compilations.
struct IndexRows {
  Rows rows;
  bool wide;

  struct Row {
    u64 address;
    bool wide;

    i64 load(u64 place) const {
      return wide ? global_pointer<i64>(address)[place] : global_pointer<i32>(address)[place];
    }
    // A sort keeps indices in 32 bits up to a length of 2^32.
    u64 load_unsigned(u64 place) const { return wide ? load(place) : u32(load(place)); }
    void store(u64 place, i64 index) const {
      if (wide) {
        global_pointer<i64>(address)[place] = index;
      } else {
        global_pointer<i32>(address)[place] = static_cast<i32>(index);
      }
    }
  };

  bool present() const { return rows.present(); }
  Row row(u64 index) const { return {rows.address(index), wide}; }
};

// The caller's integers, of any type, in rows that `shared_by` consecutive rows of keys share.
struct IntegerRows {
  Rows rows;
  u32 size;
  bool is_signed;
  u32 shared_by;

  bool present() const { return rows.present(); }
  u64 address(u64 key_row) const { return rows.address(shared_by == 1 ? key_row : key_row / shared_by); }

  // Saturates far beyond any length, so that callers may add to it.
  i64 load(u64 row_address, u64 place) const {
    constexpr i64 kFar = i64(1) << 62;
    if (size == 4) return load_as<i32, u32>(row_address, place);
    if (size == 2) return load_as<short, u16>(row_address, place);
    if (size == 1) return load_as<signed char, u8>(row_address, place);
    const i64 value = global_pointer<i64>(row_address)[place];
    return value < 0 && !is_signed ? kFar : clamped(value, -kFar, kFar);
  }

 private:
  template <class Signed, class Unsigned>
  i64 load_as(u64 row_address, u64 place) const {
    const Unsigned bits = global_pointer<Unsigned>(row_address)[place];
    return is_signed ? i64(Signed(bits)) : i64(bits);
  }
};

}  // namespace dpsort
