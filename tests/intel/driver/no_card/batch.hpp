// Reads a batch of GPU commands. It carries out only the writes by which the driver learns that work is done, and
// logs each launch's number of groups. The encodings are those of Intel's programmer's reference manuals.
#pragma once

#include <cstdio>
#include <cstring>
#include <vector>

#include "memory.hpp"

class Batch {
 public:
  Batch(const Card& card, const AddressSpace& space, std::FILE* log) : card_(card), space_(space), log_(log) {}

  void run(u64 address) {
    jump_to(address);
    for (u32 steps = 0; next_ && steps < kMostCommands; ++steps) {
      const u32* command = next_;
      next_ += length_of(*command);
      is_control(*command) ? run_control(command) : run_pipeline(command);
    }
  }

  void write(u64 address, u64 value, size_t bytes = 8) const {
    if (char* target = space_.find(address)) std::memcpy(target, &value, bytes);
  }

 private:
  enum Control : u32 {
    kEnd = 0x0a,
    kStoreData = 0x20,
    kStoreRegister = 0x24,
    kFlush = 0x26,
    kAtomic = 0x2f,
    kCall = 0x31
  };
  enum Pipeline : u32 { kSelect = 0x6904, kOldWalker = 0x7105, kWalker = 0x7208, kPipeControl = 0x7a00 };
  enum Signal : u32 { kValue = 1, kTime = 3 };

  static constexpr u32 kMostCommands = 1 << 20;
  static constexpr u32 kIncrement = 5;
  static constexpr u32 kGroupsWord = 7;
  static constexpr u32 kWordsFromSignalToEnd = 13;

  static u32 field(u32 word, u32 first, u32 bits) { return word >> first & ((1u << bits) - 1); }
  static u64 wide(const u32* words) { return words[0] | u64{words[1]} << 32; }
  static u64 address_at(const u32* words) { return wide(words) & ~u64{3}; }
  static bool is_control(u32 head) { return head >> 29 == 0; }
  static u32 control_of(u32 head) { return field(head, 23, 6); }

  static u32 length_of(u32 head) {
    if (is_control(head) ? control_of(head) < 0x10 : head >> 16 == kSelect) return 1;
    return 2 + field(head, 0, is_control(head) && control_of(head) == kFlush ? 6 : 8);
  }

  // The driver takes a time of 1 for "not yet".
  static u64 now() {
    static u64 clock = 1;
    return ++clock;
  }

  void jump_to(u64 address) { next_ = reinterpret_cast<const u32*>(space_.find(address)); }

  void run_control(const u32* command) {
    const u32 head = *command;
    switch (control_of(head)) {
      case kCall:
        if (field(head, 22, 1)) returns_.push_back(next_);
        return jump_to(address_at(command + 1));
      case kEnd:
        next_ = returns_.empty() ? nullptr : returns_.back();
        if (next_) returns_.pop_back();
        return;
      case kStoreData:
        return write(address_at(command + 1), wide(command + 3), field(head, 21, 1) ? 8 : 4);
      case kStoreRegister:
        return write(address_at(command + 2), now(), 4);
      case kFlush:
        if (field(head, 14, 2)) write(address_at(command + 1) & ~u64{7}, wide(command + 3));
        return;
      case kAtomic:
        char* counter = space_.find(address_at(command + 1));
        if (counter && field(head, 8, 4) == kIncrement) ++*reinterpret_cast<u32*>(counter);
    }
  }

  void run_pipeline(const u32* command) {
    const u32 kind = *command >> 16;
    if (kind == kPipeControl) {
      const u32 signal = field(command[1], 14, 2);
      if (signal) write(address_at(command + 2), signal == kValue ? wide(command + 4) : now());
    }
    if (kind == kWalker || kind == kOldWalker) std::fprintf(log_, "%u\n", command[kGroupsWord]);
    if (kind == kWalker) signal_after_walk(next_ - kWordsFromSignalToEnd);
  }

  void signal_after_walk(const u32* signal) const {
    const size_t time_bytes = card_.ip_version[0] >= 20 ? 8 : 4;
    if (field(*signal, 0, 2) == kValue) write(wide(signal + 1), wide(signal + 3));
    if (field(*signal, 0, 2) != kTime) return;
    for (size_t time = 0; time < 4; ++time) write(wide(signal + 1) + time * time_bytes, now(), time_bytes);
  }

  const Card& card_;
  const AddressSpace& space_;
  std::FILE* log_;
  const u32* next_ = nullptr;
  std::vector<const u32*> returns_;
};
