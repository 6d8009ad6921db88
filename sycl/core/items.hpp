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

// For items of 1, 2, 4, 8 or 16 bytes, which are held in the low bytes.
inline Bytes16 load_item(u64 array, u64 place, u32 size) {
  if (size == 16) return global_pointer<Bytes16>(array)[place];
  const u64 bits = size == 8   ? global_pointer<u64>(array)[place]
                   : size == 4 ? global_pointer<u32>(array)[place]
                   : size == 2 ? global_pointer<u16>(array)[place]
                               : global_pointer<u8>(array)[place];
  return {{u32(bits), u32(bits >> 32)}};
}

inline void store_item(u64 array, u64 place, u32 size, const Bytes16& item) {
  if (size == 16) global_pointer<Bytes16>(array)[place] = item;
  if (size == 8) global_pointer<u64>(array)[place] = u64(item.words[1]) << 32 | item.words[0];
  if (size == 4) global_pointer<u32>(array)[place] = item.words[0];
  if (size == 2) global_pointer<u16>(array)[place] = item.words[0];
  if (size == 1) global_pointer<u8>(array)[place] = item.words[0];
}

}  // namespace dpsort
