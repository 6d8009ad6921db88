// Decoupled lookback (Merrill and Garland) with a decoupled fallback (Smith, Levien and Owens).
//
// Each tile has one status word per digit. Flag and count share it, so relaxed atomics are enough:
//
//   | flag: 2 bits | count |     flag 1: the count of this tile alone
//                                flag 2 in even sweeps, 0 in odd ones: the count up to and including this tile
//
// Every tile leaves a sweep with its running count published, and the next sweep reads that flag as "not yet".
// The words are therefore zeroed once per sort, not once per sweep.
#pragma once

#include "core/debug.hpp"
#include "core/digits.hpp"

namespace dpsort {

// Relaxed loads have been seen to miss a store for ever on Battlemage, so a long wait moves on to acquire loads.
inline constexpr u32 kRelaxedSpins = 256;

template <class Count, u32 Digits = kDigitValues>
class TileStatus {
 public:
  // Nobody looks back at a segment's last tile, so `words` has no row for it.
  TileStatus(Count* words, u32 tile, bool is_last_tile, u32 earlier_sweeps)
      : words_(words), tile_(tile), is_read_(!is_last_tile), running_flag_(earlier_sweeps % 2 ? 0 : 2 * kOwnFlag) {}

  void publish_own(u32 digit, Count count) const { publish(digit, kOwnFlag | count); }
  void publish_running(u32 digit, Count count) const {
    DPSORT_ASSERT(!is_read_ || count <= kCountMask);
    publish(digit, running_flag_ | count);
  }

  // How often `digit` occurs in the earlier tiles. Reads `Window` of them at a time, to overlap their latencies.
  // Each fruitless read costs one unit of patience. With none left, count_in_tile(tile) replaces the missing word.
  template <u32 Window, class CountInTile>
  DPSORT_INLINE Count look_back(u32 digit, u64& patience, CountInTile count_in_tile) const {
    Count sum = 0;
    u32 tiles_left = tile_, spins = 0;
    while (tiles_left > 0) {
      Count seen[Window];
      DPSORT_UNROLL
      for (u32 back = 0; back < Window; ++back) {
        seen[back] = load_relaxed(word(max(tiles_left, back + 1) - (back + 1), digit));
      }
      bool stalled = false;
      DPSORT_UNROLL
      for (u32 back = 0; back < Window; ++back) {
        if (stalled || tiles_left == 0) continue;
        const Count flag = seen[back] & ~kCountMask;
        stalled = flag != kOwnFlag && flag != running_flag_;
        if (stalled) continue;
        sum += seen[back] & kCountMask;
        tiles_left = flag == kOwnFlag ? tiles_left - 1 : 0;
      }
      if (!stalled) continue;
      if (patience > 0) {
        --patience;
        if (++spins >= kRelaxedSpins) catch_up_with(word(tiles_left - 1, digit));
      } else {
        DPSORT_COUNT_THREADS(kTileRecounted);
        sum += count_in_tile(--tiles_left);
      }
    }
    return sum;
  }

 protected:
  static constexpr Count kOwnFlag = Count(1) << (kBitsIn<Count> - 2);
  static constexpr Count kCountMask = kOwnFlag - 1;

  Count* word(u32 tile, u32 digit) const { return words_ + digit + u64(tile) * Digits; }

  void publish(u32 digit, Count status) const {
    DPSORT_ASSERT(digit < Digits);
    if (is_read_) store_relaxed(word(tile_, digit), status);
  }

  Count* words_;
  u32 tile_;
  bool is_read_;
  Count running_flag_;
};

}  // namespace dpsort
