// For a search across devices, digit by digit: how many keys of a sorted row rank no higher than each probe.
// A probe is a prefix, then a digit, then ones.
#pragma once

#include "core/grid.hpp"
#include "core/key_order.hpp"
#include "core/rows.hpp"

namespace dpsort {

using RankWords = ComplexRanks<u64>::Words;

template <class Order>
RankWords rank_words(const Order& order, u64 row, u64 place) {
  return {0, order.rank(global_pointer<typename Order::Key>(row)[place])};
}

inline RankWords rank_words(const ComplexRanks<u64>& order, u64 row, u64 place) {
  return order.words(global_pointer<u64>(row)[2 * place], global_pointer<u64>(row)[2 * place + 1]);
}

template <class Order, u32 Threads>
struct CountRanks {
  struct Params {
    Order order;
    Rows sorted;
    u64 length;
    Rows prefixes;  // Major and minor word.
    u64 prefixes_per_row;
    u64 probes;
    u32 digit_bits;
    u32 shift;    // From 64 on, the digit is in the major word.
    Rows counts;  // One for each digit.
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    for_each_item<Threads>(p.probes, [&](u64 number) {
      const u64 prefix = number >> p.digit_bits, digit = number - (prefix << p.digit_bits);
      const u64* words = p.prefixes.template row<u64>(prefix);
      const u64 tail = (digit + 1 << p.shift % 64) - 1;
      const RankWords probe = p.shift < 64 ? RankWords{words[0], words[1] | tail} : RankWords{words[0] | tail, ~u64(0)};
      p.counts.template row<i64>(prefix)[digit] = count_up_to(p, p.sorted.address(prefix / p.prefixes_per_row), probe);
    });
  }

 private:
  static u64 count_up_to(const Params& p, u64 row, RankWords probe) {
    u64 low = 0, high = p.length;
    while (low < high) {
      const u64 middle = (low + high) / 2;
      const RankWords key = rank_words(p.order, row, middle);
      const bool counts = key.major == probe.major ? key.minor <= probe.minor : key.major < probe.major;
      counts ? low = middle + 1 : high = middle;
    }
    return low;
  }
};

}  // namespace dpsort
