// Selection for a small k: each thread streams keys past a sorted list of its best few, which it holds in registers.
//
// One thread takes a row, or several share it, each reading every n-th key; the winners are then popped from the heads
// of their lists. A long row is cut into parts, whose winners a second launch of this kernel selects from. Lanes run
// along the row or across neighbouring rows, whichever is adjacent in memory, so no axis needs a transposed copy.
#pragma once

#include "core/indexed_key.hpp"
#include "select/task.hpp"

namespace dpsort {

// Items must come by falling index. Then a comparison of keys settles ties, and even the worst key fills a free slot.
template <class Item, u32 Slots>
struct BestItems {
  Item items[Slots];

  DPSORT_INLINE BestItems() {
    DPSORT_ALWAYS_UNROLL
    for (Item& item : items) item = Item::last();
  }

  DPSORT_INLINE void insert(Item item) {
    if (Slots > 2 && item.key > items[Slots - 1].key) return;
    DPSORT_ALWAYS_UNROLL
    for (i32 slot = Slots - 1; slot >= 0; --slot) {
      items[slot] = either(item.key <= items[slot].key, item, items[slot]);
      if (slot > 0) items[slot] = either(item.key <= items[slot - 1].key, items[slot - 1], items[slot]);
    }
  }

  DPSORT_INLINE void pop_if(bool condition) {
    DPSORT_ALWAYS_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot)
      items[slot] = either(condition, slot + 1 < Slots ? items[slot + 1] : Item::last(), items[slot]);
  }

  static Item either(bool is_first, Item first, Item second) {
    return {is_first ? first.index : second.index, is_first ? first.key : second.key};
  }
};

// With 8 slots, k may be up to 32, at a pass over the row for each 8 winners. Otherwise it is up to `Slots`.
template <class Order, u32 Threads, u32 Slots>
class ThreadSelect {
 public:
  using Item = IndexedKey<typename Order::RadixKey>;

  // All zero where each thread has a row to itself.
  struct Sharing {
    u32 neighbour_bits;  // A thread's id is, from its lowest bits: which of some neighbouring rows, ...
    u32 sharer_bits;     // ... which of the row's threads, and which set of neighbours.
    u32 parts;           // Of each row, or 0 if rows are whole.
    bool merges_parts;   // In the second launch.
    Item* partials;      // [row][part][winner]
  };
  struct Params {
    SelectTask<Order> task;
    Sharing sharing;
    u32 winners;  // The most that a row has, and at least 1.
    bool stages;  // Winners pass through local memory, so that neighbouring lanes write neighbouring slots.
    u64 first_group;
  };
  struct Local {
    Item heads[Threads];
    u32 staged[Slots][Threads + kLanes / Slots];  // Padded against bank conflicts.
  };

