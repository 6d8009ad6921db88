// One work-group sorts each run in local memory: by interpolation, or by radix where keys are too crowded for that.
//
//   local memory:  | keys, as read | values, as read | words | bins, or the radix sort's cursors |
#pragma once

#include "core/stream.hpp"
#include "sort/runs/interpolation.hpp"
#include "sort/runs/radix.hpp"
#include "sort/runs/run_source.hpp"

namespace dpsort {

// Without `HoldsValues`, any values are the places themselves. With `Gathers`, buckets may be scattered.
template <class Order, class Value, bool HoldsValues, bool Gathers, u32 Threads, u32 Items>
class OnChipSort {
 public:
  using Key = typename Order::Key;
  using Rank = typename Order::Rank;
  using Estimates = Interpolation<Rank, Threads, Items>;

  using Params = RunParams<Order>;
  struct Local {
    Run runs[2];  // This one and the next.
    alignas(16) Key keys[Threads * Items];
    alignas(16) Value values[HoldsValues ? Threads * Items : 1];
    OrderWords<Threads, Items> words;
    union {
      typename Estimates::Local estimates;
      LocalRadixSort<Threads, Items> radix;
    };
    GroupRange<Rank, Threads> range;
  };

  static void run(const Params& p, Local& local) {
    const u32 count = p.runs.count();
    if (group_id() >= count) return;
    if (thread_id() == 0) local.runs[0] = p.runs.template run_at<Gathers>(group_id());
    u32 turn = 0;
    for (u32 next = group_id() + group_count(); next < count + group_count(); next += group_count(), turn ^= 1) {
      barrier();
      OnChipSort sorter(p, local, local.runs[turn]);
      const WordFormat format = sorter.order();
      if (thread_id() == Threads - 1 && next < count)
        ask_for(local.runs[turn ^ 1] = p.runs.template run_at<Gathers>(next));
      sorter.write_out(format);
    }
  }

 private:
  const Params& p_;
  Local& local_;
  const Run& run_;
  const u32 size_;
  RankRange<Rank> range_;

  OnChipSort(const Params& p, Local& local, const Run& run) : p_(p), local_(local), run_(run), size_(run.length) {}

  // A segment's buckets are sorted at about the same time, so together they ask for all of it.
  static void ask_for(const Run& run) {
    prefetch_items(global_pointer<const Key>(run.keys.source) + run.begin, run.length);
    if (HoldsValues && run.values.source)
      prefetch_items(global_pointer<const Value>(run.values.source) + run.begin, run.length);
  }

  DPSORT_INLINE WordFormat order() {
    Rank ranks[Items];
    if (Gathers && run_.scattered.tiles) {
      u32* marks = &local_.words[0];
      run_.scattered.template mark<Threads, Items>(p_.runs.bin_starts, size_, marks, local_.estimates.scan);
      load(ranks, [&](u32 place) { return ScatteredRun::source_of(marks, place, size_); });
    } else {
      load(ranks, [&](u32 place) { return lesser(place, size_ - 1); });
    }
    range_ = local_.range.join(keep_keys_and_rank(ranks));
    const auto ranks_at = [&](u32 place) { return rank_at(place); };
    if (range_.low < range_.high) {  // Equal keys take the radix sort no pass.
      Estimates estimates(local_.estimates, ranks, range_, size_);
      if (estimates.sort(local_.words, ranks_at)) return estimates.format();
    }
    return local_.radix.sort(local_.words, size_, ranks_at);
  }

  DPSORT_INLINE void write_out(const WordFormat& format) const {
    if constexpr (kIsNothing<Value> && Order::kInvertible) {
      if (format.rank_shift && p_.order.is_one_to_one(range_.low, range_.high)) return write_from_ranks(format);
    }
    if (format.may_tie) {
      write_out(format, [&](u32 slot) { return slot_among_ties(format, slot); });
    } else {
      write_out(format, [](u32 slot) { return slot; });
    }
  }

  Rank rank_at(u32 place) const { return p_.order.rank(local_.keys[place]); }

  // Places past the run's end repeat one of its keys.
  template <class SourceOf>
  DPSORT_INLINE void load(Rank (&keys)[Items], SourceOf source_of) const {
    const Key* key_source = global_pointer<const Key>(run_.keys.source);
    const Value* value_source = global_pointer<const Value>(run_.values.source);
    const bool has_values = HoldsValues && run_.values.source != 0;
    Value values[Items] = {};
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 source = source_of(Estimates::place_of(item));
      keys[item] = key_source[source];
      if (has_values) values[item] = value_source[source];
    }
    if (!has_values) return;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) local_.values[Estimates::place_of(item)] = values[item];
  }

  DPSORT_INLINE RankRange<Rank> keep_keys_and_rank(Rank (&keys)[Items]) const {
    local_.estimates.clear();
    RankRange<Rank> own;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      local_.keys[Estimates::place_of(item)] = keys[item];
      own.include(keys[item] = p_.order.rank(keys[item]));
    }
    return own;
  }

  // Words that tie lie in the order of their places, so only unequal keys among them have to pass each other.
  DPSORT_INLINE u32 slot_among_ties(const WordFormat& format, u32 slot) const {
    auto& words = local_.words;
    const u32 word = words[slot];
    if (!(format.ties(word, words.before(slot)) | format.ties(word, words[slot + 1]))) return slot;
    const Rank rank = rank_at(word & format.place_mask);
    u32 target = slot;
    DPSORT_NO_UNROLL
    for (u32 other = slot; other > 0 && format.ties(word, words.before(other)); --other) {
      target -= rank_at(words.before(other) & format.place_mask) > rank;
    }
    DPSORT_NO_UNROLL
    for (u32 other = slot + 1; other < size_ && format.ties(word, words[other]); ++other) {
      target += rank_at(words[other] & format.place_mask) < rank;
    }
    return target;
  }

  // Sub-groups take aligned stretches of the result, so that each store fills whole cache lines.
  template <class Visit>
  DPSORT_INLINE void for_each_slot(Visit visit) const {
    const u32 first = thread_id() - run_.keys.home / sizeof(Key) % kLanes;
    if (first < size_) visit(first);
    for (u32 slot = first + Threads; slot < size_; slot += Threads) visit(slot);
  }

  DPSORT_INLINE void write_from_ranks(const WordFormat& format) const {
    Key* keys = global_pointer<Key>(run_.keys.home);
    for_each_slot(
        [&](u32 slot) { keys[slot] = p_.order.key_of(range_.low + (local_.words[slot] >> format.rank_shift)); });
  }

  template <class FinalSlot>
  DPSORT_INLINE void write_out(const WordFormat& format, FinalSlot final_slot) const {
    Key* keys = global_pointer<Key>(run_.keys.home);
    const u64 values = run_.values.home, first_index = run_.first_index;
    const bool makes_indices = !HoldsValues || run_.values.source == 0;
    const bool keeps_keys = run_.keeps_keys, widens_values = run_.widens_values;
    for_each_slot([&](u32 slot) {
      const u32 place = format.place(local_.words[slot]), target = final_slot(slot);
      if (kIsNothing<Value> || keeps_keys) keys[target] = local_.keys[place];
      if constexpr (!kIsNothing<Value>) {
        const Value value = makes_indices ? index_as<Value>(first_index + place) : local_.values[place];
        deliver_value(values, target, value, widens_values);
      }
    });
  }
};

}  // namespace dpsort
