// Loads, stores and atomics, as the load-store cache (LSC) of Xe-HPG and later takes them. Each has effect at once.
#pragma once

#include <algorithm>

#include "state.hpp"

class Transfer {
 public:
  Transfer(Machine& machine, Launch& launch, Thread& thread, const Instruction& instruction)
      : machine_(machine),
        launch_(launch),
        thread_(thread),
        registers_(thread.registers),
        it_(instruction),
        message_(instruction.message) {}

  void run(u32 enabled) {
    registers_.read(it_.sources[0], it_.lanes, addresses_);
    if (message_.item_bytes == 1) run_with<1>(enabled);
    if (message_.item_bytes == 2) run_with<2>(enabled);
    if (message_.item_bytes == 4) run_with<4>(enabled);
    if (message_.item_bytes == 8) run_with<8>(enabled);
  }

 private:
  struct Place {
    Memory& memory;
    u64 offset;
    Access access;
  };

  static constexpr u8 kAllUnknown[8] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
  static constexpr u32 kLocalTag = 1 << 28;  // The compiler sets it, so that no valid local pointer is null.

  Machine& machine_;
  Launch& launch_;
  Thread& thread_;
  Registers& registers_;
  const Instruction& it_;
  const Message& message_;
  Lanes addresses_;

  template <u32 Size>
  void run_with(u32 enabled) {
    const u32 whole = launch_.register_bytes, slot_bytes = message_.slot_bytes;
    const u32 item_step = message_.is_block ? it_.lanes * Size : (it_.lanes * slot_bytes + whole - 1) / whole * whole;
    const u32 colliding = it_.opcode == Opcode::store && !message_.is_block ? colliding_lanes<Size>(enabled) : 0;
    const u32 start = machine_.chance(), step = machine_.chance() | 1;  // No order is promised among the lanes.
    for (u32 turn = 0; turn < it_.lanes; ++turn) {
      const u32 lane = (start + turn * step) & (it_.lanes - 1);
      if (!(enabled >> lane & 1)) continue;
      if (addresses_.unknown[lane]) throw Fault("an address comes from something that was never written");
      const auto [memory, first, access] = locate<Size>(addresses_.value[lane] * message_.scale + message_.offset);
      for (u32 item = 0; item < message_.items; ++item) {
        const u32 slot = item * item_step + lane * slot_bytes;
        const u64 offset = first + (message_.is_block ? slot : item * Size);
        const u32 target = it_.target.offset + slot, data = it_.sources[1].offset + slot;
        if (it_.opcode == Opcode::atomic) {
          update<Size>({memory, offset, access}, target, data);
        } else if (it_.opcode == Opcode::store) {
          const u8* unknown = colliding >> lane & 1 ? kAllUnknown : registers_.unknown + data;
          memory.template write<Size>(offset, registers_.value + data, unknown, access);
        } else {
          if (Size < slot_bytes) registers_.set_word(target, 0);
          memory.template read<Size>(offset, registers_.value + target, registers_.unknown + target, access);
        }
      }
    }
  }

  // Those that store different values at one address. What they leave there is unknown.
  template <u32 Size>
  u32 colliding_lanes(u32 enabled) const {
    const u64* addresses = addresses_.value;
    if (std::adjacent_find(addresses, addresses + it_.lanes, std::greater_equal()) == addresses + it_.lanes) return 0;
    const auto data = [&](u32 lane) { return registers_.value + it_.sources[1].offset + lane * message_.slot_bytes; };
    u32 colliding = 0, sharers[256] = {};  // Of a hash of the address.
    for (; enabled; enabled &= enabled - 1) {
      const u32 lane = __builtin_ctz(enabled);
      u32& earlier = sharers[addresses[lane] / Size % 256];
      for (u32 others = earlier; others; others &= others - 1) {
        const u32 other = __builtin_ctz(others);
        if (addresses[other] != addresses[lane] || !std::memcmp(data(lane), data(other), Size)) continue;
        colliding |= 1u << lane | 1u << other;
      }
      earlier |= 1u << lane;
    }
    return colliding;
  }

  template <u32 Size>
  Place locate(u64 address) {
    const bool is_atomic = it_.opcode == Opcode::atomic;
    const u32 bytes = message_.items * Size * (message_.is_block ? it_.lanes : 1);
    // A lane's single item may lie anywhere.
    if ((is_atomic || message_.is_block || message_.items > 1) && address % Size) {
      throw Fault("a misaligned access");
    }
    const auto within = [&](Memory& memory, u64 offset, const char* fault) -> Place {
      if (!memory.holds(offset, bytes)) throw Fault(fault);
      return {memory, offset, {thread_.number, thread_.group.epoch, is_atomic}};
    };
    switch (message_.space) {
      case Space::local:
        return within(thread_.group.local, u32(address) % kLocalTag, "a local access out of bounds");
      case Space::payload:
        return within(thread_.group.payload, u32(address), "a read beyond the arguments");
      case Space::surface:
        if (const u32 handle = surface_handle(); handle != launch_.constants_handle) {
          Memory& scratch = thread_.scratch.try_emplace(handle, launch_.scratch_bytes).first->second;
          return within(scratch, u32(address), "a scratch access out of bounds");
        }
        address = launch_.constants + u32(address);
        [[fallthrough]];
      default:
        for (Memory& array : machine_.arrays) {
          if (!array.holds(address - array.address(), bytes)) continue;
          (it_.opcode == Opcode::load ? launch_.bytes_read : launch_.bytes_written) += bytes;
          const Access access{u8(thread_.group.number % Access::kParties), machine_.epoch,
                              is_atomic || message_.skips_l1};
          return {array, address - array.address(), access};
        }
        return within(thread_.private_memory, address - launch_.private_base, "a global access out of bounds");
    }
  }

  u32 surface_handle() const {
    Lanes handle;
    registers_.read(it_.sources[2], 1, handle);
    if (handle.unknown[0]) throw Fault("an address comes from something that was never written");
    return handle.value[0];
  }

  template <u32 Size>
  void update(const Place& place, u32 target, u32 data) {
    u64 found = 0, found_unknown = 0, given = 0, given_unknown = 0;
    const auto bytes = [](u64& word) { return reinterpret_cast<u8*>(&word); };
    place.memory.read<Size>(place.offset, bytes(found), bytes(found_unknown), place.access);
    if (it_.sources[1].mode != Mode::none) {
      std::memcpy(&given, registers_.value + data, Size);
      std::memcpy(&given_unknown, registers_.unknown + data, Size);
    }
    u64 result = combined(found, given);
    u64 unknown = given_unknown || (found_unknown && message_.atomic != Atomic::store) ? ~u64(0) : 0;
    if (message_.atomic != Atomic::load) {
      place.memory.write<Size>(place.offset, bytes(result), bytes(unknown), place.access);
    }
    if (it_.target.mode == Mode::none) return;
    std::memcpy(registers_.value + target, &found, std::max(Size, 4u));
    std::memcpy(registers_.unknown + target, &found_unknown, std::max(Size, 4u));
  }

  u64 combined(u64 found, u64 given) const {
    switch (message_.atomic) {
      case Atomic::iinc:
        return found + 1;
      case Atomic::idec:
        return found - 1;
      case Atomic::iadd:
        return found + given;
      case Atomic::isub:
        return found - given;
      case Atomic::umin:
        return std::min(found, given);
      case Atomic::umax:
        return std::max(found, given);
      case Atomic::and_:
        return found & given;
      case Atomic::or_:
        return found | given;
      default:
        return given;
    }
  }
};
