// A last-block epilogue puts two kernels in one launch: the group that ends `First` last goes on to do all of `Last`.
// No group waits.
//
// That spares the host a launch, which is what a short call's time is made of.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// `Last` must work with First's number of threads. It has run(params, local, group, groups).
template <class First, class Last>
struct WithEpilogue {
  struct Params {
    typename First::Params first;
    typename Last::Params last;
    u32* ended_groups;  // Zero at the start.
  };
  union Local {
    typename First::Local first;
    typename Last::Local last;
  };

  static void run(const Params& p, Local& local) {
    run_in_halves(p, local, [] {});
  }

  // The next kernel may start up between the two. Any sooner, its groups would crowd the units that come free first.
  template <class Between>
  static DPSORT_INLINE void run_in_halves(const Params& p, Local& local, Between between) {
    First::run(p.first, local.first);
    if (!ends_last(p.ended_groups)) return;
    between();
    Last::run(p.last, local.last, 0, 1);
  }

 private:
  // If so, this group sees all that the others have written.
  static DPSORT_INLINE bool ends_last(u32* ended_groups) {
    barrier();
    bool is_last = false;
    if (thread_id() == 0) {
      device_fence();
      is_last = global_add(ended_groups, 1u) == group_count() - 1;
      device_fence();
    }
    return barrier_and_any(is_last);
  }
};

}  // namespace dpsort
