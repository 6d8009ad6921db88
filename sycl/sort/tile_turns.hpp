// How the groups of a GPU's sweep take their tiles.
#pragma once

#include "sort/held_tile.hpp"
#include "sort/sweep_tile.hpp"

namespace dpsort {

struct SweepPolicy {
  TilePolicy tile;
  u32 lookback_window;  // How many earlier tiles a group looks at in one step.
  Turns turns;
};

// Calls visit(tile), if there is one with that number.
template <class Tile, class Visit>
DPSORT_INLINE void with_tile(const typename Tile::Params& p, u32 number, Visit visit) {
  const u32 index = p.tables.segment_index(number);
  if (index == kNoSegment) return;
  const Segment segment = p.tables.segments[index];
  visit(Tile{{p, segment, index, number - segment.first_tile}});
}

// Calls take(number) in the whole group, for each tile that falls to it. `ticket` is in local memory.
template <Turns Taken, class Params, class Take>
DPSORT_INLINE void for_each_turn(const Params& p, u32& ticket, Take take) {
  const auto take_turn = [&](u32 strided) {
    if (!p.schedule.ticket) return strided;
    if (thread_id() == 0) ticket = p.schedule.take_turn();
    barrier();
    return ticket;
  };
  if constexpr (Taken == Turns::kOne) {
    take(p.schedule.tile_at(take_turn(group_id()), p.tables.most_tiles));
  } else if (const u32 turns = p.turns()) {
    for (u32 turn = take_turn(group_id()); turn < turns; turn = take_turn(turn + group_count())) {
      take(p.schedule.tile_at(turn, p.tables.most_tiles));
      barrier();
    }
  }
}

}  // namespace dpsort
