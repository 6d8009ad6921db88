// Moves items whose size is known only at run time.
#pragma once

#include "core/group.hpp"

namespace dpsort {

struct ItemMover {
  u32 size;
  u32 unit;  // The widest access that the size and all addresses allow.

  void move(u64 to, u64 from) const {
    DPSORT_NO_UNROLL
    for (u32 done = 0; done < size; done += unit) {
      if (unit == 4) move_unit<u32>(to + done, from + done);
      if (unit == 8) move_unit<u64>(to + done, from + done);
      if (unit == 2) move_unit<u16>(to + done, from + done);
      if (unit == 1) move_unit<u8>(to + done, from + done);
      if (unit == 16) move_unit<Bytes16>(to + done, from + done);
    }
  }

 private:
  template <class Unit>
  static void move_unit(u64 to, u64 from) {
    *global_pointer<Unit>(to) = *global_pointer<Unit>(from);
  }
};

}  // namespace dpsort
