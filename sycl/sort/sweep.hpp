// One pass of onesweep (Adinets and Merrill) on a GPU: a stable partition of each tile by one digit. With `Splits`
// the digit is a fitted one, and the pass is a round of the partition sort.
//
//   local memory:  | keys, by slot | values, by slot | cursors [sub-group][digit] | slot-to-place offsets [digit] |
#pragma once

#include "sort/ranking.hpp"
#include "sort/sweep_tile.hpp"

namespace dpsort {

template <class Order, class Value, class Count, u32 Threads, u32 Items, u32 Window, bool AtomicRanking, bool Splits,
          Turns Taken>
struct Sweep {
  static constexpr u32 kTileSize = Threads * Items;
  static_assert(Threads >= kDigitValues, "a thread looks after each digit");
  static_assert(kTileSize < 1 << 16 && Items <= 128, "a cursor holds a slot and the marks of DigitRanking");

  using Key = typename Order::Key;
  using Tile = SweepTile<Order, Value, Count, kTileSize, Splits>;
  using Params = typename Tile::Params;

  struct Fitted {
    DigitBends bends;
    u32 value_shifts[sizeof(Value) == 4 ? kDigitValues : 1];
  };
  struct Local {
    alignas(16) Key keys[kTileSize];
    alignas(16) Value values[Tile::kHasValues ? kTileSize : 1];
    DigitRanking<Threads> ranking;
    Count slot_to_place[kDigitValues];
    Segment segment;
    Choose<Splits, Fitted, Nothing> fitted;
    u32 turn;
  };

  static void run(const Params& p, Local& local) {
    if constexpr (Taken == Turns::kOne) {
      sweep_tile(p, local, take_turn(p, local, group_id()));
    } else if (const u32 turns = p.turns()) {
      for (u32 turn = take_turn(p, local, group_id()); turn < turns; turn = take_turn(p, local, turn + group_count())) {
        sweep_tile(p, local, turn);
        barrier();
      }
    }
  }

 private:
  static DPSORT_INLINE void sweep_tile(const Params& p, Local& local, u32 turn) {
    const u32 number = p.schedule.tile_at(turn, p.tables.most_tiles);
    const u32 index = p.tables.segment_index(number);
    if (index == kNoSegment) return;
    const Segment segment = p.tables.segments[index];
    const Tile tile{p, segment, index, number - segment.first_tile};
    if (!Splits && tile.is_copied()) {
      copy(tile);
    } else if (tile.is_ranked()) {
      if (tile.size() == kTileSize) {
        Partition<true>(tile, local).run(tile);
      } else {
        Partition<false>(tile, local).run(tile);
      }
    }
  }

