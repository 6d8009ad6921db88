// Sorts a whole row in one work-group, in explicit SIMD. The keys stay put in local memory, and the passes permute
// 16-bit places.
//
//   local memory:  | ranking | keys, as read | places, in the order so far | passes that vary [lane] |
#pragma once

#include "esimd/on_chip_params.hpp"
#include "esimd/ranking.hpp"

namespace dpsort {

template <class Order, u32 Items>
class EsimdOnChipSort {
  static constexpr u32 kChunks = Items / kLanes;
  static constexpr u32 kGroupLanes = kEsimdThreads * kLanes;
  static_assert(Items % kLanes == 0 && kEsimdThreads * Items < 1 << 16);

  using Key = typename Order::Key;

 public:
  using Params = OnChipParams<Order>;
  struct Local {
    EsimdRanking::Local ranking;
    Key keys[kEsimdThreads * Items];
    u16 places[kEsimdThreads * Items];
    u32 varying_passes[kLanes];
  };

  static DPSORT_INLINE void run(const Params& p) {
    for (u64 row = group_id(); row < p.rows; row += group_count()) {
      const Lanes<u32> varying = load(p, row);
      DPSORT_NO_UNROLL
      for (u32 pass = 0; pass < sizeof(Key); ++pass) {
        if (any_lane((varying & (1u << pass)) != 0)) order_by_digit(p, p.first_bit + pass * kDigitBits);
      }
      write_out(p, row);
      barrier();
    }
  }

 private:
  static DPSORT_INLINE LocalArray<Key> keys() { return {offsetof(Local, keys)}; }
  static DPSORT_INLINE LocalArray<u16> places() { return {offsetof(Local, places)}; }
  static DPSORT_INLINE LocalArray<u32> varying_passes() { return {offsetof(Local, varying_passes)}; }
  static DPSORT_INLINE u32 chunks_in_use(const Params& p) { return divide_up(p.length, kGroupLanes); }

  // Returns, in some lane, a bit for each pass whose digit is not the same in all keys.
  static DPSORT_INLINE Lanes<u32> load(const Params& p, u64 row) {
    if (thread_id() == 0) varying_passes().store(0, 0);
    barrier();
    const Key* source = p.keys.template row<Key>(row);
    const Widened<Key> first_value = p.order.radix_keys(load_each(source, 0, 1));
    Widened<Key> varying_bits = 0;
    for (u32 first = thread_id() * kLanes; first < chunks_in_use(p) * kGroupLanes; first += kGroupLanes) {
      Stretch<Key, 1> loaded;
      loaded.load(source, first, p.length);
      keys().store(first, loaded.chunks[0]);
      places().store(first, lane_ids() + first);
      varying_bits |=
          pick(lane_ids() + first < p.length, p.order.radix_keys(loaded.chunks[0]), first_value) ^ first_value;
    }
    varying_bits = varying_bits >> p.first_bit;
    Lanes<u32> passes = 0;
    DPSORT_UNROLL
    for (u32 pass = 0; pass < sizeof(Key); ++pass) {
      passes.merge(passes | (1u << pass), digits_at(varying_bits, pass * kDigitBits) != 0);
    }
    varying_passes().template update<esimd::atomic_op::bit_or>(lane_ids(), passes);
    barrier();
    return varying_passes().load(0);
  }

  static DPSORT_INLINE void order_by_digit(const Params& p, u32 shift) {
    const u32 chunks = chunks_in_use(p);
    Lanes<u32> entries[kChunks] = {};  // A place and its digit. Places past the row's end take the last digit.
    Lanes<u16> earlier[kChunks] = {};
    EsimdRanking::clear();
    DPSORT_UNROLL
    for (u32 chunk = 0; chunk < kChunks; ++chunk) {
      if (chunk >= chunks) continue;
      const Lanes<u32> mine = places().load((thread_id() * chunks + chunk) * kLanes);
      const Widened<Key> ranks = p.order.radix_keys(keys().gather(mine));
      const Lanes<u32> digits = pick(mine < p.length, digits_at(ranks, shift), Lanes<u32>(kLastDigit));
      earlier[chunk] = EsimdRanking::count(digits);
      entries[chunk] = mine << kDigitBits | digits;
    }
    EsimdRanking::count_and_scan();
    DPSORT_UNROLL
    for (u32 chunk = 0; chunk < kChunks; ++chunk) {
      if (chunk >= chunks) continue;
      places().scatter(EsimdRanking::slots(entries[chunk] & kLastDigit, earlier[chunk]), entries[chunk] >> kDigitBits);
    }
    barrier();
  }

  static DPSORT_INLINE void write_out(const Params& p, u64 row) {
    Key* sorted_keys = p.sorted_keys.template row<Key>(row);
    const u64 indices = p.indices.rows.address(row);
    const u64 values = p.values.address(row), sorted_values = p.sorted_values.address(row);
    for (u32 first = thread_id() * kLanes; first < p.length; first += kGroupLanes) {
      const Lanes<u32> slots = lane_ids() + first, from = places().load(first);
      const LaneMask exists = slots < p.length;
      if (p.sorted_keys.present()) store_each(sorted_keys, slots, keys().gather(from), exists);
      if (p.indices.present() && p.indices.wide) store_each(global_pointer<u64>(indices), slots, from, exists);
      if (p.indices.present() && !p.indices.wide) store_each(global_pointer<u32>(indices), slots, from, exists);

      const ItemMove move{sorted_values, values, p.value_items.size, slots, from, exists};
      if (p.value_items.unit >= 8) move.template in_units_of<u64>();
      if (p.value_items.unit == 4) move.template in_units_of<u32>();
      if (p.value_items.unit == 2) move.template in_units_of<u16>();
      if (p.value_items.unit == 1) move.template in_units_of<u8>();
    }
  }

  // 32 items of `size` bytes.
  struct ItemMove {
    u64 target;
    u64 source;
    u32 size;
    Lanes<u32> to;
    Lanes<u32> from;
    LaneMask active;

    template <class Unit>
    DPSORT_INLINE void in_units_of() const {
      const u32 units = size / sizeof(Unit);
      DPSORT_NO_UNROLL
      for (u32 unit = 0; unit < units; ++unit) {
        const Widened<Unit> parts = load_each(global_pointer<const Unit>(source) + unit, from * units, active);
        store_each(global_pointer<Unit>(target) + unit, to * units, parts, active);
      }
    }
  };
};

}  // namespace dpsort
