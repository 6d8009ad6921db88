// One pass of onesweep (Adinets and Merrill) on a GPU: a stable partition of each tile by one digit. With `FittedBits`
// the digit is a fitted one, and the pass is a round of the partition sort.
//
//   local memory:  | keys, by slot | values, by slot | cursors [sub-group][digit] | slot-to-place offsets [digit] |
#pragma once

#include "core/stream.hpp"
#include "sort/partition/slot_map.hpp"
#include "sort/ranking.hpp"
#include "sort/sweep_tile.hpp"

namespace dpsort {

template <class Order, class Value, class Count, u32 Threads, u32 Items, u32 Window, bool AtomicRanking, u32 FittedBits,
          Turns Taken>
struct Sweep {
  static constexpr u32 kTileSize = Threads * Items;
  static_assert(kTileSize < 1 << 16 && Items <= 128, "a cursor holds a slot and the marks of DigitRanking");

  using Key = typename Order::Key;
  using Tile = SweepTile<Order, Value, Count, kTileSize, FittedBits>;
  using Params = typename Tile::Params;
  static constexpr bool kSplits = Tile::kSplits;
  static constexpr u32 kBits = Tile::kBits;
  static constexpr u32 kDigits = 1 << kBits;

  struct Fitted {
    typename Tile::Tree tree;
    u32 routes_by_digit[kDigits];
    u32 routes[kDigits];  // By bin.
    bool has_routes;
    bool has_settled;
    SlotMap<Threads, kTileSize, kDigits> slots;
  };
  struct Local {
    alignas(16) Key keys[kTileSize];
    alignas(16) Value values[Tile::kHasValues ? kTileSize : 1];
    DigitRanking<Threads, kBits> ranking;
    Count slot_to_place[kDigits];
    Segment segment;
    Choose<kSplits, Fitted, Nothing> fitted;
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
    if (!kSplits && tile.is_copied()) {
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

  // Memory then has work while groups rank and look back.
  static DPSORT_INLINE void ask_for(const Params& p, u32 number) {
    const u32 index = p.tables.segment_index(number);
    if (index == kNoSegment) return;
    const Segment& segment = p.tables.segments[index];
    const Tile tile{p, segment, index, number - segment.first_tile};
    if (!tile.is_ranked()) return;
    prefetch_items(tile.keys_in() + tile.begin(), tile.size());
    if (Tile::kHasValues && !tile.makes_indices()) prefetch_items(tile.values_in() + tile.begin(), tile.size());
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
    static constexpr bool kMayIgnoreOrder = Full && kSplits && !Tile::kHasValues && Order::kInvertible;
    static constexpr u32 kKeptPerWord = 32 / kBits;

    Local& local;
    const Tile tile;  // Reads the segment from local memory, which frees registers. Valid after the first barrier.
    const u32 size;
    WordFor<Key> keys[Items];
    Value values[Items];
    bool needs_order = false;
    u32 own_bin = thread_id();  // In a round, bins are numbered without the empty ones.
    u32 kept_digits[kSplits ? divide_up(Items, kKeptPerWord) : 1] = {};  // Fitted ones cost too much to find again.

    DPSORT_INLINE Partition(const Tile& work, Local& memory)
        : local(memory), tile{work.p, memory.segment, work.segment_index, work.number}, size(work.size()) {}

    DPSORT_INLINE void run(const Tile& work) {
      load_keys(work);
      if (thread_id() == 0) local.segment = work.segment;
      if constexpr (kSplits) load_routes(work);
      count_digits(work);
      load_values(work);
      barrier();
      const u32 bin_size = local.ranking.bin_size();
      if (local.ranking.owns_digit()) tile.status().publish_own(thread_id(), bin_size);
      const u32 bin_start = local.ranking.open_bins(bin_size, size, [&](u32 number, u32 start) {
        if constexpr (kSplits) local.fitted.slots.enter(own_bin = number, start);
      });
      if (!AtomicRanking || local.ranking.is_crowded()) {
        reorder([&](u32 digit) { return local.ranking.claim_by_ballots(digit); });
      } else if (kMayIgnoreOrder && !any_lane(needs_order)) {
        reorder([&](u32 digit) { return local.ranking.claim_in_any_order(digit); });
      } else {
        reorder([&](u32 digit) { return local.ranking.claim_by_atomics(digit); });
      }
      if (thread_id() == Threads - 1 && tile.p.tiles_ahead)
        ask_for(tile.p, tile.segment.first_tile + tile.number + tile.p.tiles_ahead);
      if constexpr (kSplits) local.fitted.slots.map_rows(local.ranking.bins_with_keys(), size);
      look_back(bin_start, bin_size);
      barrier();
      write_out();
    }

    static u32 first_place() { return subgroup_id() * (kLanes * Items) + lane_id(); }
    bool exists(u32 place) const { return Full || place < size; }
    bool holds(u32 item) const { return exists(first_place() + item * kLanes); }
    bool some_lane_holds(u32 item) const { return exists((subgroup_id() * Items + item) * kLanes); }

    // What a short tile's last 32 places lack counts as the last digit, and so lands behind all its keys.
    template <class DigitOf>
    u32 digit(u32 item, DigitOf digit_of) const {
      return holds(item) ? digit_of(keys[item]) : kDigits - 1;
    }

    u32 plain_digit(WordFor<Key> key) const { return digit_at(tile.p.order.rank(key), tile.p.shift); }
    u32 kept_digit(u32 item) const {
      return opaque(kept_digits[item / kKeptPerWord] >> item % kKeptPerWord * kBits & (kDigits - 1));
    }

    // The opaque zero stops the compiler from keeping each digit from the counting in a register of its own.
    DPSORT_INLINE u32 digit_again(u32 item) {
      if constexpr (kSplits) {
        if (item % kKeptPerWord == 0) kept_digits[item / kKeptPerWord] ^= tile.p.opaque_zero;
        return kept_digit(item);
      } else {
        keys[item] ^= tile.p.opaque_zero;
        return digit(item, [&](WordFor<Key> key) { return plain_digit(key); });
      }
    }

    DPSORT_INLINE void load_keys(const Tile& work) {
      const Key* source = work.keys_in() + work.begin() + first_place();
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) keys[item] = holds(item) ? source[item * kLanes] : 0;
    }

    // Early, so that no later step waits for memory.
    DPSORT_INLINE void load_routes(const Tile& work) {
      if (local.ranking.owns_digit()) local.fitted.routes_by_digit[thread_id()] = work.route_of(thread_id());
      if (thread_id() > 0) return;
      local.fitted.has_routes = work.has_routes();
      local.fitted.has_settled = work.split().has_settled;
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

    // Digits are found a few at a time, since no search can start before an earlier count is issued.
    DPSORT_INLINE void count_digits(const Tile& work) {
      constexpr u32 kAtOnce = kSplits ? 4 : 1;
      const typename Tile::Tree* tree = nullptr;
      if constexpr (kSplits) {
        work.split().template copy_tree<Threads>(local.fitted.tree);
        tree = &local.fitted.tree;
      }
      local.ranking.clear();
      work.with_digits(tree, [&](auto digit_of) {
        DPSORT_UNROLL
        for (u32 first = 0; first < Items; first += kAtOnce) {
          if (!some_lane_holds(first)) continue;
          u32 found[kAtOnce];
          DPSORT_ALWAYS_UNROLL
          for (u32 step = 0; step < kAtOnce; ++step) found[step] = digit(lesser(first + step, Items - 1), digit_of);
          DPSORT_ALWAYS_UNROLL
          for (u32 step = 0; step < kAtOnce; ++step) {
            if (first + step < Items && some_lane_holds(first + step)) count(first + step, found[step]);
          }
        }
      });
    }

    DPSORT_INLINE void count(u32 item, u32 digit) {
      local.ranking.count(digit);
      const auto rank = tile.p.order.rank(keys[item]);
      if constexpr (kMayIgnoreOrder) needs_order |= !tile.p.order.is_one_to_one(rank, rank);
      if constexpr (kSplits) kept_digits[item / kKeptPerWord] += digit << item % kKeptPerWord * kBits;
    }

    template <class Claim>
    DPSORT_INLINE void reorder(Claim claim) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (!some_lane_holds(item)) continue;
        const u32 slot = claim(digit_again(item));
        local.keys[slot] = keys[item];
        if constexpr (Tile::kHasValues) local.values[slot] = values[item];
      }
    }

