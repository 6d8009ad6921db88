// The sets of equal keys in a sorted row, for `unique`, `group_by` and `rankdata`. A key that differs from the one
// before it starts a set, and a scan numbers the sets.
//
// The scan is reduce-then-scan. Each sub-group has a stretch of the keys. A first launch marks the keys that start a
// set, and counts them for each stretch and for each group. In the second, each group sums those counts for itself. So
// no group waits, nothing needs zeroing, and the host learns the total before the results are written.
#pragma once

#include "core/key_order.hpp"
#include "core/key_range.hpp"
#include "core/scan.hpp"
#include "statistics/unique_results.hpp"

namespace dpsort {

// Of some of the sorted keys.
struct alignas(16) SetStarts {
  u64 count = 0;
  u64 last = 0;  // The place of the last, if there is one.

  void include(const SetStarts& others) {
    count += others.count;
    last = max(last, others.last);
  }
};

// Lives in local memory.
template <u32 Threads>
struct GroupSetStarts {
  SetStarts of_subgroups[divide_up(Threads, kLanes)];

  // Joins what all threads have. Holds a barrier.
  DPSORT_INLINE SetStarts join(const SetStarts& own) {
    if constexpr (Threads == 1) return of_subgroups[0] = own;
    const SetStarts of_lanes{sum_of_lanes(own.count), subgroup_max(own.last)};
    if (lane_id() == 0) of_subgroups[subgroup_id()] = of_lanes;
    barrier();
    SetStarts all;
    DPSORT_UNROLL
    for (const SetStarts& each : of_subgroups) all.include(each);
    return all;
  }
};

inline constexpr u32 kKeysPerMarkByte = 8;

// A sub-group takes its stretch in turns, of a byte of marks for each lane.
template <u32 Threads>
struct SetStretches {
  static constexpr u32 kWidth = min(Threads, kLanes), kPerGroup = Threads / kWidth;
  static constexpr u32 kTurn = kWidth * kKeysPerMarkByte;

  u64 length;
  u32 stretch_length;  // Whole turns.
  u8* marks;           // A bit for each key, set if it starts a set. Zeros fill the last turn.
  SetStarts* of_stretches;
  SetStarts* of_groups;

  static u32 own() { return group_id() * kPerGroup + thread_id() / kWidth; }
  u64 begin() const { return min(u64(own()) * stretch_length, length); }
  u32 size() const { return min<u64>(length - begin(), stretch_length); }
};

// A complex key has two `Parts`.
template <class Part, u32 Parts>
struct alignas(Parts * sizeof(Part)) PartedKey {
  Part parts[Parts];
};

// A thread takes adjacent keys, so that it works each radix key out once.
template <class Order, u32 Parts, u32 Threads>
class MarkSets {
 public:
  using Key = PartedKey<typename Order::Key, Parts>;

  struct Params {
    Order order;
    bool nans_are_equal;
    u64 row_length;     // If not 0, the keys are rows that lie back to back, and each starts a set.
    const Key* sorted;  // Aligned to 16 bytes.
    SetStretches<Threads> stretches;
  };
  using Local = GroupSetStarts<Threads>;

  static void run(const Params& params, Local& local) {
    const Params p = params;  // A private copy, which no store can be suspected of changing.
    const u64 begin = p.stretches.begin();
    const u32 size = p.stretches.size(), lane = thread_id() % p.stretches.kWidth;
    u32 count = 0, last = 0;
    for (u32 turn = 0; turn < size; turn += p.stretches.kTurn) {
      const u32 first = turn + lane * kKeysPerMarkByte;
      const u32 marks = first < size ? mark(p, begin + first, size - first) : 0;
      p.stretches.marks[(begin + first) / kKeysPerMarkByte] = marks;
      count += popcount(marks);
      last = marks ? first + bit_width(marks) - 1 : last;
    }
    const SetStarts all = local.join({count, count ? begin + last : 0});
    if (lane == 0) p.stretches.of_stretches[p.stretches.own()] = local.of_subgroups[subgroup_id()];
    if (thread_id() == 0) p.stretches.of_groups[group_id()] = all;
  }

 private:
  struct alignas(min(kKeysPerMarkByte * sizeof(Key), sizeof(Bytes16))) AdjacentKeys {
    Key keys[kKeysPerMarkByte];
  };

  // The byte of marks for the keys from `place` on, of which there are `left`.
  static DPSORT_INLINE u32 mark(const Params& p, u64 place, u32 left) {
    Key earlier = p.sorted[place - (place > 0)];
    u32 marks = place == 0;
    const auto compare = [&](u32 item, Key key) {
      marks |= u32(differ(p, key, earlier)) << item;
      earlier = key;
    };
    if (left >= kKeysPerMarkByte) {
      const AdjacentKeys adjacent = *reinterpret_cast<const AdjacentKeys*>(p.sorted + place);
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < kKeysPerMarkByte; ++item) compare(item, adjacent.keys[item]);
    } else {
      DPSORT_NO_UNROLL
      for (u32 item = 0; item < left; ++item) compare(item, p.sorted[place + item]);
    }
    if (p.row_length) {
      const u64 next_row = (p.row_length - place % p.row_length) % p.row_length;
      for (u64 item = next_row; item < min(left, kKeysPerMarkByte); item += p.row_length) marks |= 1u << item;
    }
    return marks;
  }

