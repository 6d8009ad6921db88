// The ways of writing winners that are too many to sort on chip.
#pragma once

#include "core/block.hpp"
#include "core/grid.hpp"
#include "select/filter.hpp"
#include "select/task.hpp"

namespace dpsort {

// Lives in a block's local memory.
template <class Cluster>
class InOrderWriter {
  using Block = dpsort::Block<Cluster::kThreads>;

 public:
  // Reads the part, and writes what the cutoff admits from `slot` on, in the order of their indices. All blocks of a
  // cluster give the same `longest_part`, and so pass as many barriers.
  template <class Row, class Index, class Item>
  DPSORT_INLINE void write(const Row& row, const typename Row::Output& out, RowPart<Index> part, u32 longest_part,
                           Item cutoff, Index slot) {
    constexpr u32 kTile = Cluster::kThreads * kItems;
    const auto* keys = row.keys + part.begin;
    DPSORT_NO_UNROLL
    for (u32 tile = 0; tile < divide_up(longest_part, kTile); ++tile) {
      const u32 first = tile * kTile + Cluster::subgroup() * kItems * Block::kWidth + Block::lane();
      if (const u32 next = (tile + 1) * kTile; Cluster::thread() == 0 && next < part.size)
        prefetch_items(keys + next, min(part.size - next, kTile));
      typename Row::RadixKey held[kItems];
      u32 wins = 0;
      DPSORT_UNROLL
      for (u32 item = 0; item < kItems; ++item)
        held[item] = first + item * Block::kWidth < part.size ? keys[first + item * Block::kWidth] : 0;
      DPSORT_UNROLL
      for (u32 item = 0; item < kItems; ++item) {
        const u32 place = first + item * Block::kWidth;
        set_bits_if((place < part.size) & !cutoff.precedes({part.begin + place, row.radix_key(held[item])}), wins,
                    1u << item);
      }

      Index own_slot = reserve(popcount(wins), tile, slot);
      DPSORT_UNROLL
      for (u32 item = 0; item < kItems; ++item) {
        const u32 winning_lanes = Block::votes(wins >> item & 1);
        if (wins >> item & 1)
          out.put(own_slot + popcount(winning_lanes & lanes_below()), held[item],
                  part.begin + first + item * Block::kWidth);
        own_slot += popcount(winning_lanes);
      }
    }
  }

 private:
  static constexpr u32 kItems = 8;

  // Returns the first of this sub-group's slots, and moves `next` past the block's.
  template <class Index>
  DPSORT_INLINE Index reserve(u32 wins, u32 tile, Index& next) {
    if constexpr (Cluster::kThreads == 1) return (next += wins) - wins;
    u32* totals = totals_[tile % 2];  // Tiles take turns, so that each needs just one barrier.
    wins = subgroup_sum(wins);
    if (lane_id() == 0) totals[Cluster::subgroup()] = wins;
    barrier();
    const u32 total = lane_id() < Block::kSubgroups ? totals[lane_id()] : 0;
    const Index first = next + subgroup_sum(lane_id() < Cluster::subgroup() ? total : 0);
    next += subgroup_sum(total);
    return first;
  }

  u32 totals_[2][Block::kSubgroups];
};

// After a sort of the winners, which needed their plain indices, and padding that orders after NaN.
template <class Order, u32 Threads>
struct PadAndMap {
  struct Params {
    SelectTask<Order> task;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.task.rows * p.task.k, [&](u64 item) {
      const RowTask<Order, u64> row(p.task, item / p.task.k);
      const u64 slot = item - row.number * p.task.k;
      const auto out = row.output();
      if (slot >= row.k) return out.put(slot, p.task.padding, -1);
      if (out.maps) out.indices.store(slot, out.map(out.indices.load(slot)));
    });
  }
};

}  // namespace dpsort
