// Rows of bools that mark a token's experts.
#pragma once

#include "core/bit_sets.hpp"
#include "router/tiles.hpp"

namespace dpsort {

struct MaskRow {
  u8* bytes;
  u32 length;
  bool in_quads;

  DPSORT_INLINE void clear() const {
    if (in_quads) {
      for (u32 quad = lane_id(); quad < length / kQuad; quad += kLanes) reinterpret_cast<u32*>(bytes)[quad] = 0;
    } else {
      for (u32 expert = lane_id(); expert < length; expert += kLanes) bytes[expert] = 0;
    }
  }

  // Lists the marked experts, in an order that is the same every run, and returns their number.
  DPSORT_INLINE u32 list_marked(u16* experts) const {
    u32 listed = 0;
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < length; first += kQuadsPerTile * kStripe) {
      const u32 mine = first + place_in_tile(0);
      const u32 marks = load_marks(mine);
      const u32 through_me = subgroup_inclusive_sum(popcount(marks));
      u32 slot = listed + through_me;
      for_each_set_bit(marks,
                       [&](u32 bit) { experts[--slot] = mine + bit % kQuadsPerTile * kStripe + bit / kQuadsPerTile; });
      listed += shuffle(through_me, kLanes - 1);
    }
    subgroup_barrier();
    return listed;
  }

 private:
  static constexpr u32 kQuadsPerTile = 8;

  // Bit 8 * b + q tells whether byte b of this lane's quad q is not zero.
  DPSORT_INLINE u32 load_marks(u32 mine) const {
    u32 quads[kQuadsPerTile] = {};
    if (in_quads) {
      DPSORT_UNROLL
      for (u32 quad = 0; quad < kQuadsPerTile; ++quad) {
        if (mine + quad * kStripe < length) quads[quad] = *reinterpret_cast<const u32*>(bytes + mine + quad * kStripe);
      }
    } else {
      DPSORT_UNROLL
      for (u32 item = 0; item < kQuadsPerTile * kQuad; ++item) {
        const u32 expert = mine + item / kQuad * kStripe + item % kQuad;
        if (expert < length) quads[item / kQuad] |= u32(bytes[expert]) << item % kQuad * 8;
      }
    }
    u32 marks = 0;
    DPSORT_UNROLL
    for (u32 quad = 0; quad < kQuadsPerTile; ++quad) {
      const u32 top_bits = (((quads[quad] & 0x7f7f7f7f) + 0x7f7f7f7f) | quads[quad]) & 0x80808080;
      marks |= top_bits >> (7 - quad);
    }
    return marks;
  }
};

struct MaskRows {
  Rows rows;
  u32 length;
  bool in_quads;

  MaskRow row(u64 index) const { return {rows.row<u8>(index), length, in_quads}; }
};

}  // namespace dpsort
