// Runs a launch with a host thread for each ESIMD thread, a few groups at a time, and checks every message.
#include "machine.hpp"

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

namespace stand_in {

// Mirrored in emulator.py.
struct Launch {
  void (*kernel)(const Address* words);
  const Address* words;
  const Address* bounds;  // The begin and end of each array.
  unsigned arrays;
  unsigned groups;
  unsigned threads;
  unsigned resident_groups;
  unsigned local_limit;
  char fault[200];
};

namespace {

constexpr unsigned kNobody = 0, kSeveral = ~0u;

// Who has touched a byte: groups during a launch, or a group's threads since their last barrier.
struct Visitors {
  unsigned who = kNobody;

  void add(unsigned id) { who = who == kNobody || who == id + 1 ? id + 1 : kSeveral; }
  bool has_other_than(unsigned id) const { return who != kNobody && who != id + 1; }
};

// Ordered accesses are atomics and, in global memory, those that bypass the L1. They may meet only each other.
struct History {
  Visitors plain_readers, plain_writers, readers, writers;

  bool admits(unsigned id, bool writes, bool ordered) {
    const Visitors &rival_writers = ordered ? plain_writers : writers,
                   &rival_readers = ordered ? plain_readers : readers;
    if (rival_writers.has_other_than(id) || (writes && rival_readers.has_other_than(id))) return false;
    (writes ? writers : readers).add(id);
    if (!ordered) (writes ? plain_writers : plain_readers).add(id);
    return true;
  }
};

struct LocalByte {
  History history;
  unsigned epoch = 0;
  unsigned written_in_group = 0;
};

// Runs one group after another.
struct Core {
  std::mutex mutex;
  std::condition_variable released;
  std::vector<unsigned char> memory;
  std::vector<LocalByte> bytes;
  unsigned group = 0, epoch = 1, at_barrier = 0, finished = 0;
};

struct Machine {
  Launch& launch;
  std::vector<Core> cores;
  std::vector<std::vector<History>> global_bytes;
  std::mutex global_mutex;
  std::atomic<unsigned> next_group;
  std::atomic<bool> has_failed = false;
};

thread_local Machine* machine;
thread_local Core* core;
thread_local unsigned this_thread_id;

void stop_if_failed() {
  if (machine->has_failed) fail("another thread failed");
}

// Waits for the whole group, at a barrier or at the kernel's end.
void meet(unsigned Core::* place) {
  std::unique_lock lock(core->mutex);
  stop_if_failed();
  ++(core->*place);
  if (core->at_barrier && core->finished) fail("a barrier that some threads skip");
  if (core->*place < machine->launch.threads) {
    core->released.wait(lock, [epoch = core->epoch] { return core->epoch != epoch || machine->has_failed; });
    return stop_if_failed();
  }
  if (core->finished) core->group = machine->next_group++;
  core->*place = 0;
  ++core->epoch;
  core->released.notify_all();
}

unsigned char* checked_local(Address address, unsigned size, Action action) {
  if (address + size > core->memory.size()) fail("a local access out of bounds");
  const bool is_store = action == Action::store || action == Action::atomic_store;
  for (LocalByte* byte = &core->bytes[address]; size--; ++byte) {
    if (!is_store && byte->written_in_group != core->group + 1) fail("a read of local memory that was never written");
    if (byte->epoch != core->epoch) *byte = {{}, core->epoch, 0};
    byte->written_in_group = core->group + 1;
    const bool writes = action != Action::load && action != Action::atomic_load;
    if (!byte->history.admits(this_thread_id, writes, action > Action::store)) fail("a race in local memory");
  }
  return &core->memory[address];
}

unsigned char* checked_global(Address address, unsigned size, Action action, bool bypasses_l1) {
  const Launch& launch = machine->launch;
  for (unsigned array = 0; array < launch.arrays; ++array) {
    const Address begin = launch.bounds[2 * array], end = launch.bounds[2 * array + 1];
    if (address < begin || address > end || size > end - address) continue;
    std::vector<History>& bytes = machine->global_bytes[array];
    bytes.resize(end - begin);
    const bool writes = action != Action::load && action != Action::atomic_load;
    for (unsigned byte = 0; byte < size; ++byte) {
      if (!bytes[address - begin + byte].admits(core->group, writes, bypasses_l1 || action > Action::store)) {
        fail("groups share global memory through the L1");
      }
    }
    return reinterpret_cast<unsigned char*>(address);
  }
  fail("a global access out of bounds");
}

void perform(Action action, unsigned char* memory, unsigned char* data, unsigned size) {
  if (action == Action::load || action == Action::atomic_load) {
    std::memcpy(data, memory, size);
  } else if (action == Action::store) {
    std::memcpy(memory, data, size);
  } else {
    Address found = 0, given = 0;
    std::memcpy(&found, memory, size);
    std::memcpy(&given, data, size);
    const Address result = action == Action::atomic_add  ? found + given
                           : action == Action::atomic_or ? found | given
                                                         : given;
    std::memcpy(memory, &result, size);
    std::memcpy(data, &found, size);
  }
}

void run_thread(Machine& shared, Core& own_core, unsigned id) {
  machine = &shared, core = &own_core, this_thread_id = id;
  try {
    while (core->group < shared.launch.groups) {
      shared.launch.kernel(shared.launch.words);
      meet(&Core::finished);
    }
  } catch (const std::runtime_error& error) {
    if (shared.has_failed.exchange(true)) return;
    std::snprintf(shared.launch.fault, sizeof(Launch::fault), "%s (group %u, thread %u)", error.what(), core->group,
                  id);
    for (Core& each : shared.cores) {
      std::lock_guard lock(each.mutex);
      each.released.notify_all();
    }
  }
}

}  // namespace

void fail(const char* what) { throw std::runtime_error(what); }
unsigned thread_id() { return this_thread_id; }
unsigned group_id() { return core->group; }
unsigned group_count() { return machine->launch.groups; }
void barrier() { meet(&Core::at_barrier); }

void fence() {
  stop_if_failed();
  std::this_thread::yield();
}

void declare_local_memory(unsigned bytes) {
  if (bytes > machine->launch.local_limit) fail("more local memory than the plan gave");
  std::lock_guard lock(core->mutex);
  core->memory.resize(bytes);
  core->bytes.resize(bytes);
}

void send(const Message& message) {
  const bool is_local = message.space == Space::local;
  const auto is_active = [&](unsigned lane) { return !message.active || message.active[lane]; };
  std::lock_guard lock(is_local ? core->mutex : machine->global_mutex);
  // Lanes are served from the last, to upset a kernel that counts on their order.
  for (unsigned lane = message.lanes; lane--;) {
    if (!is_active(lane)) continue;
    const Address address = message.addresses[lane];
    if (address % message.alignment) fail("a misaligned access");
    for (unsigned other = 0; message.action == Action::store && other < lane; ++other) {
      if (message.addresses[other] == address && is_active(other)) fail("two lanes scatter to one address");
    }
    unsigned char* memory = is_local ? checked_local(address, message.size, message.action)
                                     : checked_global(address, message.size, message.action, message.bypasses_l1);
    perform(message.action, memory, static_cast<unsigned char*>(message.data) + lane * message.size, message.size);
  }
}

extern "C" void run_launch(Launch* launch) {
  const unsigned cores = std::min(launch->groups, launch->resident_groups);
  Machine shared{*launch, std::vector<Core>(cores), std::vector<std::vector<History>>(launch->arrays), {}, cores};
  std::vector<std::jthread> threads;
  for (unsigned index = 0; index < cores; ++index) {
    shared.cores[index].group = index;
    for (unsigned id = 0; id < launch->threads; ++id) {
      threads.emplace_back(run_thread, std::ref(shared), std::ref(shared.cores[index]), id);
    }
  }
}

}  // namespace stand_in
