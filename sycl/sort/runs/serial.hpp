// One work-item of a CPU sorts each run. It sorts the keys' positions in its cache, and then gathers keys and values,
// so that the output is written in order.
//
// The first sort goes by a prefix of the keys. Where keys that share a prefix are still out of order, their stretch is
// sorted again, by a prefix of its own narrower range.
#pragma once

#include "sort/runs/run_source.hpp"
#include "sort/runs/serial_permutation.hpp"

namespace dpsort {

template <class Order, class Value, u32 Capacity>
class SerialSort {
 public:
  using Params = RunParams<Order>;
  struct Local {};

  static void run(const Params& params, Local&) {
    const Params p = params;  // A private copy, which no store can be suspected of changing.
    Permutation permutation;
    // Short runs share cache lines, so a group takes a batch of neighbours. Many batches even out the work.
    const u64 count = p.runs.count(), batch = clamped<u64>(count / group_count() / kLeastBatches, 1, kLongestBatch);
    for (u64 first = group_id() * batch; first < count; first += group_count() * batch) {
      for (u64 number = first, end = min(first + batch, count); number < end; ++number) {
        sort(p, permutation, p.runs.at(number));
      }
    }
  }

 private:
  using Key = typename Order::Key;
  static constexpr bool kHasValues = !kIsNothing<Value>;
  using Permutation = SerialPermutation<Order, Capacity, kHasValues>;
  static constexpr u32 kMostLevels = divide_up(kBitsIn<typename Order::RadixKey>, Permutation::kShortestPrefix);
  static constexpr u32 kSearchStep = 32;
  static constexpr u32 kLeastBatches = 16;
  static constexpr u32 kLongestBatch = 256;

  struct Stretch {
    u32 begin;
    u32 end;
  };

  // A stretch that is in the order of a prefix.
  struct Level : Stretch {
    typename Permutation::Prefix prefix;
  };

  static DPSORT_INLINE void sort(const Params& p, Permutation& permutation, const Segment& run) {
    const u64 keys = gather_source<Key>(run, run.keys);
    const u64 values = kHasValues ? gather_source<Value>(run, run.values) : 0;
    sort_keys(p.order, permutation, global_pointer<const Key>(keys), run, p.runs.columns.keep_keys);
    if constexpr (sizeof(Value) == 4) {
      if (p.runs.columns.widens_values()) return gather_values<u64>(permutation, values, run);
    }
    if constexpr (kHasValues) gather_values<Value>(permutation, values, run);
  }

  // A gather can't work in place, so a column that lies in one of the outputs is first copied to its alternate buffer.
  template <class Item>
  static DPSORT_INLINE u64 gather_source(const Segment& run, const Buffers& column) {
    if (column.source != run.keys.output && column.source != run.values.output) return column.source;
    const Item* from = global_pointer<const Item>(column.source);
    Item* to = global_pointer<Item>(column.alternate);
    for (u64 place = 0; place < run.length; ++place) to[place] = from[place];
    return column.alternate;
  }

  // Sorts the permutation. The keys' output gets them in order if they are kept, or as far as needed to find descents.
  static DPSORT_INLINE void sort_keys(const Order order, Permutation& permutation, const Key* source,
                                      const Segment& run, bool keeps_keys) {
    Key* sorted = global_pointer<Key>(run.keys.output);
    Level levels[kMostLevels];
    u32 depth = 0;
    Stretch next{0, u32(run.length)};
    permutation.reset(next.end);
    do {
      const Key* keys = depth == 0 ? source : sorted + next.begin;
      const auto prefix = permutation.sort(order, keys, next.begin, next.end - next.begin);
      if (prefix.replaces_positions) {
        if constexpr (Order::kInvertible) {
          for (u64 place = next.begin; place < next.end; ++place) {
            sorted[place] = permutation.key_at(order, prefix, place);
          }
        }
      } else if (keeps_keys || !prefix.is_whole) {
        gather(permutation, source, sorted, next);
      }
      u32 place = next.end;
      if (!prefix.is_whole) {
        DPSORT_ASSERT(depth < kMostLevels);
        levels[depth++] = {next, prefix};
        place = next.begin + 1;
      }
      for (; depth > 0; --depth) {
        const Level& level = levels[depth - 1];
        place = first_descent(order, sorted, place, level.end);
        if (place == level.end) continue;
        next = keys_with_prefix_of(order, sorted, place, level);
        break;
      }
    } while (depth > 0);
  }

  // The first place from `place` on whose key is less than the one before, or else `end`.
  static DPSORT_INLINE u32 first_descent(const Order order, const Key* keys, u32 place, u32 end) {
    const auto descends = [&](const Key* key) { return order.radix_key(key[0]) < order.radix_key(key[-1]); };
    for (u32 steps = (end - place) / kSearchStep; steps > 0; --steps, place += kSearchStep) {
      u32 descents = 0;
      for (u32 each = 0; each < kSearchStep; ++each) descents |= u32(descends(keys + place + each)) << each;
      if (descents) return place + trailing_zeros(descents);
    }
    while (place < end && !descends(keys + place)) ++place;
    return place;
  }

  static DPSORT_INLINE Stretch keys_with_prefix_of(const Order order, const Key* keys, u32 place, const Level& level) {
    const auto prefix_at = [&](u32 other) { return level.prefix.of(order.radix_key(keys[other])); };
    const u32 shared = prefix_at(place);
    Stretch stretch{place - 1, place + 1};
    while (stretch.begin > level.begin && prefix_at(stretch.begin - 1) == shared) --stretch.begin;
    while (stretch.end < level.end && prefix_at(stretch.end) == shared) ++stretch.end;
    return stretch;
  }

  template <class Stored>
  static DPSORT_INLINE void gather_values(const Permutation& permutation, u64 source, const Segment& run) {
    Stored* sorted = global_pointer<Stored>(run.values.output);
    if (source) {
      load_into_cache(source, run.length * sizeof(Value));
      return gather(permutation, global_pointer<const Value>(source), sorted, {0, u32(run.length)});
    }
    for (u64 place = 0; place < run.length; ++place) {
      sorted[place] = index_as<Value>(run.first_index + permutation.position_at(place));
    }
  }

  template <class Item, class Stored>
  static DPSORT_INLINE void gather(const Permutation& permutation, const Item* from, Stored* to, Stretch stretch) {
    DPSORT_UNROLL_BY_4
    for (u64 place = stretch.begin; place < stretch.end; ++place) to[place] = from[permutation.position_at(place)];
  }
};

}  // namespace dpsort
