// The way out for a bucket that is too long for the chip, in a sort too short to afford onesweep's empty launches:
// one work-group sorts it by radix passes between home and spare. It is slow, and splitters make it rare.
#pragma once

#include "core/fill.hpp"
#include "core/key_order.hpp"
#include "sort/ranking.hpp"
#include "sort/segments.hpp"

namespace dpsort {

template <class Order, class Value, u32 Threads, u32 Items>
class LoneSort {
 public:
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;

  struct Params {
    const Segment* segments;
    const TablesInUse* in_use;
    Order order;
    bool widen_values;
  };
  struct Local {
    DigitRanking<Threads, kDigitBits> ranking;
    GroupScan<u32, kDigitValues> scan;
    u32 counts[kDigitValues];
    u32 slot_to_place[kDigitValues];
    u32 varying_passes;
  };

  static bool has_work(const Params& p) { return p.in_use->segments > 0; }

  static void run(const Params& p, Local& local, u32 group = group_id(), u32 groups = group_count()) {
    for (u32 index = group; index < p.in_use->segments; index += groups) {
      LoneSort(p, local, p.segments[index]).sort();
    }
  }

 private:
  const Params& p_;
  Local& local_;
  const Segment& bucket_;
  const u32 size_;

  LoneSort(const Params& p, Local& local, const Segment& bucket)
      : p_(p), local_(local), bucket_(bucket), size_(bucket.length) {}

  // The bucket starts at home or in the spare, and the last pass must go from the spare to home. Passes beyond those
  // that are needed repeat the last digit, and so only move the keys.
  DPSORT_INLINE void sort() {
    u32 digits = varying_passes() | 1;
    const bool starts_in_spare = bucket_.keys.source == bucket_.keys.spare;
    u32 shift = 0;
    DPSORT_NO_UNROLL
    for (u32 left = count_ones(digits) + (count_ones(digits) % 2 != starts_in_spare); left > 0; --left) {
      if (digits) shift = count_ones(~digits & (digits - 1)) * kDigitBits;
      digits &= digits - 1;
      partition(shift, left - 1);
    }
  }

  DPSORT_INLINE u32 varying_passes() {
    const Key* keys = global_pointer<const Key>(bucket_.keys.source);
    if (thread_id() == 0) local_.varying_passes = 0;
    barrier();
    RadixKey varying_bits = 0;
    for (u32 place = thread_id(); place < size_; place += Threads) {
      varying_bits |= p_.order.radix_key(keys[place]) ^ p_.order.radix_key(keys[0]);
    }
    local_or(&local_.varying_passes, nonzero_digits<kDigitBits>(varying_bits));
    barrier();
    return local_.varying_passes;
  }

  DPSORT_INLINE void partition(u32 shift, u32 passes_after) {
    const Key* keys = global_pointer<const Key>(bucket_.keys.written_by(passes_after + 1));
    const auto digit_of = [&](RadixKey key) { return digit_at(p_.order.radix_key(key), shift); };
    fill<Threads>(local_.counts, kDigitValues);
    barrier();
    for (u32 place = thread_id(); place < size_; place += Threads) local_add(local_.counts + digit_of(keys[place]), 1);
    barrier();
    u32 next_place = local_.scan.exclusive_sum(thread_id() < kDigitValues ? local_.counts[thread_id()] : 0);
    DPSORT_NO_UNROLL
    for (u32 begin = 0; begin < size_; begin += Threads * Items) {
      move_tile(keys, begin + subgroup_id() * kLanes * Items + lane_id(), passes_after, next_place, digit_of);
    }
  }

  // What a short tile lacks counts as the last digit. `next_place` is that of this thread's digit.
  template <class DigitOf>
  DPSORT_INLINE void move_tile(const Key* keys, u32 first, u32 passes_after, u32& next_place, DigitOf digit_of) {
    RadixKey held[Items];
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) held[item] = keys[lesser(first + item * kLanes, size_ - 1)];
    const auto digit = [&](u32 item) { return first + item * kLanes < size_ ? digit_of(held[item]) : kLastDigit; };
    local_.ranking.clear();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) local_.ranking.count(digit(item));
    barrier();
    const u32 bin_size = local_.ranking.bin_size(), bin_start = local_.ranking.open_bins(bin_size, Threads * Items);
    if (local_.ranking.owns_digit()) local_.slot_to_place[thread_id()] = next_place - bin_start;
    next_place += bin_size;
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 place = local_.slot_to_place[digit(item)] + local_.ranking.claim_by_ballots(digit(item));
      if (first + item * kLanes >= size_) continue;
      global_pointer<Key>(bucket_.keys.written_by(passes_after))[place] = held[item];
      if constexpr (!kIsNothing<Value>) {
        const Value value = global_pointer<Value>(bucket_.values.written_by(passes_after + 1))[first + item * kLanes];
        deliver_value(bucket_.values.written_by(passes_after), place, value, p_.widen_values && passes_after == 0);
      }
    }
    barrier();
  }
};

}  // namespace dpsort
