// Runs several phases of tasks in one launch, where each phase needs all the results of the one before.
//
// Groups draw tasks by tickets, and then wait for the phase's other tasks to end. That is a grid barrier, but it
// assumes nothing about which groups run at once: a group that tires of waiting just leaves. The group that ends a
// phase's last task never has to wait, so at least one always goes on, and it may do all that is left.
#pragma once

#include "core/debug.hpp"
#include "core/group.hpp"

namespace dpsort {

struct Phases {
  struct Progress {
    u32 started;
    u32 ended;
  };

  u32 first;
  u32 end;
  Progress* progress;  // Zeros, for each phase. Null if the launch has one phase, whose tasks groups take by their ids.
  u64 patience;        // How often a group looks whether a phase has ended.

  // Calls work(phase, task) in the whole group, for the phases where is_needed(phase). `ticket` is in local memory.
  template <class IsNeeded, class Work>
  DPSORT_INLINE void run(u32 tasks, u32& ticket, IsNeeded is_needed, Work work) const {
    if (tasks == 0) return;
    for (u32 phase = first; phase < end; ++phase) {
      if (!is_needed(phase)) continue;
      u32 task = progress ? draw(progress[phase], ticket, false) : group_id();
      while (task < tasks) {
        work(phase, task);
        barrier();
        task = progress ? draw(progress[phase], ticket, true) : task + group_count();
      }
      if (phase + 1 < end && !wait_for(progress[phase], tasks)) return;
    }
  }

 private:
  static DPSORT_INLINE u32 draw(Progress& phase, u32& ticket, bool has_ended_one) {
    if (thread_id() == 0) {
      if (has_ended_one) {
        device_fence();
        global_add(&phase.ended, 1u);
      }
      ticket = global_add(&phase.started, 1u);
    }
    barrier();
    return uniform(ticket);
  }

  // If it returns true, this group sees all that the phase has written.
  DPSORT_INLINE bool wait_for(Progress& phase, u32 tasks) const {
    bool has_ended = false;
    if (thread_id() == 0) {
      for (u64 looks = 0; looks <= patience && !has_ended; ++looks) {
        catch_up_with(&phase.ended);
        has_ended = load_relaxed(&phase.ended) == tasks;
      }
      device_fence();
      DPSORT_COUNT_IF(!has_ended, kPhaseAbandoned);
    }
    return barrier_and_any(has_ended);
  }
};

}  // namespace dpsort