  static void run(const Params& p, Local& local) {
    const Sharing& sharing = p.sharing;
    const bool takes_part = sharing.parts && !sharing.merges_parts;
    const u32 group_rows = Threads >> sharing.sharer_bits, row_groups = divide_up<u64>(p.task.rows, group_rows);
    const u32 part = takes_part ? group_id() / row_groups : 0;
    const u64 first_row = (p.first_group + group_id() - part * row_groups) * group_rows;
    const u32 above = thread_id() >> sharing.neighbour_bits, sharer = above % (1u << sharing.sharer_bits);
    const u32 own_row = thread_id() - ((above - (above >> sharing.sharer_bits)) << sharing.neighbour_bits);

    const Row row(p.task, min(first_row + own_row, p.task.rows - 1));
    const bool is_taken = takes(row, first_row + own_row);
    const u32 k = is_taken && !row.needs_no_choice() ? row.k : 0;
    if (is_taken && !takes_part && !p.stages) row.write_padding_or_whole_row(sharer, 1u << sharing.sharer_bits);

    Item winner{};
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < (kRepeats ? p.winners : 1); first += Slots) {
      Best best;
      const auto offer = [&](Item item) {
        if (!kRepeats || (first == 0) | winner.precedes(item)) best.insert(item);
      };
      if (first < k) read(p, row, part, sharer, offer);
      DPSORT_NO_UNROLL
      for (u32 slot = first; slot < (Slots > 1 ? min(first + Slots, p.winners) : 1); ++slot) {
        winner = best_of_sharers(sharing, best.items[0], local);
        best.pop_if(winner.index == best.items[0].index);
        if (sharer != 0 || k == 0) continue;
        if (takes_part) {
          sharing.partials[(row.number * sharing.parts + part) * p.winners + slot] = winner;
        } else if (p.stages) {
          local.staged[slot - first][own_row] = winner.index;
        } else if (slot < k) {
          write(row, slot, winner);
        }
      }
      if (!p.stages) continue;
      barrier();
      write_staged(p.task, first_row, group_rows, first, local);
      if (!kRepeats || !barrier_and_any(first + Slots < k)) break;
    }
  }

 private:
  using Row = RowTask<Order, u32>;
  using Best = BestItems<Item, Slots>;
  static constexpr bool kRepeats = Slots == 8;
  static constexpr u32 kKeysInFlight = 8, kPartialsInFlight = 4, kPackedKeys = 1 << 15;

  static bool takes(const Row& row, u64 number) {
    return number == row.number && (row.task.list.longest == 0 || row.length <= row.task.list.longest);
  }

  template <class Offer>
  static DPSORT_INLINE void read(const Params& p, const Row& row, u32 part, u32 sharer, Offer offer) {
    const Sharing& sharing = p.sharing;
    if (sharing.merges_parts) {
      const u32 count = sharing.parts * p.winners;
      return stream<kPartialsInFlight>(sharing.partials + row.number * count, 1, sharer, count, sharing.sharer_bits,
                                       [&](Item item, u32) { offer(item); });
    }
    // Parts have at least 32 keys, up to the row's end. So no part's free slots lie before another's real winners.
    const u32 size = sharing.parts ? divide_up(row.length, sharing.parts * kLanes) * kLanes : row.length;
    const u32 begin = part * size, end = min(begin + size, row.length);
    const auto read_keys = [&](u32 from, u32 to, auto visit) {
      stream<kKeysInFlight>(row.keys, 1 + p.task.gaps.keys, from + sharer, to, sharing.sharer_bits, visit);
    };
    if constexpr (Slots == 1 && sizeof(*row.keys) <= 2) {
      // Such narrow keys are compute-bound. With a key and its offset in one word, each takes one step, not three.
      for (u32 left = end - min(begin, end), from; left > 0; left = from - begin) {
        u32 packed = ~0u;
        from = begin + (left - 1) / kPackedKeys * kPackedKeys;
        read_keys(from, begin + left,
                  [&](u32 key, u32 index) { packed = min(packed, (row.radix_key(key) << 16) + (index - from)); });
        if (packed != ~0u) offer({from + packed % kPackedKeys, packed >> 16});
      }
    } else {
      read_keys(begin, end, [&](auto key, u32 index) { offer({index, row.radix_key(key)}); });
    }
  }

  // Calls visit(items[index * stride], index) for each 2^step_bits-th index from `begin` up to `end`, the last first.
  template <u32 Batch, class T, class Visit>
  static DPSORT_INLINE void stream(const T* items, i64 stride, u32 begin, u32 end, u32 step_bits, Visit visit) {
    const u32 step = 1u << step_bits, count = (end + step - 1 - min(begin, end)) >> step_bits;
    u32 index = begin + (count - 1) * step;
    u64 address = reinterpret_cast<u64>(items + index * stride);
    const auto take = [&](u32 taken) {
      T loaded[Batch];
      DPSORT_ALWAYS_UNROLL
      for (u32 each = 0; each < Batch; ++each, address -= step * stride * sizeof(T))
        loaded[each] = each < taken ? *global_pointer<T>(address) : T{};
      DPSORT_ALWAYS_UNROLL
      for (u32 each = 0; each < Batch; ++each, index -= step) {
        if (each >= taken) break;
        visit(loaded[each], index);
      }
    };
    DPSORT_NO_UNROLL
    for (u32 batches = count / Batch; batches > 0; --batches) take(Batch);
    if (count % Batch) take(count % Batch);
  }

  static DPSORT_INLINE Item best_of_sharers(const Sharing& sharing, Item best, Local& local) {
    const u32 nearest = 1u << sharing.neighbour_bits, span = nearest << sharing.sharer_bits;
    const auto include = [&](Item other) { best = Best::either(other.precedes(best), other, best); };
    DPSORT_NO_UNROLL
    for (u32 distance = nearest; distance < min(span, kLanes); distance *= 2)
      include({shuffle_xor(best.index, distance), shuffle_xor(best.key, distance)});
    if (span <= kLanes) return best;
    local.heads[thread_id()] = best;
    barrier();
    for (u32 distance = kLanes; distance < span; distance += kLanes) include(local.heads[thread_id() ^ distance]);
    barrier();
    return best;
  }

  static DPSORT_INLINE void write(const Row& row, u32 slot, Item winner) {
    const bool by_index = Slots > 1 && row.task.arrangement == Arrangement::kByIndex;
    if ((by_index || row.wants_last_only()) && slot + 1 < row.k) return;
    const auto out = row.output();
    if (!by_index) return row.put_by_radix_key(out, row.wants_last_only() ? 0 : slot, winner.key, winner.index);
    DPSORT_NO_UNROLL
    for (u32 index = 0, written = 0; index < row.length; ++index) {
      const auto key = row.key_at(index);
      if (!winner.precedes({index, row.radix_key(key)})) out.put(written++, key, index);
    }
  }

  static DPSORT_INLINE void write_staged(const SelectTask<Order>& task, u64 first_row, u32 rows, u32 first,
                                         const Local& local) {
    const u32 slot = thread_id() % Slots;
    DPSORT_NO_UNROLL
    for (u32 number = thread_id() / Slots; number < rows; number += Threads / Slots) {
      const Row row(task, min(first_row + number, task.rows - 1));
      if (!takes(row, first_row + number)) continue;
      if (first == 0) row.write_padding_or_whole_row(slot, Slots);
      if (first + slot < row.k && !row.needs_no_choice())
        row.put_by_index(row.output(), first + slot, local.staged[slot][number]);
    }
  }
};

}  // namespace dpsort
