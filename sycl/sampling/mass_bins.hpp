// Bins that hold masses in place of counts, and the search for the one in which their running sum reaches an amount.
#pragma once

#include "core/scan.hpp"
#include "sampling/tokens.hpp"

namespace dpsort {

inline constexpr u32 kMassBinBits = 10;
inline constexpr u32 kMassBins = 1 << kMassBinBits;

template <class Source, u32 Threads>
struct MassMemory {
  GroupScan<u64, Threads> scan;
  typename Source::Memory range;
  typename Source::Pool::template Slots<u64> sums;
  Crossing<u64> crossing;
  u64 sum;
  Logit drawn;
};

// `Local` has `masses`, and a `search` whose empty bins it borrows.
template <class Source, u32 Threads, class Local>
struct MassBins {
  static_assert(kMassBins % Threads == 0, "the threads share the bins evenly");
  static constexpr u32 kPerThread = kMassBins / Threads;

  // This thread's bins.
  struct Share {
    u64 before;
    u64 masses[kPerThread];
  };

  Local& local;

  // In two halves, since 64-bit atomics in local memory are slow or missing. Light tokens seldom touch the high one.
  DPSORT_INLINE void add(u32 bin, u64 mass) const {
    u32* halves = local.search.bins() + bin;
    const u32 low = mass, high = (mass >> 32) + (local_add(halves, low) + low < low);
    if (high) local_add(halves + kMassBins, high);
  }

  // Leaves the bins empty. The whole team calls it.
  DPSORT_INLINE Share take(const Source& counted) const {
    if (counted.held) {
      barrier();
    } else {
      Source::Pool::template add_up<kMassBins>(local.search.bins(), local.search.bins() + kMassBins);
    }
    Share share;
    u64 own = 0;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < kPerThread; ++each) {
      const u32 bin = thread_id() * kPerThread + each;
      own += share.masses[each] = u64(local.search.take(bin + kMassBins)) << 32 | local.search.take(bin);
    }
    share.before = local.masses.scan.exclusive_sum(own);
    return share;
  }

  // `wanted` is from 1 to the sum. Barriers come before and after.
  DPSORT_INLINE Crossing<u64> crossing(const Share& share, u64 wanted) const {
    barrier();
    u64 before = share.before;
    DPSORT_ALWAYS_UNROLL
    for (u32 each = 0; each < kPerThread; ++each) {
      const u64 through = before + share.masses[each];
      if (before < wanted && wanted <= through)
        local.masses.crossing = {thread_id() * kPerThread + each, before, through};
      before = through;
    }
    barrier();
    return local.masses.crossing;
  }
};

}  // namespace dpsort
