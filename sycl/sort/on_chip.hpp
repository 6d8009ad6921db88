// Sorts a whole row in one work-group. The keys stay put in local memory, and the passes permute 16-bit places.
//
//   local memory:  | keys, as read | places, in the order so far | cursors [sub-group][digit] |
#pragma once

#include "core/key_order.hpp"
#include "sort/on_chip_params.hpp"
#include "sort/ranking.hpp"

namespace dpsort {

template <class Order, u32 Threads, u32 Items, bool AtomicRanking>
struct OnChipSort {
  using Key = typename Order::Key;
  using Rank = typename Order::Rank;

  using Params = OnChipParams<Order>;
  struct Local {
    Key keys[Threads * Items];
    u16 places[Threads * Items];
    DigitRanking<Threads> ranking;
    u32 varying_passes;
  };

  static void run(const Params& p, Local& local) {
    for (u64 row = group_id(); row < p.rows; row += group_count()) {
      const u32 varying_passes = load(p, local, row);
      for (u32 pass = 0; pass < sizeof(Key); ++pass) {
        if (varying_passes >> pass & 1) order_by_digit(p, local, p.first_bit + pass * kDigitBits);
      }
      write_out(p, local, row);
      barrier();
    }
  }

 private:
  static u32 items_in_use(const Params& p) { return divide_up(p.length, Threads); }

  // Returns a bit for each pass whose digit is not the same in all keys.
  static DPSORT_INLINE u32 load(const Params& p, Local& local, u64 row) {
    if (thread_id() == 0) local.varying_passes = 0;
    barrier();
    const Key* keys = p.keys.template row<Key>(row);
    const Rank first = p.order.rank(keys[0]);
    Rank varying_bits = 0;
    for (u32 place = thread_id(); place < items_in_use(p) * Threads; place += Threads) {
      const Key key = keys[lesser(place, p.length - 1)];
      local.keys[place] = key;
      local.places[place] = place;
      varying_bits |= p.order.rank(key) ^ first;
    }
    u32 passes = 0;
    DPSORT_UNROLL
    for (u32 pass = 0; pass < sizeof(Key); ++pass) {
      passes |= u32(digit_at(varying_bits >> p.first_bit, pass * kDigitBits) != 0) << pass;
    }
    passes = subgroup_or(passes);
    if (lane_id() == 0) local_or(&local.varying_passes, passes);
    barrier();
    return local.varying_passes;
  }

  static DPSORT_INLINE void order_by_digit(const Params& p, Local& local, u32 shift) {
    const u32 items = items_in_use(p);
    const u16* places = local.places + subgroup_id() * kLanes * items + lane_id();
    u32 entries[Items];  // A place and its digit. Places past the row's end take the last digit, and so stay last.
    local.ranking.clear();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item >= items) continue;
      const u32 place = places[item * kLanes];
      const u32 digit = place < p.length ? digit_at(p.order.rank(local.keys[place]), shift) : kLastDigit;
      local.ranking.count(digit);
      entries[item] = place << kDigitBits | digit;
    }
    barrier();
    local.ranking.open_bins(local.ranking.bin_size(), items * Threads);

    const bool by_atomics = AtomicRanking && !local.ranking.is_crowded();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (item >= items) continue;
      const u32 digit = entries[item] & kLastDigit;
      const u32 slot = by_atomics ? local.ranking.claim_by_atomics(digit) : local.ranking.claim_by_ballots(digit);
      local.places[slot] = entries[item] >> kDigitBits;
    }
    barrier();
  }

  static DPSORT_INLINE void write_out(const Params& p, const Local& local, u64 row) {
    Key* sorted_keys = p.sorted_keys.template row<Key>(row);
    const IndexRows::Row indices = p.indices.row(row);
    const u64 values = p.values.address(row), sorted_values = p.sorted_values.address(row);
    for (u32 slot = thread_id(); slot < p.length; slot += Threads) {
      const u32 place = local.places[slot];
      if (p.sorted_keys.present()) sorted_keys[slot] = local.keys[place];
      if (p.indices.present()) indices.store(slot, place);
      p.value_items.move(sorted_values + slot * p.value_items.size, values + place * p.value_items.size);
    }
  }
};

}  // namespace dpsort