  static DPSORT_INLINE bool differ(const Params& p, Key key, Key earlier) {
    bool differs = false, is_nan = false, follows_nan = false;
    DPSORT_ALWAYS_UNROLL
    for (u32 part = 0; part < Parts; ++part) {
      const auto own = p.order.radix_key(key.parts[part]), before = p.order.radix_key(earlier.parts[part]);
      differs |= own != before;
      is_nan |= is_nan_key(p.order, own);
      follows_nan |= is_nan_key(p.order, before);
    }
    // NaNs come last. Complex ones are all one set, though their radix keys differ.
    if constexpr (Parts > 1) differs &= !follows_nan;
    return differs | (is_nan & !p.nans_are_equal);
  }
};

// Adjacent lanes take adjacent keys, so that they write adjacent sets. A turn has eight such rows of keys.
// Each result has a loop of its own in 32-bit arithmetic, since instructions would otherwise bound the speed.
template <class Key, u32 Threads>
class NumberSets {
 public:
  struct Params {
    const Key* sorted;
    IndexRows sorted_indices;
    SetStretches<Threads> stretches;
    UniqueResults results;
    bool sorts_inverse;  // Whether it is written in the order of the sorted keys.
    IndexRows
        starts;  // Each set's first place, and then the row's length. It has one item more than the other results.
  };
  struct Local {
    GroupSetStarts<Threads> all;
    GroupSetStarts<Threads> earlier;
  };

  static void run(const Params& params, Local& local) {
    const Params p = params;  // A private copy, which no store can be suspected of changing.
    const UniqueResults& results = p.results;
    SetStarts all, earlier;
    _Pragma("unroll 4") for (u32 group = thread_id(); group < group_count(); group += Threads) {
      const SetStarts starts = p.stretches.of_groups[group];
      all.include(starts);
      if (group < group_id()) earlier.include(starts);
    }
    all = local.all.join(all);
    results.write_total_and_padding<Threads>(all.count, sizeof(Key));
    const bool has_last_set = all.count > 0 && all.count <= results.size;
    if (group_id() == 0 && thread_id() == 0 && has_last_set && results.counts.present()) {
      results.counts.row(0).store(all.count - 1, p.stretches.length - all.last);
    }
    if (p.starts.present() && all.count <= results.size) {
      for_each_place<Threads>(1, results.pads ? results.size + 1 - all.count : 1,
                              [&](u64, u64 set) { p.starts.row(0).store(all.count + set, p.stretches.length); });
    }

    earlier = local.earlier.join(earlier);
    for (u32 other = group_id() * p.stretches.kPerGroup; other < p.stretches.own(); ++other) {
      earlier.include(p.stretches.of_stretches[other]);
    }
    if (!results.inverse.present() && p.stretches.of_stretches[p.stretches.own()].count == 0) return;
    const u64 begin = p.stretches.begin();
    const u32 size = p.stretches.size();
    if (Threads == 1 && results.inverse.present()) write_inverse_serially(p, begin, size, earlier.count);
    for (u32 first = 0; first < size; first += p.stretches.kTurn) {
      const NumberSets turn(p, begin + first, size - first, earlier.count);
      if (results.values.present()) turn.write_values();
      if (p.starts.present()) turn.write_starts();
      if (results.firsts.present()) turn.write_firsts();
      if (results.counts.present()) earlier.last = turn.write_counts(earlier.last);
      if (Threads > 1 && results.inverse.present()) turn.write_inverse();
      earlier.count += turn.new_sets_;
    }
  }

 private:
  static constexpr u32 kWidth = SetStretches<Threads>::kWidth, kRows = kKeysPerMarkByte;

  const Params& p_;
  const u64 place_;  // Of this lane's key in the first row.
  const u32 left_;   // Keys from the turn's first to the end of the stretch.
  const u64 earlier_sets_;
  u32 marks_[kRows];
  u32 sets_before_[kRows];  // That start in this turn, before this lane's key.
  u32 new_sets_ = 0;

  DPSORT_INLINE NumberSets(const Params& p, u64 first, u32 left, u64 earlier_sets)
      : p_(p), place_(first + lane()), left_(left), earlier_sets_(earlier_sets) {
    const u8* marks = p.stretches.marks + first / kKeysPerMarkByte;
    DPSORT_ALWAYS_UNROLL
    for (u32 row = 0; row < kRows; ++row) {
      marks_[row] = Threads > 1 ? reinterpret_cast<const u32*>(marks)[row] : *marks >> row & 1;
      sets_before_[row] = new_sets_ + popcount(lower_marks(row));
      new_sets_ += popcount(marks_[row]);
    }
  }

