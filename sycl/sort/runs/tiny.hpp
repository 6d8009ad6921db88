// Sorts runs of a few dozen keys. A sub-group takes up to 32 runs and spreads their keys over its lanes, so none
// idles however the lengths vary. Each key then counts the keys of its run that come before it.
#pragma once

#include "sort/runs/run_source.hpp"

namespace dpsort {

template <class Order, class Value, u32 Threads, u32 Items>
class TinySort {
  static_assert(kIsWholeSubgroups<Threads>);

 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  struct Params : RunParams<Order> {
    u32 longest;  // Longer runs are passed over.
    u32 runs_per_subgroup;
  };
  struct alignas(16) Quad {
    RadixKey radix_keys[4];
  };
  struct alignas(16) Run {
    u64 keys;
    u64 sorted_keys;
    u32 first_key;  // Among the keys of all the sub-group's runs.
    u16 first_quad;
    u16 quads;
    u64 first_index;
    u64 values;
    u64 sorted_values;
  };
  struct Share {
    Quad quads[kLanes * Items / 4 + kLanes];  // Each run starts a quad, and pads its last with the worst radix key.
    Run runs[kLanes];                         // Those that have keys.
  };
  struct Local {
    Share shares[Threads / kLanes];
  };

  static void run(const Params& p, Local& local) {
    const Offsets& offsets = p.runs.offsets;
    const u64 count = offsets.present() ? offsets.segments : p.runs.columns.rows;
    const u64 runs_per_group = p.runs_per_subgroup * (Threads / kLanes);
    for (u64 first = group_id() * runs_per_group; first < count; first += group_count() * runs_per_group) {
      const u64 number = first + subgroup_id() * p.runs_per_subgroup + lane_id();
      Segment own{};
      if (lane_id() < p.runs_per_subgroup && number < count)
        own = offsets.present() ? offsets.segment(p.runs.columns, number) : p.runs.columns.row(number);
      TinySort(p, local.shares[subgroup_id()], own).sort();
    }
  }

 private:
  static constexpr u32 kWindow = kLanes * Items;

  const Params& p_;
  Share& share_;
  u32 size_;  // These four are of this lane's own run.
  u32 first_key_;
  u32 first_quad_;
  u32 quads_;
  RadixKey keys_[Items] = {};
  Value values_[Items] = {};
  u32 owners_[Items];

  DPSORT_INLINE TinySort(const Params& p, Share& share, const Segment& own)
      : p_(p), share_(share), size_(own.length <= p.longest ? own.length : 0), quads_(divide_up(size_, 4u)) {
    const u32 both = quads_ << 16 | size_, before = subgroup_inclusive_sum(both) - both;
    first_key_ = before & 0xFFFF;
    first_quad_ = before >> 16;
    const u32 slot = popcount(ballot(size_ > 0) & lanes_below());
    if (size_ == 0) return;
    share.runs[slot] = {own.keys.source, own.keys.output, first_key_,        u16(first_quad_),
                        u16(quads_),     own.first_index, own.values.source, own.values.output};
  }

  // Takes as many whole runs at a time as the window holds.
  DPSORT_INLINE void sort() {
    const u32 total = subgroup_max(first_key_ + size_);
    for (u32 begin = 0, end; begin < total; begin = end) {
      const bool is_taken = size_ > 0 && first_key_ >= begin && first_key_ + size_ <= begin + kWindow;
      end = subgroup_max(is_taken ? first_key_ + size_ : 0);
      const u32 skipped_quads = subgroup_min(is_taken ? first_quad_ : ~0u);
      if (is_taken) share_.quads[first_quad_ + quads_ - 1 - skipped_quads] = {{kWorst, kWorst, kWorst, kWorst}};
      subgroup_barrier();
      load(begin, end);
      share_ranks(begin, end, skipped_quads);
      subgroup_barrier();
      write_out(begin, end, skipped_quads);
      subgroup_barrier();
    }
  }

  static constexpr RadixKey kWorst = ~RadixKey(0);

  // Calls visit(item, run, place in it) for this lane's keys.
  template <class Visit>
  DPSORT_INLINE void for_each_item(u32 begin, u32 end, Visit visit) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 key = begin + item * kLanes + lane_id();
      if (key < end) visit(item, share_.runs[owners_[item]], key - share_.runs[owners_[item]].first_key);
    }
  }

  DPSORT_INLINE void load(u32 begin, u32 end) {
    u32 started = popcount(ballot(size_ > 0 && first_key_ < begin));
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 lane = first_key_ - (begin + item * kLanes);
      const u32 starts = subgroup_or(size_ > 0 && lane < kLanes ? 1u << lane : 0);
      owners_[item] = started + popcount(starts & (2 * lanes_below() + 1)) - 1;
      started += popcount(starts);
    }
    for_each_item(begin, end, [&](u32 item, const Run& run, u32 place) {
      keys_[item] = global_pointer<const Key>(run.keys)[place];
      if constexpr (!kIsNothing<Value>) values_[item] = value_at<Value>(run.values, run.first_index, place);
    });
  }

  DPSORT_INLINE void share_ranks(u32 begin, u32 end, u32 skipped_quads) {
    for_each_item(begin, end, [&](u32 item, const Run& run, u32 place) {
      share_.quads[run.first_quad - skipped_quads + place / 4].radix_keys[place % 4] = p_.order.radix_key(keys_[item]);
    });
  }

  DPSORT_INLINE void write_out(u32 begin, u32 end, u32 skipped_quads) {
    for_each_item(begin, end, [&](u32 item, const Run& run, u32 place) {
      const Quad* quads = share_.quads + (run.first_quad - skipped_quads);
      const u32 earlier = count_earlier(quads, run.quads, p_.order.radix_key(keys_[item]), place);
      if (!p_.runs.wanted.holds(earlier, p_.runs.columns.length)) return;
      const u32 slot = earlier - p_.runs.wanted.skipped;
      if (kIsNothing<Value> || p_.runs.columns.keep_keys) global_pointer<Key>(run.sorted_keys)[slot] = keys_[item];
      if constexpr (!kIsNothing<Value>) {
        deliver_value(run.sorted_values, slot, values_[item], p_.runs.columns.widens_values());
      }
    });
  }

  // Equal keys count in the quads before the key's own, and before it in that one.
  static DPSORT_INLINE u32 count_earlier(const Quad* quads, u32 count, RadixKey radix_key, u32 place) {
    const u32 own = place / 4, end = radix_key == 0 ? own : count;
    const Quad nearest = quads[own];
    u32 earlier = 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 other = 0; other < 3; ++other) earlier += other < place % 4 && nearest.radix_keys[other] == radix_key;
    DPSORT_NO_UNROLL
    for (u32 number = 0; number < end; ++number) {
      const Quad quad = quads[number];
      DPSORT_ALWAYS_UNROLL
      for (const RadixKey other : quad.radix_keys)
        count_if_at_most(earlier, other, RadixKey(number < own ? radix_key : radix_key - 1));
    }
    return earlier;
  }
};

}  // namespace dpsort
