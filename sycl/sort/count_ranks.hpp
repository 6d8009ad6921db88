// A step of the distributed sort, which finds its splitters digit by digit. A bucket is the keys of a sorted row that
// start with a splitter's digits so far. For each value of the next digit, a binary search counts the bucket's keys up
// to it. The probe is the bucket's prefix, then that digit, then ones.
#pragma once

#include "core/bisect.hpp"
#include "core/grid.hpp"
#include "core/key_order.hpp"
#include "core/rows.hpp"

namespace dpsort {

using RankWords = ComplexOrder<u64>::Words;

template <class Order>
RankWords rank_words(const Order& order, u64 row, u64 place) {
  return {0, order.radix_key(global_pointer<typename Order::Key>(row)[place])};
}

inline RankWords rank_words(const ComplexOrder<u64>& order, u64 row, u64 place) {
  return order.words(global_pointer<u64>(row)[2 * place], global_pointer<u64>(row)[2 * place + 1]);
}

template <class Order, u32 Threads>
struct CountRanks {
  struct Bucket {
    RankWords prefix;
    u64 begin;
    u64 size;
  };
  struct Params {
    Order order;
    Rows sorted;
    u64 length;
    Rows buckets;
    u64 buckets_per_row;
    u64 probes;
    u32 digit_bits;
    u32 shift;    // From 64 on, the digit is in the major word.
    Rows counts;  // One for each digit.
    u32 count_bytes;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.probes, [&](u64 number) {
      const u64 index = number >> p.digit_bits, digit = number - (index << p.digit_bits);
      const Bucket bucket = *p.buckets.template row<Bucket>(index);
      RankWords probe = bucket.prefix;
      const u64 tail = (digit + 1 << p.shift % 64) - 1;
      probe = p.shift < 64 ? RankWords{probe.major, probe.minor | tail} : RankWords{probe.major | tail, ~u64(0)};
      store(p, index, digit, count_up_to(p, p.sorted.address(index / p.buckets_per_row), bucket, probe));
    });
  }

 private:
  static void store(const Params& p, u64 index, u64 digit, u64 count) {
    if (p.count_bytes == 1) p.counts.template row<u8>(index)[digit] = count;
    if (p.count_bytes == 2) p.counts.template row<u16>(index)[digit] = count;
    if (p.count_bytes == 4) p.counts.template row<u32>(index)[digit] = count;
    if (p.count_bytes == 8) p.counts.template row<u64>(index)[digit] = count;
  }

  static u64 count_up_to(const Params& p, u64 row, const Bucket& bucket, RankWords probe) {
    const u64 begin = min(bucket.begin, p.length);
    const auto counts = [&](u64 place) {
      const RankWords key = rank_words(p.order, row, place);
      return key.major == probe.major ? key.minor <= probe.minor : key.major < probe.major;
    };
    return bisect(begin, begin + min(bucket.size, p.length - begin), counts) - begin;
  }
};

}  // namespace dpsort
