// A partition's digit: a map from radix keys to buckets that never decreases, chosen for one segment's keys.
//
// Evenly spread keys get a line, which costs a multiplication. Any others get splitters from a sorted sample, as in a
// sample sort, so that the buckets are even whatever the keys. A common key gets a bucket to itself, between the
// splitters key - 1 and key. The sweep is stable, so that bucket needs no more sorting.
#pragma once

#include "core/digits.hpp"

namespace dpsort {

// Keys beyond the ends fall in the end buckets.
template <class RadixKey>
struct DigitLine {
  RadixKey low;
  RadixKey span;
  u32 shift;
  u32 slope;

  static DigitLine through(RadixKey low, RadixKey high, u32 digits) {
    const RadixKey span = max<RadixKey>(high - low, digits);
    const u32 shift = max(kBitsIn<RadixKey> - leading_zeros(span), 32u) - 32;
    return {low, span, shift, u32((u64(digits) << 32) / (u64(span >> shift) + 1))};
  }

  u32 digit(RadixKey radix_key) const {
    const RadixKey within = min(max(radix_key, low) - low, span);
    return multiply_high(sizeof(RadixKey) == 4 ? within : within >> shift, slope);
  }
};

// A search notes the turns that it takes, the first in the lowest bit: that costs one predicated instruction a level.
// Reversed, they are the digit.
template <class RadixKey, u32 Bits>
struct SplitterTree {
  static constexpr u32 kDigits = 1 << Bits;

  alignas(16) RadixKey nodes[kDigits];  // Level by level from node 1, and within a level by the turns that lead there.

  u32 digit(RadixKey radix_key) const {
    u32 offset = 0;  // In bytes, which spares a shift.
    DPSORT_ALWAYS_UNROLL
    for (u32 level = 0; level < Bits; ++level) {
      const RadixKey splitter =
          *reinterpret_cast<const RadixKey*>(reinterpret_cast<const u8*>(nodes + (1 << level)) + offset);
      set_bits_if(splitter < radix_key, offset, sizeof(RadixKey) << level);
    }
    return reversed_bits<Bits>(offset / sizeof(RadixKey));
  }

  // Sets a bucket's highest radix key. That is the last of its share of the sorted sample, but where a key ends several
  // shares, the first gives way to it.
  template <class LastOfShare>
  DPSORT_INLINE void set_splitter(u32 bucket, LastOfShare last_of) {
    const RadixKey own = last_of(bucket);
    const bool is_first = own > (bucket > 0 ? last_of(bucket - 1) : 0);
    nodes[node_after(bucket)] = bucket == kDigits - 1 ? ~RadixKey(0) : own - (is_first && own == last_of(bucket + 1));
  }

  RadixKey splitter(u32 bucket) const { return nodes[node_after(bucket)]; }
  bool has_one_key(u32 bucket) const { return splitter(bucket) == (bucket > 0 ? splitter(bucket - 1) + 1 : 0); }

 private:
  // Where the way to a bucket last turns to the lower side. The last bucket takes node 0, which no search reads.
  static u32 node_after(u32 bucket) {
    const u32 level_start = kDigits / 2 >> popcount(bucket & ~(bucket + 1));
    return level_start ? level_start + (reversed_bits<Bits>(bucket) & (level_start - 1)) : 0;
  }
};

// The route of a digit whose keys the sweep puts in their final places.
inline constexpr u32 kSettled = ~0u;

// How a partition pass finds the buckets of one segment's keys, and where those go.
template <class RadixKey, u32 Bits>
struct alignas(16) Classifier {
  using Tree = SplitterTree<RadixKey, Bits>;

  Tree tree;
  // After sampled counts, the buckets' true sizes. Otherwise their routes: kSettled, or how far narrow indices shift.
  u32 by_digit[Tree::kDigits];
  DigitLine<RadixKey> line;
  u32 has_tree;
  u32 has_settled;

  u32 digit(RadixKey radix_key) const { return has_tree ? tree.digit(radix_key) : line.digit(radix_key); }

  // Calls visit(digit_of), with a function from a key to its digit. `near` is a copy of the tree.
  template <class Order, class Visit>
  DPSORT_INLINE void with_digits(const Order order, const Tree& near, Visit visit) const {
    const DigitLine<RadixKey> straight = line;
    if (!has_tree) return visit([=](RadixKey key) { return straight.digit(order.radix_key(key)); });
    visit([=, &near](RadixKey key) { return near.digit(order.radix_key(key)); });
  }

  // The whole group calls it.
  template <u32 Threads>
  void copy_tree(Tree& near) const {
    if (!has_tree) return;
    for (u32 node = thread_id(); node < Tree::kDigits; node += Threads) near.nodes[node] = tree.nodes[node];
    barrier();
  }
};

}  // namespace dpsort
