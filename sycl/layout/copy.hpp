// Copies between two strided views of one shape.
//
// A line is the items along the target's fastest dimension. Lines are numbered through all the other dimensions, the
// source's fastest first, and a group copies a patch: the same stretch of some consecutive lines. The patch passes
// through local memory, so that a transpose reads adjacent items and writes adjacent items. Its sides may be any
// numbers, so that short dimensions leave few lanes idle.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// A patch has up to `Threads` lines, and a thread reads up to `Items` of its items. A CPU's work-item copies it
// directly.
template <class Unit, u32 Dimensions, u32 Threads, u32 Items>
class StridedCopy {
 public:
  struct Dimension {
    u64 size;
    i64 source_stride;
    i64 target_stride;
  };
  struct Params {
    u64 source;
    u64 target;
    u32 item_size;  // A multiple of the unit's.
    Dimension along;
    Dimension others[Dimensions - 1];
    u64 lines;
    u32 width;  // Of a patch, along its lines.
    u32 height;
    bool reads_across;  // Whether adjacent threads read from adjacent lines, or else along one.
    u64 patches;
  };
  struct Line {
    u64 source;
    u64 target;
  };
  struct Staging {
    Unit units[Threads * Items + Threads];  // Lines lie an odd number of units apart, to keep to different banks.
    Line lines[Threads];
  };
  using Local = Choose<Threads == 1, Nothing, Staging>;

  static void run(const Params& p, Local& local) {
    const u64 patches_along = divide_up<u64>(p.along.size, p.width);
    for (u64 number = group_id(); number < p.patches; number += group_count()) {
      const u64 left = number % patches_along * p.width, top = number / patches_along * p.height;
      const Patch patch{left, top, u32(min<u64>(p.along.size - left, p.width)), u32(min<u64>(p.lines - top, p.height))};
      for (u32 byte = 0; byte < p.item_size; byte += sizeof(Unit)) copy(p, patch, byte, local);
    }
  }

 private:
  struct Patch {
    u64 left;
    u64 top;
    u32 width;
    u32 height;
  };

  // Where a line of the patch starts.
  static DPSORT_INLINE Line line_of(const Params& p, const Patch& patch, u32 y, u32 byte) {
    Line line{p.source + patch.left * p.along.source_stride + byte,
              p.target + patch.left * p.along.target_stride + byte};
    u64 rest = patch.top + y;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < Dimensions - 1; ++each) {
      const Dimension& other = p.others[each];
      const u64 outer = each + 2 == Dimensions || rest < other.size ? 0 : rest / other.size;
      line.source += (rest - outer * other.size) * other.source_stride;
      line.target += (rest - outer * other.size) * other.target_stride;
      rest = outer;
    }
    return line;
  }

  static DPSORT_INLINE void copy(const Params& p, const Patch& patch, u32 byte, Nothing&) {
    const i64 source_stride = p.along.source_stride, target_stride = p.along.target_stride;
    for (u32 y = 0; y < patch.height; ++y) {
      const Line line = line_of(p, patch, y, byte);
      for (u32 x = 0; x < patch.width; ++x) {
        *global_pointer<Unit>(line.target + x * target_stride) = *global_pointer<Unit>(line.source + x * source_stride);
      }
    }
  }

  // The threads form a grid that has one side of a whole patch. So a thread keeps one coordinate, and steps the other.
  struct Position {
    u32 kept;
    u32 first;
    u32 step;

    explicit Position(u32 side) : kept(thread_id() % side), first(thread_id() / side), step(max(Threads / side, 1u)) {}
    bool takes_part(u32 side) const { return first < step && kept < side; }
  };

  static DPSORT_INLINE void copy(const Params& p, const Patch& patch, u32 byte, Staging& staging) {
    if (thread_id() < patch.height) staging.lines[thread_id()] = line_of(p, patch, thread_id(), byte);
    barrier();
    p.reads_across ? read_across(p, patch, staging) : read_along(p, patch, staging);
    barrier();
    write(p, patch, staging);
    barrier();
  }

  static u32 slot_of(const Params& p, u32 x, u32 y) { return y * (p.width | 1) + x; }

  static DPSORT_INLINE void read_across(const Params& p, const Patch& patch, Staging& staging) {
    const Position own(p.height);
    if (!own.takes_part(patch.height)) return;
    const u64 line = staging.lines[own.kept].source;
    read(
        own, patch.width, [&](u32 x) { return line + x * p.along.source_stride; },
        [&](u32 x, Unit unit) { staging.units[slot_of(p, x, own.kept)] = unit; });
  }

  static DPSORT_INLINE void read_along(const Params& p, const Patch& patch, Staging& staging) {
    const Position own(p.width);
    if (!own.takes_part(patch.width)) return;
    read(
        own, patch.height, [&](u32 y) { return staging.lines[y].source + own.kept * p.along.source_stride; },
        [&](u32 y, Unit unit) { staging.units[slot_of(p, own.kept, y)] = unit; });
  }

  // All loads come first, and with no branch, so that they overlap.
  template <class AddressOf, class Stage>
  static DPSORT_INLINE void read(const Position& own, u32 end, AddressOf address_of, Stage stage) {
    Unit units[Items];
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      units[item] = *global_pointer<Unit>(address_of(min(own.first + item * own.step, end - 1)));
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (own.first + item * own.step < end) stage(own.first + item * own.step, units[item]);
    }
  }

  // The patch may be wider than the group.
  static DPSORT_INLINE void write(const Params& p, const Patch& patch, const Staging& staging) {
    const Position own(p.width);
    if (!own.takes_part(patch.width)) return;
    DPSORT_NO_UNROLL
    for (u32 x = own.kept; x < patch.width; x += Threads) {
      const i64 offset = x * p.along.target_stride;
      DPSORT_NO_UNROLL
      for (u32 y = own.first; y < patch.height; y += own.step) {
        *global_pointer<Unit>(staging.lines[y].target + offset) = staging.units[slot_of(p, x, y)];
      }
    }
  }
};

}  // namespace dpsort
