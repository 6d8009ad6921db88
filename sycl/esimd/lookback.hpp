// The lookback of core/lookback.hpp over the same status words, 32 digits at a time.
//
// Xe-cores' L1 caches are not coherent, so every access here goes past them. A block of words may arrive in pieces,
// which is harmless, as each has its own flag; 64-bit words, which might be torn, move by atomics.
#pragma once

#include "core/lookback.hpp"
#include "esimd/lanes.hpp"

namespace dpsort {

template <class Count>
class EsimdTileStatus : TileStatus<Count> {
  using Layout = TileStatus<Count>;

 public:
  DPSORT_INLINE EsimdTileStatus(const Layout& layout, u32 first_digit) : Layout(layout), first_digit_(first_digit) {}

  DPSORT_INLINE void publish_own(Lanes<Count> counts) const { publish(counts | Layout::kOwnFlag); }
  DPSORT_INLINE void publish_running(Lanes<Count> counts) const { publish(counts | this->running_flag_); }

  // How often each digit occurs in the earlier tiles. After `patience` fruitless reads, count_in_tile(tile) replaces
  // the missing words.
  template <class CountInTile>
  DPSORT_INLINE Lanes<Count> look_back(u64 patience, CountInTile count_in_tile) const {
    Lanes<Count> sums = 0;
    LaneMask pending = 1;
    u64 spins = 0;
    for (u32 tiles_left = this->tile_; tiles_left > 0 && any_lane(pending);) {
      const Lanes<Count> seen = read(tiles_left - 1, spins >= kRelaxedSpins);
      const Lanes<Count> flags = seen & ~Layout::kCountMask;
      const LaneMask is_running = flags == this->running_flag_;
      const LaneMask is_missing = pending & !is_running & (flags != Layout::kOwnFlag);
      Lanes<Count> counts = seen & Layout::kCountMask;
      if (any_lane(is_missing)) {
        if (spins++ < patience) {
          esimd::fence<esimd::memory_kind::global>();  // Keeps the compiler from reusing the last read.
          continue;
        }
        counts = pick(is_missing, Lanes<Count>(count_in_tile(tiles_left - 1)), counts);
      }
      sums += pick(pending, counts, Lanes<Count>(0));
      pending = pending & !is_running;
      --tiles_left;
    }
    return sums;
  }

 private:
  static DPSORT_INLINE Lanes<u32> word_offsets() { return lane_ids() * u32(sizeof(Count)); }

  template <esimd::cache_hint L2>
  static constexpr auto past_l1() {
    return esimd::properties{esimd::cache_hint_L1<esimd::cache_hint::uncached>, esimd::cache_hint_L2<L2>,
                             esimd::alignment<sizeof(Count)>};
  }

  DPSORT_INLINE Lanes<Count> read(u32 tile, bool acquire) const {
    Count* words = this->word(tile, first_digit_);
    if (sizeof(Count) == 4 && !acquire) {
      return esimd::gather<Count, kLanes>(words, word_offsets(), past_l1<esimd::cache_hint::cached>());
    }
    const Lanes<Count> seen = esimd::atomic_update<esimd::atomic_op::load, Count, kLanes>(
        words, word_offsets(), past_l1<esimd::cache_hint::write_back>());
    if (acquire) esimd::fence<esimd::memory_kind::global, esimd::fence_flush_op::invalidate, esimd::fence_scope::gpu>();
    return seen;
  }

  DPSORT_INLINE void publish(Lanes<Count> status) const {
    if (!this->is_read_) return;
    Count* words = this->word(this->tile_, first_digit_);
    if constexpr (sizeof(Count) == 4) {
      esimd::block_store<Count, kLanes>(words, status, past_l1<esimd::cache_hint::write_back>());
    } else {
      esimd::atomic_update<esimd::atomic_op::store, Count, kLanes>(words, word_offsets(), status,
                                                                   past_l1<esimd::cache_hint::write_back>());
    }
  }

  u32 first_digit_;
};

}  // namespace dpsort
