// One group moves a long share of the input to the places of its digits, tile by tile, in whole sectors.
//
// Memory is written in sectors of 32 bytes, and a run that ends within one costs about as much as 60 bytes more. A
// group's runs of one digit follow each other in the output. So it holds back each digit's last few items, the carry,
// and puts them ahead of that digit's keys in its next tile. Bins lie in local memory as they will within sectors:
//
//   sectors of 4:    | c c 7 7 | 7 7 7 7 | 7 . . . | c 8 8 8 | 8 8 . . |      c: the last tile's carry
//                    |<--- written ----->|  carry  | written |  carry  |      .: junk
//
// A slot is written if it lies in the written slots of its key's digit. Junk never does, whatever its digit.
#pragma once

#include "core/fill.hpp"
#include "sort/held_tile.hpp"

namespace dpsort {

struct ScatterPolicy {
  TilePolicy tile;
  u32 sector_items;   // A power of two. With 1 nothing is carried, which takes less local memory.
  u32 summed_shares;  // How many shares' counts a group loads at once.
};

// One group's part of one pass.
struct ScatterShare {
  PassBuffers buffers;
  u32 begin;
  u32 end;
  u32 skew;  // How many items the output's addresses have been moved back.
  bool writes_keys;
  bool widens_values;
};

template <class Order, class Value, ScatterPolicy Policy>
class SectorScatter {
  using Key = typename Order::Key;
  static constexpr bool kHasValues = !kIsNothing<Value>;
  static constexpr u32 kThreads = Policy.tile.threads;
  static constexpr u32 kSector = Policy.sector_items;
  static constexpr u32 kGapSlots = kDigitValues * 2 * (kSector - 1);  // At most, ahead of each bin and behind it.
  static constexpr u32 kSlots = Policy.tile.size() + kGapSlots;

 public:
  struct alignas(8) Written {
    u32 slot_to_place;
    u16 first_slot;
    u16 slots;
  };
  struct alignas(4) Carried {
    u16 end_of_old;  // A slot. The carry is what lies ahead of it in its sector.
    u16 start_of_new;
  };
  // A digit's carry belongs between these two.
  struct alignas(8) Places {
    u32 unwritten;
    u32 next;
  };
  struct Local {
    TileMemory<Key, Value, Policy.tile, kSlots> tile;
    Written written[kDigitValues];
    Carried carried[kDigitValues];
    Places places[kDigitValues];
  };

  // The first tile's keys are under way while the caller finds the digits' places, for which it may use `local`.
  // `share` is aligned, and to free registers it is in local memory too.
  DPSORT_INLINE SectorScatter(const Order& order, Local& local, const ScatterShare& share, u32 shift)
      : order_(order), local_(local), share_(share), shift_(shift), begin_(uniform(share.begin)) {
    load_keys();
  }

  // Moves the output's addresses back to the start of a sector, so that places tell where sectors start.
  static DPSORT_INLINE ScatterShare aligned(ScatterShare share) {
    PassBuffers& buffers = share.buffers;
    const u32 value_bits = log2_of(sizeof(Value)) + share.widens_values;
    share.skew = (share.writes_keys ? buffers.keys_out / sizeof(Key) : buffers.values_out >> value_bits) % kSector;
    buffers.keys_out -= share.skew * sizeof(Key);
    buffers.values_out -= share.skew << value_bits;
    return share;
  }

  // `place` is where the share's keys of this thread's digit start.
  DPSORT_INLINE void run(u32 place, u32 opaque_zero, bool prefetches) {
    if (local_.tile.ranking.owns_digit()) local_.places[thread_id()] = {place + share_.skew, place + share_.skew};
    clear_slots();
    const u32 tiles = uniform(divide_up(share_.end - begin_, Policy.tile.size()));
    for (u32 tile = 0; tile < tiles; ++tile) {
      const bool is_last = tile + 1 == tiles;
      held_.count_digits(local_.tile.ranking, [&](WordFor<Key> key) { return digit_of(key); });
      held_.load_values(share_.buffers.template values_from<Value>(begin_), begin_);
      barrier();
      lay_out_bins(is_last);
      barrier();
      if (tile > 0) put_carry();
      begin_ += Policy.tile.size();
      if (prefetches && !is_last && thread_id() == kThreads - 1) prefetch_tile();
      held_.scatter(local_.tile, opaque_zero);
      if (!is_last) load_keys();
      barrier();
      write_out();
      if (!is_last) take_carry();
    }
  }

 private:
  static constexpr u32 kCarriedItems = kSector > 1 ? kDigitValues * kSector : 0;
  static constexpr u32 kCarriedByThread = max(divide_up(kCarriedItems, kThreads), 1u);

  u32 digit_of(WordFor<Key> key) const { return digit_at(order_.radix_key(key), shift_); }
  u32 tile_size() const { return min(share_.end - begin_, Policy.tile.size()); }