    DPSORT_INLINE void look_back(u32 bin_start, u32 bin_size) {
      if (!local.ranking.owns_digit()) return;
      u64 patience = tile.p.patience;
      const u32 count = Full || thread_id() < kDigits - 1 ? bin_size : bin_size - (0 - size) % kLanes;
      const Count place = tile.template place_digit<Window>(thread_id(), count, patience);
      if (bin_size == 0) return;
      local.slot_to_place[own_bin] = place - bin_start;
      if constexpr (kSplits) local.fitted.routes[own_bin] = local.fitted.routes_by_digit[thread_id()];
    }

    DPSORT_INLINE void write_out() {
      if constexpr (kSplits) {
        if (local.fitted.has_routes) return write_by_routes();
      } else if constexpr (sizeof(Value) == 4) {
        if (tile.widens_values()) return write_as<u64>();
      }
      write_as<Value>();
    }

    DPSORT_INLINE u32 bin_of(u32 item, Key key) const {
      if constexpr (kSplits) return local.fitted.slots.bin_in(item * (Threads / kLanes) + subgroup_id());
      return plain_digit(key);
    }

    // Calls write(place, bin, key, value) for this thread's slots.
    template <class Write>
    DPSORT_INLINE void for_each_slot(Write write) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const u32 slot = item * Threads + thread_id();
        if (!exists(slot)) break;
        const Key key = local.keys[slot];
        const u32 bin = bin_of(item, key);
        write(local.slot_to_place[bin] + slot, bin, key, local.values[Tile::kHasValues ? slot : 0]);
      }
    }

    template <class Stored>
    DPSORT_INLINE void write_as() {
      Key* keys_out = tile.keys_out();
      Stored* values_out = tile.template values_out<Stored>();
      const bool writes_keys = tile.writes_keys();
      for_each_slot([&](Count place, u32, Key key, const Value& value) {
        if (writes_keys) keys_out[place] = key;
        if constexpr (Tile::kHasValues) values_out[place] = value;
      });
    }

    DPSORT_INLINE void write_by_routes() {
      const auto routed = tile.routed();
      if (local.fitted.has_settled) {
        for_each_slot([&](Count place, u32 bin, Key key, const Value& value) {
          routed.write(place, local.fitted.routes[bin], key, value);
        });
      } else if constexpr (sizeof(Value) == 4) {
        for_each_slot([&](Count place, u32 bin, Key key, const Value& value) {
          routed.keys[place] = key;
          routed.values[place + local.fitted.routes[bin]] = value;
        });
      }
    }
  };
};

}  // namespace dpsort
