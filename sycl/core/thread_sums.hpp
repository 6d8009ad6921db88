// Sums over a work-group that may be a CPU's lone work-item.
#pragma once

#include "core/scan.hpp"

namespace dpsort {

template <u32 Threads>
void barrier_of() {
  if constexpr (Threads > 1) barrier();
}

template <class T>
struct Sums {
  T before;  // Of the threads before this one.
  T total;
};

// Lives in local memory. The whole group calls it, and two calls need a barrier between them.
template <class T, u32 Threads>
struct ThreadSums {
  GroupScan<T, Threads> scan;

  DPSORT_INLINE Sums<T> of(T own) {
    const T before = scan.exclusive_sum(own);
    return {before, scan.total()};
  }
};

template <class T>
struct ThreadSums<T, 1> {
  Sums<T> of(T own) { return {0, own}; }
};

}  // namespace dpsort