  DPSORT_INLINE void load_keys() {
    held_.load_keys(global_pointer<const Key>(share_.buffers.keys_in) + begin_, tile_size());
  }

  // Junk keys are read, so they must have been written. No later tile is longer than the first.
  DPSORT_INLINE void clear_slots() const {
    if constexpr (kSector == 1) return;
    const u32 slots = min(tile_size() + kGapSlots + kLanes * Policy.tile.items, kSlots);
    fill<kThreads>(reinterpret_cast<Bytes16*>(local_.tile.keys), divide_up(slots, kKeysPerVector<Key>));
  }

  DPSORT_INLINE void prefetch_tile() const {
    prefetch_items(global_pointer<const Key>(share_.buffers.keys_in) + begin_, tile_size());
    if (const Value* values = share_.buffers.template values_from<Value>(begin_)) prefetch_items(values, tile_size());
  }

  // Holds a barrier.
  DPSORT_INLINE void lay_out_bins(bool is_last) {
    auto& ranking = local_.tile.ranking;
    const Places old = ranking.owns_digit() ? local_.places[thread_id()] : Places{};
    const u32 bin_size = ranking.bin_size(), ahead = old.next % kSector;
    const u32 start = ranking.scan_bins(bin_size, tile_size(), divide_up(ahead + bin_size, kSector) * kSector);
    if (!ranking.owns_digit()) return;
    ranking.set_cursors(start + ahead);
    const u32 slot_to_place = old.next - ahead - start, next = old.next + held_.keys_in(bin_size);
    const u32 last_sector = next - next % kSector, end = is_last ? next : max(last_sector, old.unwritten);
    local_.written[thread_id()] = {slot_to_place, u16(old.unwritten - slot_to_place), u16(end - old.unwritten)};
    local_.carried[thread_id()] = {u16(start + ahead), u16(last_sector - slot_to_place)};
    local_.places[thread_id()] = {end, next};
  }

  // Calls visit(its number in this thread, its digit's entry, its place in the sector) for the items of the carries.
  template <class Visit>
  DPSORT_INLINE void for_each_carried(Visit visit) const {
    DPSORT_UNROLL
    for (u32 own = 0; own < kCarriedByThread; ++own) {
      const u32 item = own * kThreads + thread_id();
      if ((own + 1) * kThreads <= kCarriedItems || item < kCarriedItems)
        visit(own, local_.carried[item / kSector], item % kSector);
    }
  }

  DPSORT_INLINE void take_carry() {
    for_each_carried([&](u32 own, Carried carried, u32 within) {
      const u32 slot = min(carried.start_of_new + within, kSlots - 1);
      carried_keys_[own] = local_.tile.keys[slot];
      if constexpr (kHasValues) carried_values_[own] = local_.tile.values[slot];
    });
  }

  DPSORT_INLINE void put_carry() const {
    for_each_carried([&](u32 own, Carried carried, u32 within) {
      if (within >= carried.end_of_old % kSector) return;
      const u32 slot = carried.end_of_old / kSector * kSector + within;
      local_.tile.keys[slot] = carried_keys_[own];
      if constexpr (kHasValues) local_.tile.values[slot] = carried_values_[own];
    });
  }

  DPSORT_INLINE void write_out() const {
    if constexpr (sizeof(Value) == 4) {
      if (share_.widens_values) return write_as<u64>();
    }
    write_as<Value>();
  }

  template <class Stored>
  DPSORT_INLINE void write_as() const {
    constexpr u32 kDepth = 2;
    Key* keys_out = global_pointer<Key>(share_.buffers.keys_out);
    Stored* values_out = global_pointer<Stored>(share_.buffers.values_out);
    const bool writes_keys = !kHasValues || share_.writes_keys;
    const u32 slots = local_.tile.ranking.scanned_slots();
    DPSORT_NO_UNROLL
    for (u32 first = thread_id(); first < slots; first += kDepth * kThreads) {
      WordFor<Key> keys[kDepth];
      Value values[kDepth];
      Written bins[kDepth];
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        const u32 slot = min(first + step * kThreads, slots - 1);
        keys[step] = local_.tile.keys[slot];
        if constexpr (kHasValues) values[step] = local_.tile.values[slot];
        bins[step] = local_.written[digit_of(keys[step])];
      }
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        const u32 slot = first + step * kThreads, place = bins[step].slot_to_place + slot;
        const bool is_written = slot - bins[step].first_slot < bins[step].slots;
        if (is_written & writes_keys) keys_out[place] = keys[step];
        if constexpr (kHasValues) {
          if (is_written) values_out[place] = values[step];
        }
      }
    }
  }

  const Order& order_;
  Local& local_;
  const ScatterShare& share_;
  const u32 shift_;
  u32 begin_;  // Of the tile, in the row.
  HeldTile<Key, Value, Policy.tile, true> held_;
  WordFor<Key> carried_keys_[kCarriedByThread] = {};
  Value carried_values_[kCarriedByThread] = {};
};

}  // namespace dpsort
