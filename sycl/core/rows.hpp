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

}  // namespace dpsort
