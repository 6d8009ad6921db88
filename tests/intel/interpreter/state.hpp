// What a launch is given, and what exists while it runs.
#pragma once

#include <map>
#include <random>

#include "memory.hpp"

// As in launching.py.
struct Launch {
  const Instruction* instructions;
  u64* executions;        // A counter for each instruction.
  const u8* inline_data;  // What the hardware puts into the second register.
  const u8* payload;      // What the kernel fetches for itself: its other arguments, then each thread's local ids.
  u64 constants, private_base;
  u64 most_instructions;
  u64 bytes_read, bytes_written;  // Of the call's arrays and scratch.
  u32 constants_handle, inline_bytes, payload_bytes, register_bytes;
  u32 local_bytes, private_bytes, scratch_bytes;
  u32 groups, resident_groups;
  u32 threads;    // Hardware threads in a group.
  u32 last_mask;  // The lanes of the last of them.
  u32 faulty_instruction;
  char fault[200];
};

struct Machine {
  std::vector<Memory> arrays;
  u32 epoch = 0;
  std::minstd_rand chance;
};

struct Group {
  u32 number;
  Memory local;
  Memory payload;
  u32 epoch = 1;
  u32 running;
  u32 arrived = 0;  // At the barrier.
};

struct Thread {
  struct Waiting {
    u32 at;
    u32 lanes;
  };

  Group& group;
  u8 number;
  u32 mask;
  Memory private_memory;
  std::map<u32, Memory> scratch = {};  // By surface. Spills and private arrays each have one.
  Registers registers = {};
  u32 next = 0;
  u32 awaited_epoch = 0;
  std::vector<Waiting> waiting = {};  // Lanes that a branch has parked.
  std::vector<u32> returns = {};
};
