// Runs a launch: starts its groups, gives their threads turns of random lengths, and follows branches and barriers.
#include <cstdio>
#include <list>
#include <memory>

#include "arithmetic.hpp"
#include "messages.hpp"

namespace {

class Run {
 public:
  Run(Machine& machine, Launch& launch) : machine_(machine), launch_(launch) {}

  void to_the_end() {
    ++machine_.epoch;
    for (u32 started = 0; started < launch_.groups || !threads_.empty();) {
      while (started < launch_.groups && groups_.size() < launch_.resident_groups) start_group(started++);
      const u32 chosen = machine_.chance() % threads_.size();
      if (take_turn(*threads_[chosen])) retire(chosen);
    }
  }

 private:
  static constexpr u32 kLongestTurn = 512;

  Machine& machine_;
  Launch& launch_;
  std::list<Group> groups_;
  std::vector<std::unique_ptr<Thread>> threads_;
  u64 executed_ = 0;

  void start_group(u32 number) {
    const u32 slack = 4 * launch_.register_bytes;  // Kernels fetch their arguments in whole blocks.
    Group& group = groups_.emplace_back(Group{.number = number,
                                              .local = Memory(launch_.local_bytes, "a race in local memory"),
                                              .payload = Memory(launch_.payload_bytes + slack),
                                              .running = launch_.threads});
    group.payload.set(0, launch_.payload, launch_.payload_bytes);
    for (u32 index = 0; index < launch_.threads; ++index) {
      const u32 mask = index + 1 == launch_.threads ? launch_.last_mask : ~0u;
      Registers& registers =
          threads_.emplace_back(new Thread{group, u8(index), mask, Memory(launch_.private_bytes)})->registers;
      // The first register: the payload's address, the group's id, and the thread's place among the group's threads.
      // All threads claim to be the chip's first, so that their private arrays have one address.
      const u32 header[16] = {0, number, index | launch_.threads << 24}, state[4] = {0, 0, mask};
      registers.set(0, header, launch_.register_bytes);
      registers.set(launch_.register_bytes, launch_.inline_data, launch_.inline_bytes);
      registers.set(kState * kFileBytes, state, sizeof(state));
      registers.set_word(kControl * kFileBytes, 0);
      registers.set_word(kMessage * kFileBytes, 0);
    }
  }

  void retire(u32 index) {
    Group& group = threads_[index]->group;
    threads_[index] = std::move(threads_.back());
    threads_.pop_back();
    if (group.arrived) throw Fault("a barrier that some threads skip");
    if (--group.running == 0) groups_.remove_if([&](const Group& each) { return &each == &group; });
  }

  // Returns whether the thread has ended.
  bool take_turn(Thread& thread) {
    for (u32 steps = 1 + machine_.chance() % kLongestTurn; steps > 0; --steps) {
      const u32 here = launch_.faulty_instruction = thread.next;
      const Instruction& it = launch_.instructions[here];
      if (it.opcode == Opcode::wait && thread.group.epoch < thread.awaited_epoch) return false;
      if (++executed_ > launch_.most_instructions) throw Fault("a kernel that doesn't end");
      ++launch_.executions[here];
      if (it.opcode == Opcode::end) return true;
      if (it.may_rejoin) rejoin(thread, here);
      ++thread.next;
      execute(thread, it);
    }
    return false;
  }

  void execute(Thread& thread, const Instruction& it) {
    const u32 all = first_lanes(it.lanes), active = it.ignores_mask ? all : thread.mask >> it.first_lane & all;
    const Flags predicate = predicate_of(thread, it);
    const auto enabled = [&](u32 lanes) {
      if (predicate.unknown & lanes) throw Fault("a branch or an access depends on something that was never written");
      return predicate.set & lanes;
    };
    switch (it.opcode) {
      case Opcode::jmpi:
        if (enabled(1)) thread.next = it.near;
        return;
      case Opcode::goto_:  // With one lane, it speaks for all.
        return branch(thread, it, it.lanes == 1 ? enabled(1) * thread.mask : enabled(active) << it.first_lane);
      case Opcode::join:
        if (!thread.mask) thread.next = it.near;
        return;
      case Opcode::call:
        if (!enabled(active)) return;
        thread.returns.push_back(thread.next);
        thread.next = it.near;
        return;
      case Opcode::ret:
        thread.next = thread.returns.at(thread.returns.size() - 1);
        return thread.returns.pop_back();
      case Opcode::load:
      case Opcode::store:
      case Opcode::atomic:
        return Transfer(machine_, launch_, thread, it).run(enabled(active));
      case Opcode::fence:
        machine_.epoch += it.message.skips_l1 && enabled(active);
        return;
      case Opcode::signal:
        return arrive(thread);
      case Opcode::wait:
        return;
      case Opcode::unknown:
        throw Fault("an unknown instruction");
      default:
        thread.registers.set_word(kChannels * kFileBytes, thread.mask);
        return Arithmetic(thread.registers, it).run(active, predicate);
    }
  }

  static Flags predicate_of(const Thread& thread, const Instruction& it) {
    if (it.vote == Vote::none) return {~0u, 0};
    Flags flags = thread.registers.flags(it.flag_bit + it.first_lane);
    if (it.vote != Vote::each) {
      const u32 voters = first_lanes(it.vote_width), yes = it.vote == Vote::any ? flags.set : ~flags.set;
      const bool is_settled = yes & ~flags.unknown & voters || !(flags.unknown & voters);
      flags = {bool(yes & voters) == (it.vote == Vote::any) ? ~0u : 0, is_settled ? 0 : ~0u};
    }
    return {it.inverts_predicate ? ~flags.set : flags.set, flags.unknown};
  }

  // The lanes that would get further ahead wait there for the others.
  static void branch(Thread& thread, const Instruction& it, u32 taken) {
    taken &= thread.mask;
    if (it.far >= thread.next) {
      park(thread, taken, it.far);
      if (!thread.mask) thread.next = it.near;
    } else if (taken) {
      park(thread, thread.mask & ~taken, thread.next);
      thread.next = it.far;
    }
  }

  static void park(Thread& thread, u32 lanes, u32 at) {
    if (lanes) thread.waiting.push_back({at, lanes});
    thread.mask &= ~lanes;
  }

  static void rejoin(Thread& thread, u32 here) {
    for (const auto& [at, lanes] : thread.waiting) thread.mask |= at == here ? lanes : 0;
    std::erase_if(thread.waiting, [&](const Thread::Waiting& each) { return each.at == here; });
  }

  void arrive(Thread& thread) const {
    Group& group = thread.group;
    if (group.running < launch_.threads) throw Fault("a barrier that some threads skip");
    thread.awaited_epoch = group.epoch + 1;
    if (++group.arrived == launch_.threads) group.arrived = 0, ++group.epoch;
  }
};

}  // namespace

extern "C" {

Machine* new_machine() { return new Machine; }
void delete_machine(Machine* machine) { delete machine; }

void add_array(Machine* machine, u8* bytes, u64 size, Use use) {
  machine->arrays.emplace_back(bytes, size, use, "groups share global memory through the L1");
}

void run_launch(Machine* machine, Launch* launch) {
  try {
    Run(*machine, *launch).to_the_end();
  } catch (const std::exception& error) {
    std::fesetround(FE_TONEAREST);
    std::snprintf(launch->fault, sizeof(launch->fault), "%s", error.what());
  }
}
}
