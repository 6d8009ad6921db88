// `group_by_expert` is a sort of the ids, and then the steps of router/expert_layout.hpp.
#pragma once

#include "core/block_sort.hpp"
#include "core/grid.hpp"
#include "router/expert_layout.hpp"

namespace dpsort {

// An invalid id becomes `experts`.
inline u32 clamped_id(const IntegerRows& ids, u32 position, u32 experts) {
  return min<u64>(ids.load(ids.address(0), position), experts);
}

// A few ids take one launch. Each group sorts them all for itself, and the groups share the writing.
// Each slice of the experts has equally many groups.
template <u32 Threads, u32 Items>
class GroupFewIds {
 public:
  using Item = IndexedKey<u32>;

  struct Params {
    IntegerRows ids;
    ExpertLayout layout;
  };
  struct Local {
    Item items[Threads * Items];
    Item alternate[Threads * Items];
    BlockSort<u32, Threads> sort;
    ExpertSlice<Threads> slice;
    GroupScan<u64, Threads> scan;
  };

  static void run(const Params& p, Local& local) {
    const ExpertLayout& layout = p.layout;
    const u32 shift = bit_width(max(layout.size, 2u) - 1);
    load(p, local.items, shift);
    barrier();
    const Sorted sorted{local.sort.sort(local.items, local.alternate, layout.size, layout.size), shift};

    constexpr u32 kSlice = ExpertSlice<Threads>::kExperts;
    const u32 slices = divide_up(layout.experts, kSlice), first = group_id() % slices * kSlice;
    const u64 slots = slices > 1 ? count_slots(layout, sorted, first, local.scan) : 0;
    local.slice.template find<kSearchBits>(layout, sorted, first, u32(slots));
    layout.write_experts(sorted, first, min(first + kSlice, layout.experts),
                         group_id() / slices * Threads + thread_id(), group_count() / slices * Threads,
                         [&](u32 expert) { return local.slice.parts[expert - first]; });
    layout.write_tail<Threads>(slices > 1 ? slots >> 32 : local.slice.end_offset());
  }

 private:
  static constexpr u32 kSearchBits = 2;

  struct Sorted {
    const Item* items;
    u32 shift;

    u32 expert(u32 place) const { return items[place].key >> shift; }
    u32 position(u32 place) const { return items[place].index; }
  };

  // The slots that all experts take, and in the low half those before `first`. Each expert's last id counts for it.
  static DPSORT_INLINE u64 count_slots(const ExpertLayout& layout, const Sorted& sorted, u32 first,
                                       GroupScan<u64, Threads>& scan) {
    u64 own = 0;
    for (u32 place = thread_id(); place < layout.size; place += Threads) {
      const u32 expert = sorted.expert(place);
      if (expert >= layout.experts || (place + 1 < layout.size && sorted.expert(place + 1) == expert)) continue;
      const u32 slots = layout.padded(place + 1 - first_place_of<kSearchBits>(sorted, place, expert));
      own += u64(slots) << 32 | (expert < first ? slots : 0);
    }
    scan.exclusive_sum(own);
    return scan.total();
  }

  // The block sort is quickest if keys spread evenly over their range. So a key has its position below its expert, and
  // invalid ids, which may be most, spread over as wide a range as the valid ones.
  static DPSORT_INLINE void load(const Params& p, Item* items, u32 shift) {
    const u32 experts = p.layout.experts;
    u32 ids[Items];
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 position = item * Threads + thread_id();
      ids[item] = position < p.layout.size ? clamped_id(p.ids, position, experts) : 0;
    }
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 position = item * Threads + thread_id();
      items[position] = {position, (ids[item] << shift) + position * (ids[item] == experts ? experts : 1)};
    }
  }
};

// Makes the keys of the sort, which have only the bits that the experts need.
template <u32 Threads>
struct ClampIds {
  struct Params {
    IntegerRows ids;
    u32 size;
    u32 experts;
    u16* keys;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.size, [&](u32 position) { p.keys[position] = clamped_id(p.ids, position, p.experts); });
  }
};

struct SortedIds {
  const u16* keys;
  const u32* positions;

  u32 expert(u32 place) const { return keys[place]; }
  u32 position(u32 place) const { return positions[place]; }
};

struct LayoutParams {
  SortedIds sorted;
  ExpertLayout layout;
  ExpertPart* parts;  // Of each expert and the one after the last, with offsets that count from their slice's.
  u32* slice_sizes;   // With padding.
};

// A group for each slice.
template <u32 Threads>
struct FindExperts {
  using Params = LayoutParams;
  using Local = ExpertSlice<Threads>;

  static void run(const Params& p, Local& slice) {
    const u32 first = group_id() * Local::kExperts, expert = first + thread_id();
    slice.template find<3>(p.layout, p.sorted, first, 0);
    if (thread_id() < Local::kExperts && expert <= p.layout.experts) p.parts[expert] = slice.parts[thread_id()];
    if (thread_id() == 0) p.slice_sizes[group_id()] = slice.end_offset();
  }
};

// There are no more slices than threads.
template <u32 Threads>
struct WriteExperts {
  using Params = LayoutParams;
  struct Local {
    u32 slice_offsets[Threads];
    GroupScan<u32, Threads> scan;
  };

  static void run(const Params& p, Local& local) {
    constexpr u32 kSlice = ExpertSlice<Threads>::kExperts;
    const u32 slice_size = thread_id() <= p.layout.experts / kSlice ? p.slice_sizes[thread_id()] : 0;
    local.slice_offsets[thread_id()] = local.scan.exclusive_sum(slice_size);
    barrier();
    const u32 thread = group_id() * Threads + thread_id();
    p.layout.write_experts(p.sorted, 0, p.layout.experts, thread, group_count() * Threads, [&](u32 expert) {
      const ExpertPart part = p.parts[expert];
      return ExpertPart{part.start, part.offset + local.slice_offsets[expert / kSlice]};
    });
    p.layout.write_tail<Threads>(local.scan.total());
  }
};

}  // namespace dpsort
