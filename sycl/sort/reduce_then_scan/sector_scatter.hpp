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

#include "sort/held_tile.hpp"

namespace dpsort {

struct ScatterPolicy {
  TilePolicy tile;
  u32 sector_items;  // A power of two. With 1 nothing is carried, which takes less local memory.
  u32 depth;
};

// One group's part of one pass.
struct ScatterShare {
  PassBuffers buffers;
  u64 first_index;
  u32 begin;
  u32 end;
  u32 shift;
  bool writes_keys;
  bool widens_values;
};

template <class Order, class Value, ScatterPolicy Policy>
class SectorScatter {
  using Key = typename Order::Key;
  static constexpr bool kHasValues = !kIsNothing<Value>;
  static constexpr u32 kThreads = Policy.tile.threads;
  static constexpr u32 kSector = Policy.sector_items;
  static constexpr u32 kSlots = Policy.tile.size() + kDigitValues * 2 * (kSector - 1);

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
  struct Local {
    TileMemory<Key, Value, Policy.tile, kSlots> tile;
    Written written[kDigitValues];
    Carried carried[kDigitValues];
  };

  // The first tile's keys are under way while the caller finds the digits' places.
  DPSORT_INLINE SectorScatter(const Order& order, Local& local, const ScatterShare& share)
      : order_(order), local_(local), begin_(share.begin) {
    load_keys(share);
  }

  // `place` is where the share's keys of this thread's digit start. To free registers, `share` is in local memory.
  DPSORT_INLINE void run(const ScatterShare& share, u32 place, u32 opaque_zero, u32 prefetches) {
    next_place_ = unwritten_ = place + skew(share);
    while (begin_ < share.end) {
      const u32 size = tile_size(share), shift = share.shift;
      const bool is_first = begin_ == share.begin, is_last = begin_ + size == share.end;
      held_.count_digits(local_.tile.ranking, [&](WordFor<Key> key) { return digit_of(key, shift); });
      held_.load_values(share.buffers.template values_from<Value>(begin_), share.first_index + begin_);
      barrier();
      lay_out_bins(size, is_last);
      barrier();
      begin_ += size;
      if (prefetches && !is_last && thread_id() == kThreads - 1) {
        prefetch_items(global_pointer<const Key>(share.buffers.keys_in) + begin_, tile_size(share));
        if (const Value* values = share.buffers.template values_from<Value>(begin_); values && prefetches > 1)
          prefetch_items(values, tile_size(share));
      }
      if (!is_first) put_carry();
      held_.scatter(local_.tile, opaque_zero);
      if (!is_last) load_keys(share);
      barrier();
      if (!is_last) take_carry();
      write_out(share);
    }
  }

 private:
  static constexpr u32 kCarriedItems = kSector > 1 ? kDigitValues * kSector : 0;
  static constexpr u32 kCarriedByThread = greater(divide_up(kCarriedItems, kThreads), 1u);

  u32 digit_of(WordFor<Key> key, u32 shift) const { return digit_at(order_.radix_key(key), shift); }
  u32 tile_size(const ScatterShare& share) const { return lesser(share.end - begin_, Policy.tile.size()); }

  // Where the output starts in its sector. Places are counted from that sector's start.
  static u32 skew(const ScatterShare& share) {
    return (share.writes_keys ? share.buffers.keys_out / sizeof(Key)
                              : share.buffers.values_out / sizeof(Value) >> share.widens_values) %
           kSector;
  }

  DPSORT_INLINE void load_keys(const ScatterShare& share) {
    held_.load_keys(global_pointer<const Key>(share.buffers.keys_in) + begin_, tile_size(share));
  }

  // Holds a barrier.
  DPSORT_INLINE void lay_out_bins(u32 size, bool is_last) {
    auto& ranking = local_.tile.ranking;
    const u32 bin_size = ranking.bin_size(), ahead = next_place_ % kSector;
    const u32 start = ranking.scan_bins(bin_size, size, divide_up(ahead + bin_size, kSector) * kSector);
    if (!ranking.owns_digit()) return;
    ranking.set_cursors(start + ahead);
    const u32 slot_to_place = next_place_ - ahead - start;
    next_place_ += held_.keys_in(bin_size);
    const u32 last_sector = next_place_ - next_place_ % kSector;
    const u32 end = is_last ? next_place_ : greater(last_sector, unwritten_);
    local_.written[thread_id()] = {slot_to_place, u16(unwritten_ - slot_to_place), u16(end - unwritten_)};
    local_.carried[thread_id()] = {u16(start + ahead), u16(last_sector - slot_to_place)};
    unwritten_ = end;
  }

  // Calls visit(its number in this thread, its digit's entry, its place in the sector) for the items of the carries.
  template <class Visit>
  DPSORT_INLINE void for_each_carried(Visit visit) const {
    DPSORT_UNROLL
    for (u32 own = 0; own < kCarriedByThread; ++own) {
      const u32 item = own * kThreads + thread_id();
      if (item < kCarriedItems) visit(own, local_.carried[item / kSector], item % kSector);
    }
  }

  DPSORT_INLINE void take_carry() {
    for_each_carried([&](u32 own, Carried carried, u32 within) {
      const u32 slot = lesser(carried.start_of_new + within, kSlots - 1);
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

  DPSORT_INLINE void write_out(const ScatterShare& share) const {
    if constexpr (sizeof(Value) == 4) {
      if (share.widens_values) return write_as<u64>(share);
    }
    write_as<Value>(share);
  }

  template <class Stored>
  DPSORT_INLINE void write_as(const ScatterShare& share) const {
    constexpr u32 kDepth = Policy.depth;
    Key* keys_out = global_pointer<Key>(share.buffers.keys_out - skew(share) * sizeof(Key));
    Stored* values_out = global_pointer<Stored>(share.buffers.values_out - skew(share) * sizeof(Stored));
    const bool writes_keys = !kHasValues || share.writes_keys;
    const u32 slots = local_.tile.ranking.scanned_slots(), shift = share.shift;
    DPSORT_NO_UNROLL
    for (u32 first = thread_id(); first < slots; first += kDepth * kThreads) {
      WordFor<Key> keys[kDepth];
      Value values[kDepth];
      Written bins[kDepth];
      DPSORT_UNROLL
      for (u32 step = 0; step < kDepth; ++step) {
        const u32 slot = lesser(first + step * kThreads, kSlots - 1);
        keys[step] = local_.tile.keys[slot];
        if constexpr (kHasValues) values[step] = local_.tile.values[slot];
        bins[step] = local_.written[digit_of(keys[step], shift)];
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
  u32 begin_;       // Of the tile, in the segment.
  u32 next_place_;  // For this thread's digit. Its carry lies from `unwritten_` up to here.
  u32 unwritten_;
  HeldTile<Key, Value, Policy.tile, true, false> held_;
  WordFor<Key> carried_keys_[kCarriedByThread] = {};
  Value carried_values_[kCarriedByThread] = {};
};

}  // namespace dpsort
