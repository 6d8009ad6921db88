// Runs several phases of tasks in one launch, where each phase needs all the results of the one before.
//
// Groups draw tasks by tickets, and then wait for the phase's other tasks to end. That is a grid barrier, but it
// assumes nothing about which groups run at once: a group that tires of waiting just leaves. The group that reports
// last never has to wait, so at least one always goes on, and it may do all that is left.
#pragma once

#include "core/debug.hpp"
#include "core/group.hpp"

namespace dpsort {

struct Phases {
  struct Progress {
    u32 started;
    u32 ended;
  };

  // In local memory, which spares the tasks two registers.
  struct Local {
    u32 ticket;
    u32 taken;
  };

  Progress* progress;  // Zeros, for each phase.
  u64 patience;        // The most times that a group looks whether a phase has ended, before it leaves.

  // Calls work(task) in the whole group, for the tasks that it draws. Returns whether the
  // phase has ended, and the group sees all that it wrote. If not, the group must leave.
  template <class Work>
  DPSORT_INLINE bool run(u32 phase, u32 tasks, Local& local, Work work) const {
    const auto draw = [&](bool is_first) {
      if (thread_id() == 0) local = {global_add(&progress[phase].started, 1u), is_first ? 0 : local.taken + 1};
      barrier();
      return uniform(local.ticket);
    };
    for (u32 task = draw(true); task < tasks; task = draw(false)) {
      work(task);
      barrier();
    }
    return barrier_and_any(thread_id() == 0 && report_and_wait(&progress[phase].ended, local.taken, tasks));
  }

 private:
  DPSORT_INLINE bool report_and_wait(u32* ended, u32 taken, u32 tasks) const {
    device_fence();
    bool has_ended = global_add(ended, taken) + taken == tasks;
    for (u64 looks = 0; looks < patience && !has_ended; ++looks) {
      catch_up_with(ended);
      has_ended = load_relaxed(ended) == tasks;
    }
    device_fence();
    DPSORT_COUNT_IF(!has_ended, kPhaseAbandoned);
    return has_ended;
  }
};

}  // namespace dpsort
