// One work-group sorts each run in local memory: by interpolation, or by merging where keys are too clustered for that.
//
//   local memory:  | keys, as read | values, as read | words | bins |
#pragma once

#include "core/debug.hpp"
#include "core/stream.hpp"
#include "sort/merge_sort.hpp"
#include "sort/runs/interpolation.hpp"
#include "sort/runs/run_source.hpp"
#include "sort/runs/ties.hpp"

namespace dpsort {

// Without `HoldsValues`, any values are the places themselves. With `Gathers`, buckets may be scattered.
template <class Order, class Value, bool HoldsValues, bool Gathers, u32 Threads, u32 Items>
class OnChipSort {
 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  using Estimates = Interpolation<RadixKey, Threads, Items>;

  using Params = RunParams<Order>;
  struct Local {
    Run runs[3];  // This one and the next two.
    alignas(16) Key keys[Threads * Items];
    alignas(16) Value values[HoldsValues ? Threads * Items : 1];
    OrderWords<Threads, Items> words;
    typename Estimates::Local estimates;
    GroupRange<RadixKey, Threads> range;
  };

  // Runs are looked up two turns ahead, so that their keys can be prefetched one turn ahead.
  static void run(const Params& p, Local& local) {
    const u32 count = p.runs.count();
    if (group_id() >= count) return;
    const auto look_up = [&](u32 number) { return number < count ? p.runs.template run_at<Gathers>(number) : Run{}; };
    if (thread_id() < 2) local.runs[thread_id()] = look_up(group_id() + thread_id() * group_count());
    barrier();
    Stretch stretch = Gathers ? local.runs[0].scattered.stretch(p.runs.bin_starts, thread_id()) : Stretch{};
    for (u32 number = group_id(), turn = 0; number < count; number += group_count(), turn = (turn + 1) % 3) {
      OnChipSort sorter(p, local, local.runs[turn]);
      const Run& next = local.runs[(turn + 1) % 3];
      RadixKey radix_keys[Items];
      sorter.load(radix_keys, stretch);
      if constexpr (Gathers) stretch = next.scattered.stretch(p.runs.bin_starts, thread_id());
      const WordFormat format = sorter.order(radix_keys);
      prefetch_run(p, next, stretch);
      if (thread_id() == Threads - 1) local.runs[(turn + 2) % 3] = look_up(number + 2 * group_count());
      sorter.write_out(format);
      barrier();
    }
  }

 private:
  const Params& p_;
  Local& local_;
  const Run& run_;
  const u32 size_;
  KeyRange<RadixKey> range_;

  OnChipSort(const Params& p, Local& local, const Run& run) : p_(p), local_(local), run_(run), size_(run.length) {}

  auto radix_key_at() const {
    return [this](u32 place) { return p_.order.radix_key(local_.keys[place]); };
  }

  static DPSORT_INLINE void prefetch_run(const Params& p, const Run& run, Stretch stretch) {
    const Key* keys = global_pointer<const Key>(run.keys.source);
    const Value* values = global_pointer<const Value>(run.values.source);
    if (Gathers && stretch.length() > 0) {
      const u32 first = thread_id() * p.runs.bin_starts.tile_size + stretch.start();
      const u32 count = run.is_piece ? 0 : stretch.length();
      prefetch_few(keys + first, count);
      if constexpr (HoldsValues) prefetch_few(values + first, count);
    } else if (thread_id() == 0 && run.scattered.tiles == 0) {
      prefetch_items(keys, run.length);
      if (HoldsValues && values) prefetch_items(values, run.length);
    }
  }

  DPSORT_INLINE void load(RadixKey (&keys)[Items], Stretch own_stretch) const {
    if (Gathers && run_.scattered.tiles) {
      u32* marks = &local_.words[0];
      run_.scattered.template mark<Threads, Items>(p_.runs.bin_starts, own_stretch, size_, marks,
                                                   local_.estimates.scan);
      load_from(keys, [&](u32 place) { return ScatteredRun::source_of(marks, place, size_); });
    } else {
      load_from(keys, [&](u32 place) { return min(place, size_ - 1); });
    }
  }

