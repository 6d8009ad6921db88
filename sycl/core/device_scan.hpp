// A prefix sum over all the tiles of a launch, by the lookback of core/lookback.hpp. It ends on any scheduler.
#pragma once

#include "core/lookback.hpp"
#include "core/thread_sums.hpp"

namespace dpsort {

template <class Count>
struct DeviceScan {
  Count* status;  // A zeroed word for each tile.
  u32* ticket;    // Zeroed.
  u32 tiles;
  u64 patience;
  bool goes_backwards;  // The worst order there is, for tests.

  struct Local {
    u32 tile;
    Count before;
  };

  // By ticket, so that the tiles before a group's own have all been started.
  template <u32 Threads>
  DPSORT_INLINE u32 take_tile(Local& local) const {
    if (thread_id() == 0) local.tile = global_add(ticket, 1u);
    barrier_of<Threads>();
    return goes_backwards ? tiles - 1 - local.tile : local.tile;
  }

  // The sum of the earlier tiles. One thread calls sum_of(tile) for any that keeps it waiting too long.
  template <u32 Threads, class SumOf>
  DPSORT_INLINE Count sum_before(Local& local, u32 tile, Count own, SumOf sum_of) const {
    if (thread_id() == 0) {
      const TileStatus<Count, 1> words(status, tile, tile + 1 == tiles, 0);
      u64 patience_left = patience;
      words.publish_own(0, own);
      local.before = words.template look_back<kWindow>(0, patience_left, sum_of);
      words.publish_running(0, local.before + own);
    }
    barrier_of<Threads>();
    return local.before;
  }

 private:
  static constexpr u32 kWindow = 8;
};

}  // namespace dpsort