  static DPSORT_INLINE void copy(const Tile& tile) {
    constexpr u32 kDepth = greater(Items / 4, 1u);
    const Count begin = tile.begin(), last = begin + tile.size() - 1;
    DPSORT_NO_UNROLL
    for (Count first = begin + thread_id(); first <= last; first += kDepth * Threads) {
      Key keys[kDepth];
      Value values[kDepth];
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        const Count place = lesser<Count>(first + step * Threads, last);
        keys[step] = tile.keys_in()[place];
        values[step] = tile.value_at(place);
      }
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        if (first + step * Threads <= last) tile.write(first + step * Threads, keys[step], values[step]);
      }
    }
  }

  static u32 take_turn(const Params& p, Local& local, u32 strided) {
    if (!p.schedule.ticket) return strided;
    if (thread_id() == 0) local.turn = p.schedule.take_turn();
    barrier();
    return local.turn;
  }

  template <bool Full>
  struct Partition {
    // Between keys that carry nothing, a partition need keep only the order of equal ones with different bits.
    static constexpr bool kMayIgnoreOrder = Splits && !Tile::kHasValues && Order::kInvertible;

    Local& local;
    const Tile tile;  // Reads the segment from local memory, which frees registers. Valid after the first barrier.
    const u32 size;
    WordFor<Key> keys[Items];
    Value values[Items];
    bool needs_order = false;
    u32 kept_digits[Splits ? divide_up(Items, 4u) : 1] = {};  // Fitted digits cost too much to work out again.

    DPSORT_INLINE Partition(const Tile& work, Local& memory)
        : local(memory), tile{work.p, memory.segment, work.segment_index, work.number}, size(work.size()) {}

    DPSORT_INLINE void run(const Tile& work) {
      load_keys(work);
      if (thread_id() == 0) local.segment = work.segment;
      if constexpr (Splits) work.split().template copy_bends<Threads>(local.fitted.bends);
      work.with_digits(bends(), [&](auto digit_of) { count_digits(digit_of); });
      load_values(work);
      barrier();
      const u32 bin_size = local.ranking.bin_size();
      if (local.ranking.owns_digit()) tile.status().publish_own(thread_id(), bin_size);
      const u32 bin_start = local.ranking.open_bins(bin_size, kTileSize);
      if (!AtomicRanking || !Full || local.ranking.is_crowded()) {
        reorder([&](u32 digit) { return local.ranking.claim_by_ballots(digit); });
      } else if (kMayIgnoreOrder && !any_lane(needs_order)) {
        reorder([&](u32 digit) { return local.ranking.claim_in_any_order(digit); });
      } else {
        reorder([&](u32 digit) { return local.ranking.claim_by_atomics(digit); });
      }
      look_back(bin_start, bin_size);
      barrier();
      tile.with_digits(bends(), [&](auto digit_of) {
        if constexpr (sizeof(Value) == 4) {
          if (tile.fills_wide_home()) return write_out<true>(digit_of);
        }
        write_out<false>(digit_of);
      });
    }

    const DigitBends* bends() const {
      if constexpr (Splits) return &local.fitted.bends;
      return nullptr;
    }

    static u32 first_place() { return subgroup_id() * (kLanes * Items) + lane_id(); }
    bool exists(u32 place) const { return Full || place < size; }
    bool holds(u32 item) const { return exists(first_place() + item * kLanes); }

    // What a short tile lacks counts as the last digit, and so lands behind all its keys.
    template <class DigitOf>
    u32 digit(u32 item, DigitOf digit_of) const {
      return holds(item) ? digit_of(keys[item]) : kLastDigit;
    }

    // The opaque zero stops the compiler from keeping each digit from the counting in a register of its own.
    DPSORT_INLINE u32 digit_again(u32 item) {
      u32 found;
      if constexpr (Splits) {
        if (item % 4 == 0) kept_digits[item / 4] ^= tile.p.opaque_zero;
        found = digit_at(kept_digits[item / 4], item % 4 * kDigitBits);
      } else {
        keys[item] ^= tile.p.opaque_zero;
        tile.with_digits(nullptr, [&](auto digit_of) { found = digit(item, digit_of); });
      }
      return found;
    }

    DPSORT_INLINE void load_keys(const Tile& work) {
      const Key* source = work.keys_in() + work.begin() + first_place();
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) keys[item] = holds(item) ? source[item * kLanes] : 0;
    }

    DPSORT_INLINE void load_values(const Tile& work) {
      if constexpr (kMayBeIndex<Value>) {
        if (work.makes_indices()) {
          DPSORT_UNROLL
          for (u32 item = 0; item < Items; ++item) values[item] = work.first_index() + first_place() + item * kLanes;
          return;
        }
      }
      if constexpr (Tile::kHasValues) {
        const Value* source = work.values_in() + work.begin() + first_place();
        DPSORT_UNROLL
        for (u32 item = 0; item < Items; ++item) values[item] = holds(item) ? source[item * kLanes] : Value{};
      }
    }

    template <class DigitOf>
    DPSORT_INLINE void count_digits(DigitOf digit_of) {
      local.ranking.clear();
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const u32 found = digit(item, digit_of);
        local.ranking.count(found);
        const auto rank = tile.p.order.rank(keys[item]);
        if constexpr (kMayIgnoreOrder) needs_order |= !tile.p.order.is_one_to_one(rank, rank);
        if constexpr (Splits) kept_digits[item / 4] += found << item % 4 * kDigitBits;
      }
    }

    template <class Claim>
    DPSORT_INLINE void reorder(Claim claim) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const u32 slot = claim(digit_again(item));
        local.keys[slot] = keys[item];
        if constexpr (Tile::kHasValues) local.values[slot] = values[item];
      }
    }

    DPSORT_INLINE void look_back(u32 bin_start, u32 bin_size) {
      if (!local.ranking.owns_digit()) return;
      u64 patience = tile.p.patience;
      // The last digit's bin holds a short tile's padding too.
      const u32 count = Full || thread_id() < kLastDigit ? bin_size : bin_size - (kTileSize - size);
      local.slot_to_place[thread_id()] = tile.template place_digit<Window>(thread_id(), count, patience) - bin_start;
      if constexpr (Splits && sizeof(Value) == 4) {
        if (tile.shifts_values()) local.fitted.value_shifts[thread_id()] = tile.split().by_digit[thread_id()];
      }
    }

    template <bool ToWideHome, class DigitOf>
    DPSORT_INLINE void write_out(DigitOf digit_of) {
      Key* keys_out = tile.keys_out();
      auto* values_out = tile.template values_out<Choose<ToWideHome && !Splits, u64, Value>>();
      const bool writes_keys = tile.writes_keys();
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const u32 slot = item * Threads + thread_id();
        if (!exists(slot)) break;
        const Key key = local.keys[slot];
        const u32 found = digit_of(key);
        Count place = local.slot_to_place[found] + slot;
        if (writes_keys) keys_out[place] = key;
        if constexpr (ToWideHome && Splits) place += local.fitted.value_shifts[found];
        if constexpr (Tile::kHasValues) values_out[place] = local.values[slot];
      }
    }
  };
};

}  // namespace dpsort
