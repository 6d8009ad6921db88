// Sorts 8- and 16-bit integers that carry nothing: counts each value, and writes that many.
#pragma once

#include "core/key_order.hpp"
#include "core/rows.hpp"
#include "core/scan.hpp"
#include "core/stream.hpp"
#include "sort/counters.hpp"

namespace dpsort {

template <class Key>
inline constexpr u32 kKeyValues = 1 << kBitsIn<Key>;

template <class Key, class Count>
struct CountingParams {
  Rows keys;
  Rows sorted_keys;
  Count* counts;  // [row][radix key]: counts, and then where each one's copies end.
  IntegerOrder<Key> order;
  u64 length;
  u32 part_size;  // A multiple of 16.
  u32 parts;      // Of each row.

  Count* counts_of(u32 row) const { return counts + u64(row) * kKeyValues<Key>; }
};

// Where local memory has too few counters, neighbouring groups read the same keys, and each counts a slice of the
// radix keys.
template <class Key, class Count, u32 Threads, u32 Slice, u32 Copies>
struct CountValues {
  static constexpr u32 kSlices = kKeyValues<Key> / Slice;
  static_assert(kKeyValues<Key> % Slice == 0);

  using Params = CountingParams<Key, Count>;
  using Local = Counters<Slice + (kSlices > 1), Threads, Copies>;  // The last takes the other slices' keys.

  static void run(const Params& p, Local& counters) {
    const u32 first_value = group_id() % kSlices * Slice, part = group_id() / kSlices, row = part / p.parts;
    const u64 begin = u64(part % p.parts) * p.part_size;
    const u32 flip = p.order.flip ^ first_value;
    counters.clear();
    barrier();
    for_each_key<Threads, kLoadsInFlight>(
        p.keys.template row<Key>(row) + begin, min<u64>(p.length - begin, p.part_size),
        [&](u32 key, u32) { counters.count(kSlices > 1 ? min(key ^ flip, Slice) : key ^ flip); });
    barrier();
    counters.add_to(p.counts_of(row) + first_value, Slice);
  }
};

// One group per row. Each sub-group takes a stretch of the counts.
template <class Key, class Count, u32 Threads>
struct SumCounts {
  static constexpr u32 kSteps = kKeyValues<Key> / Threads;
  static_assert(kKeyValues<Key> % Threads == 0);

  using Params = CountingParams<Key, Count>;
  using Local = GroupScan<Count, Threads>;

  static void run(const Params& p, Local& scan) {
    Count* counts = p.counts_of(group_id()) + subgroup_id() * kSteps * kLanes + lane_id();
    Count own = 0;
    for (u32 step = 0; step < kSteps; ++step) own += counts[step * kLanes];
    Count before = shuffle(scan.exclusive_sum(own), 0);
    for (u32 step = 0; step < kSteps; ++step) {
      const Count end = counts[step * kLanes] = before + subgroup_inclusive_sum(counts[step * kLanes]);
      before = shuffle(end, kLanes - 1);
    }
  }
};

template <class Key, class Count, u32 Threads>
class WriteValues {
 public:
  using Params = CountingParams<Key, Count>;
  struct Local {};

  static void run(const Params& p, Local&) {
    const u32 row = group_id() / p.parts;
    const u64 begin = u64(group_id() % p.parts) * p.part_size;
    Key* keys = p.sorted_keys.template row<Key>(row) + begin;
    const VectorRun<Key> run(keys, min<u64>(p.length - begin, p.part_size));
    for (u32 loose = thread_id(); loose < run.loose_keys(); loose += Threads) {
      keys[run.loose_index(loose)] = WriteValues(p, row).key_at(begin + run.loose_index(loose));
    }
    // A sub-group stays in one stretch, where the key seldom changes.
    constexpr u32 kWidth = min(Threads, kLanes);
    const u32 stretch = divide_up(run.vectors, Threads) * kWidth, first = subgroup_id() * stretch;
    WriteValues cursor(p, row);
    for (u32 vector = first + lane_id(); vector < min(first + stretch, run.vectors); vector += kWidth) {
      reinterpret_cast<Bytes16*>(keys + run.head)[vector] = cursor.vector_at(begin + run.index_of(vector));
    }
  }

 private:
  const Count* ends_;
  u32 flip_;
  u32 radix_key_ = 0;
  Count end_;

  WriteValues(const Params& p, u32 row) : ends_(p.counts_of(row)), flip_(p.order.flip), end_(ends_[0]) {}

  // Places must not decrease. The steps double until they pass the place's radix key, then halve.
  DPSORT_INLINE u32 key_at(Count place) {
    if (place >= end_) {
      const auto passes = [&](u32 step) { return ends_[min(radix_key_ + step, kKeyValues<Key> - 1)] > place; };
      u32 step = 1;
      for (; !passes(step); step *= 2) radix_key_ += step;
      while (step /= 2) radix_key_ += passes(step) ? 0 : step;
      end_ = ends_[++radix_key_];
    }
    return radix_key_ ^ flip_;
  }

  DPSORT_INLINE Bytes16 vector_at(Count place) {
    const u32 word = key_at(place) * (~0u / (kKeyValues<Key> - 1));
    if (place + kKeysPerVector<Key> <= end_) return {{word, word, word, word}};
    Bytes16 vector = {};
    DPSORT_UNROLL
    for (u32 each = 0; each < 4; ++each) {
      DPSORT_NO_UNROLL
      for (u32 shift = 0; shift < 32; shift += kBitsIn<Key>) vector.words[each] |= key_at(place++) << shift;
    }
    return vector;
  }
};

}  // namespace dpsort
