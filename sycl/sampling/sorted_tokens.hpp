// A few tokens in order, with their running mass. Any question about them is then a binary search.
#pragma once

#include "core/block_sort.hpp"
#include "sampling/tokens.hpp"

namespace dpsort {

template <u32 Threads>
struct SortedTokensMemory {
  BlockSort<u32, Threads> sort;
  GroupScan<u64, Threads> scan;
};

// The whole work-group calls each function.
template <u32 Threads>
class SortedTokens {
 public:
  // The tokens lie in the first of two arrays of `room` each. The sums take the place of whichever the sort leaves
  // free.
  DPSORT_INLINE SortedTokens(SortedTokensMemory<Threads>& memory, Token* tokens, u32 count, u32 room, u32 row_length)
      : memory_(memory), count_(count), tokens_(memory.sort.sort(tokens, tokens + room, count, row_length)) {
    sums_ = reinterpret_cast<u64*>(tokens_ == tokens ? tokens + room : tokens);
  }

  u32 count() const { return count_; }
  Token operator[](u32 position) const { return tokens_[position]; }
  FoundToken found(u32 position) const { return {tokens_[position], mass_of_first(position), sums_[position]}; }
  u64 mass_of_first(u32 count) const { return count ? sums_[count - 1] : 0; }

  // Drops all from the first token that fails the test.
  template <class Test>
  DPSORT_INLINE void keep_while(u32 most, Test test) {
    count_ = min(count_, most);
    if (count_ > 0 && !test(tokens_[count_ - 1]))
      count_ = first_failing([&](u32 position) { return test(tokens_[position]); });
  }

  // Ends with a barrier.
  template <class MassOf>
  DPSORT_INLINE void weigh(MassOf mass_of) {
    const u32 share = divide_up(count_, Threads), begin = thread_id() * share, end = min(begin + share, count_);
    u64 own = 0;
    DPSORT_NO_UNROLL
    for (u32 position = begin; position < end; ++position) sums_[position] = own += mass_of(tokens_[position]);
    const u64 before = memory_.scan.exclusive_sum(own);
    DPSORT_NO_UNROLL
    for (u32 position = begin; position < end; ++position) sums_[position] += before;
    barrier();
  }

  // The position at which the running mass reaches `wanted`, or else the last.
  DPSORT_INLINE u32 reaching(u64 wanted) const {
    return min(first_failing([&](u32 position) { return sums_[position] < wanted; }), count_ - 1);
  }

 private:
  // The lanes probe 32 positions at a time.
  template <class Test>
  DPSORT_INLINE u32 first_failing(Test test) const {
    u32 passed = 0;
    DPSORT_NO_UNROLL
    for (u32 step = count_ < kLanes * kLanes ? kLanes : kLanes * kLanes; step > 0; step /= kLanes) {
      const u32 probe = passed + (lane_id() + 1) * step - 1;
      passed += step * popcount(ballot(probe < count_ && test(probe)));
    }
    return passed;
  }

  SortedTokensMemory<Threads>& memory_;
  u32 count_;
  Token* tokens_;
  u64* sums_;
};

}  // namespace dpsort