  DPSORT_INLINE WordFormat order(RadixKey (&radix_keys)[Items]) {
    DPSORT_ASSERT(size_ <= Threads * Items);
    range_ = local_.range.join(keep_and_convert(radix_keys));
    if (range_.low == range_.high || (Gathers && run_.is_piece)) return local_.words.leave_as_they_are(size_);
    Estimates estimates(local_.estimates, radix_keys, range_, size_);
    if (!estimates.sort(local_.words, radix_key_at())) {
      merge_sort_places<Items>(&local_.words[0], size_, radix_key_at());
      return WordFormat::of_places();
    }
    const WordFormat format = estimates.format();
    if (format.may_tie)
      Ties<Threads, Items, decltype(radix_key_at())>(local_.words, format, size_, radix_key_at()).mend();
    return format;
  }

  DPSORT_INLINE void write_out(const WordFormat& format) const {
    if constexpr (kIsNothing<Value> && Order::kInvertible) {
      if (format.key_shift && p_.order.is_one_to_one(range_.low, range_.high)) return write_from_words(format);
    }
    write_from_places(format);
  }

  // Places past the run's end repeat one of its keys.
  template <class SourceOf>
  DPSORT_INLINE void load_from(RadixKey (&keys)[Items], SourceOf source_of) const {
    const Key* key_source = global_pointer<const Key>(run_.keys.source);
    const Value* value_source = global_pointer<const Value>(run_.values.source);
    const bool has_values = HoldsValues && run_.values.source != 0;
    Value values[Items] = {};
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 source = source_of(Estimates::place_of(item));
      keys[item] = key_source[source];
      if (has_values) values[item] = value_source[source];
#ifdef DPSORT_SHORT_OF_REGISTERS
      if (item % 4 == 3) subgroup_barrier();  // Or Intel's compiler works out all the addresses first, and spills them.
#endif
    }
    if (!has_values) return;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) local_.values[Estimates::place_of(item)] = values[item];
  }

  DPSORT_INLINE KeyRange<RadixKey> keep_and_convert(RadixKey (&keys)[Items]) const {
    local_.estimates.clear();
    KeyRange<RadixKey> own;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      local_.keys[Estimates::place_of(item)] = keys[item];
      own.include(keys[item] = p_.order.radix_key(keys[item]));
    }
    return own;
  }

  // Sub-groups take aligned stretches of the result, so that each store fills whole cache lines.
  template <class Visit>
  DPSORT_INLINE void for_each_slot(Visit visit) const {
    const u32 first = thread_id() - run_.keys.output / sizeof(Key) % kLanes;
    if (first < size_) visit(first);
    for (u32 slot = first + Threads; slot < size_; slot += Threads) visit(slot);
  }

  DPSORT_INLINE void write_from_words(const WordFormat& format) const {
    Key* keys = global_pointer<Key>(run_.keys.output);
    for_each_slot(
        [&](u32 slot) { keys[slot] = p_.order.key_of(range_.low + (local_.words[slot] >> format.key_shift)); });
  }

  DPSORT_INLINE void write_from_places(const WordFormat& format) const {
    Key* keys = global_pointer<Key>(run_.keys.output);
    const u64 values = run_.values.output, first_index = run_.first_index;
    const bool makes_indices = !HoldsValues || run_.values.source == 0;
    const bool keeps_keys = run_.keeps_keys, widens_values = run_.widens_values;
    for_each_slot([&](u32 slot) {
      if (!p_.runs.wanted.holds(slot, size_)) return;
      const u32 place = format.place(local_.words[slot]), target = slot - p_.runs.wanted.skipped;
      DPSORT_ASSERT(place < size_);
      if (kIsNothing<Value> || keeps_keys) keys[target] = local_.keys[place];
      if constexpr (!kIsNothing<Value>) {
        const Value value = makes_indices ? index_as<Value>(first_index + place) : local_.values[place];
        deliver_value(values, target, value, widens_values);
      }
    });
  }
};

}  // namespace dpsort
