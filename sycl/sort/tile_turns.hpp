// How the groups of a GPU's sweep take their tiles.
#pragma once

#include "sort/held_tile.hpp"
#include "sort/sweep_tile.hpp"

namespace dpsort {

struct SweepPolicy {
  TilePolicy tile;
  u32 lookback_window;  // How many earlier tiles a group looks at in one step.
  Turns turns;
  bool has_full;
};

// Calls visit(tile) in the whole group, for each tile that falls to it. `ticket` is in local memory.
template <class Tile, Turns Taken, class Visit>
DPSORT_INLINE void for_each_turn(const typename Tile::Params& p, u32& ticket, Visit visit) {
  const auto take_turn = [&](u32 strided) {
    if (!p.schedule.ticket) return strided;
    if (thread_id() == 0) ticket = p.schedule.take_turn();
    barrier();
    return ticket;
  };
  const auto take_tile = [&](u32 turn) {
    const u32 number = p.schedule.tile_at(turn, p.tables.most_tiles);
    const u32 index = p.tables.segment_index(number);
    if (index == kNoSegment) return;
    const Segment segment = p.tables.segments[index];
    visit(Tile{{p, segment, index, number - segment.first_tile}});
  };
  if constexpr (Taken == Turns::kOne) {
    take_tile(take_turn(group_id()));
  } else if (const u32 turns = p.turns()) {
    for (u32 turn = take_turn(group_id()); turn < turns; turn = take_turn(turn + group_count())) {
      take_tile(turn);
      barrier();
    }
  }
}

}  // namespace dpsort
