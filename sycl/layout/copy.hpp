// Copies between two strided views of one shape.
#pragma once

#include "core/items.hpp"

namespace dpsort {

// A group copies a patch of the first two dimensions. The plan puts the target's fastest dimension first and the
// source's second, so that a transpose uses whole cache lines on both sides.
template <u32 Dimensions, u32 Threads, u32 PatchSize>
struct StridedCopy {
  struct Dimension {
    u64 size;
    i64 source_stride;
    i64 target_stride;
  };
  struct Params {
    u64 source;
    u64 target;
    ItemMover items;
    u32 patch_width_bits;
    u64 patches;
    Dimension dimensions[Dimensions];
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for (u64 patch = group_id(); patch < p.patches; patch += group_count()) copy_patch(p, patch);
  }

 private:
  static DPSORT_INLINE void copy_patch(const Params& p, u64 patch) {
    const Dimension across = p.dimensions[0], down = p.dimensions[1];
    const u32 width = 1u << p.patch_width_bits, height = PatchSize >> p.patch_width_bits;
    const u64 left = take_coordinate(patch, divide_up<u64>(across.size, width)) * width;
    const u64 top = take_coordinate(patch, divide_up<u64>(down.size, height)) * height;

    u64 source = p.source, target = p.target;
    DPSORT_ALWAYS_UNROLL
    for (u32 outer = 2; outer < Dimensions; ++outer) {
      const u64 coordinate = take_coordinate(patch, p.dimensions[outer].size);
      source += coordinate * p.dimensions[outer].source_stride;
      target += coordinate * p.dimensions[outer].target_stride;
    }
    for (u32 place = thread_id(); place < PatchSize; place += Threads) {
      const u64 x = left + (place & (width - 1)), y = top + (place >> p.patch_width_bits);
      if (x >= across.size || y >= down.size) continue;
      p.items.move(target + x * across.target_stride + y * down.target_stride,
                   source + x * across.source_stride + y * down.source_stride);
    }
  }

  static u64 take_coordinate(u64& index, u64 size) {
    const u64 coordinate = index % size;
    index /= size;
    return coordinate;
  }
};

}  // namespace dpsort
