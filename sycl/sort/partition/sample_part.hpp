// Several groups sort one sample without a word between them. Each holds all of it, picks the same pivots, and keeps
// only the ranks between its own two. Copies of a pivot are merely counted, so a common key is nobody's burden.
#pragma once

#include "core/scan.hpp"
#include "sort/partition/merge_sort.hpp"

namespace dpsort {

template <class Rank, u32 Threads, u32 Items>
class SamplePart {
  static constexpr u32 kCandidates = 128;
  static constexpr u32 kFewItems = 3;
  static_assert(Threads >= kCandidates && (Threads & (Threads - 1)) == 0 && Threads * Items < 1 << 16);

 public:
  struct Local {
    Rank pivots[2];
    GroupScan<u64, Threads> scan;
  };

  // `parts` and `size` are a divisor and a multiple of 128. Barriers come before and after.
  DPSORT_INLINE SamplePart(Local& local, Rank* ranks, u32 size, u32 part, u32 parts) : ranks_(ranks), between_(size) {
    if (parts > 1) {
      pick_pivots(local, size, part * (kCandidates / parts), (part + 1) * (kCandidates / parts));
      keep_own(local, size, part == 0);
    }
    if (between_ <= Threads * kFewItems) {
      merge_sort<Threads, kFewItems>(ranks, between_);
    } else {
      merge_sort<Threads, Items>(ranks, between_);
    }
  }

  bool holds(u32 slot) const { return slot - below_ < between_ + copies_; }

  // The rank in a slot of the sorted sample. For another part's slot, just one that is lower or higher than all of
  // ours.
  Rank operator[](u32 slot) const {
    if (slot < below_) return low_;
    return slot - below_ < between_ ? ranks_[slot - below_] : high_ + !holds(slot);
  }

 private:
  DPSORT_INLINE void pick_pivots(Local& local, u32 size, u32 first, u32 end) {
    constexpr u32 kSquad = Threads / kCandidates;  // Lanes that rank one candidate.
    const u32 stride = size / kCandidates, candidate = thread_id() / kSquad;
    const Rank own = ranks_[candidate * stride];
    u32 through = 0;
    for (u32 other = thread_id() % kSquad; other < kCandidates; other += kSquad) {
      const Rank rank = ranks_[other * stride];
      through += other <= candidate ? rank <= own : rank < own;
    }
    for (u32 mask = 1; mask < kSquad; mask *= 2) through += shuffle_xor(through, mask);
    if (thread_id() % kSquad == 0 && through == greater(first, 1u)) local.pivots[0] = own;
    if (thread_id() % kSquad == 0 && through == end) local.pivots[1] = end == kCandidates ? ~Rank(0) : own;
    barrier();
    low_ = local.pivots[0];
    high_ = local.pivots[1];
  }

  DPSORT_INLINE void keep_own(Local& local, u32 size, bool is_first) {
    constexpr u64 kBelow = u64(1) << 16, kCopy = u64(1) << 32;
    const auto tally_of = [&](u32 item, Rank rank) -> u64 {
      if (item * Threads + thread_id() >= size || rank > high_) return 0;
      return !is_first && rank <= low_ ? kBelow : rank == high_ ? kCopy : 1;
    };
    Rank own[Items];
    u64 tally = 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      own[item] = ranks_[lesser(item * Threads + thread_id(), size - 1)];
      tally += tally_of(item, own[item]);
    }
    u32 slot = local.scan.exclusive_sum(tally) % kBelow;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (tally_of(item, own[item]) == 1) ranks_[slot++] = own[item];
    }
    const u64 total = local.scan.total();
    between_ = total % kBelow;
    below_ = total % kCopy / kBelow;
    copies_ = total / kCopy;
    barrier();
  }

  Rank* ranks_;
  Rank low_ = 0;
  Rank high_ = 0;
  u32 below_ = 0;  // How many ranks lie up to `low_`, between the pivots, and at `high_`.
  u32 between_;
  u32 copies_ = 0;
};

}  // namespace dpsort