  static u32 lane() { return Threads > 1 ? lane_id() : 0; }
  u32 lower_marks(u32 row) const { return Threads > 1 ? marks_[row] & lanes_below() : 0; }
  bool starts_set(u32 row) const { return marks_[row] & 1u << lane(); }

  // How many of the sets before `end` may start in this turn.
  u32 room_before(u64 end) const { return min<u64>(end - min(earlier_sets_, end), kWidth * kRows); }

  // Calls store(row, load(row)) for the rows that are wanted.
  template <class IsWanted, class Load, class Store>
  static DPSORT_INLINE void move(IsWanted is_wanted, Load load, Store store) {
    if constexpr (Threads == 1) {  // A CPU would mispredict a branch for each row.
      u32 rows = 0;
      DPSORT_ALWAYS_UNROLL
      for (u32 row = 0; row < kRows; ++row) rows |= u32(is_wanted(row)) << row;
      for (; rows != 0; rows &= rows - 1) {
        const u32 row = bit_width(rows & -rows) - 1;
        store(row, load(row));
      }
    } else {  // All loads come first, so that they overlap.
      decltype(load(0)) loaded[kRows] = {};
      DPSORT_ALWAYS_UNROLL
      for (u32 row = 0; row < kRows; ++row) {
        if (is_wanted(row)) loaded[row] = load(row);
      }
      DPSORT_ALWAYS_UNROLL
      for (u32 row = 0; row < kRows; ++row) {
        if (is_wanted(row)) store(row, loaded[row]);
      }
    }
  }

  auto starts_set_before(u64 end) const {
    return [this, room = room_before(end)](u32 row) { return starts_set(row) & (sets_before_[row] < room); };
  }
  auto place_in_row() const {
    return [this](u32 row) { return place_ + row * kWidth; };
  }
  auto index_in_row() const {
    return [this](u32 row) { return p_.sorted_indices.row(0).load_unsigned(place_ + row * kWidth); };
  }

  DPSORT_INLINE void write_values() const {
    const Key* keys = p_.sorted + place_;
    Key* values = global_pointer<Key>(p_.results.values.address(0) + earlier_sets_ * sizeof(Key));
    move(
        starts_set_before(p_.results.size), [&](u32 row) { return keys[row * kWidth]; },
        [&](u32 row, Key key) { values[sets_before_[row]] = key; });
  }

  DPSORT_INLINE void write_firsts() const {
    move(starts_set_before(p_.results.size), index_in_row(),
         [&](u32 row, u64 index) { p_.results.firsts.row(0).store(earlier_sets_ + sets_before_[row], index); });
  }

  DPSORT_INLINE void write_starts() const {
    move(starts_set_before(p_.results.size + 1), place_in_row(),
         [&](u32 row, u64 place) { p_.starts.row(0).store(earlier_sets_ + sets_before_[row], place); });
  }

  // The key that starts a set also ends the one before. Takes and returns the place of the last start so far.
  DPSORT_INLINE u64 write_counts(u64 last_start) const {
    const IndexRows::Row all = p_.results.counts.row(0);
    const IndexRows::Row counts{all.address + (earlier_sets_ - 1) * (all.wide ? 8 : 4), all.wide};
    const u32 room = room_before(p_.results.size + 1), skipped = earlier_sets_ == 0;
    u64 since_start = place_ - last_start;  // For this lane's key, if no lower lane starts a set.
    DPSORT_ALWAYS_UNROLL
    for (u32 row = 0; row < kRows; ++row) {
      const u64 count = lower_marks(row) ? lane() + 1 - bit_width(lower_marks(row)) : since_start;
      const bool ends_kept_set = starts_set(row) & (sets_before_[row] >= skipped) & (sets_before_[row] < room);
      if (ends_kept_set) counts.store(sets_before_[row], count);
      since_start = marks_[row] ? kWidth + lane() + 1 - bit_width(marks_[row]) : since_start + kWidth;
    }
    return place_ + kRows * kWidth - since_start;
  }

  // With no other stores between them, a CPU keeps more of these cache misses in flight.
  static DPSORT_INLINE void write_inverse_serially(const Params& p, u64 begin, u32 size, u64 sets) {
    for (u64 place = begin; place < begin + size; ++place) {
      sets += p.stretches.marks[place / kKeysPerMarkByte] >> place % kKeysPerMarkByte & 1;
      p.results.inverse.row(0).store(p.sorts_inverse ? place : p.sorted_indices.row(0).load_unsigned(place), sets - 1);
    }
  }

  DPSORT_INLINE void write_inverse() const {
    const auto has_key = [&](u32 row) { return row * kWidth + lane() < left_; };
    const auto set_of = [&](u32 row) { return earlier_sets_ - 1 + (sets_before_[row] + starts_set(row)); };
    const auto store = [&](u32 row, u64 index) { p_.results.inverse.row(0).store(index, set_of(row)); };
    p_.sorts_inverse ? move(has_key, place_in_row(), store) : move(has_key, index_in_row(), store);
  }
};

}  // namespace dpsort
