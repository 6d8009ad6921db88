// A kernel as listing.py decodes it. The structs here and there must agree.
#pragma once

#include <cstdint>
#include <stdexcept>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i32 = int32_t;
using i64 = int64_t;

inline constexpr u32 kLanes = 32;

// The kernel broke a rule of the hardware, or did something that the interpreter doesn't know.
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

// A thread's registers lie in one array of bytes. Each file starts at a multiple of kFileBytes, but for the general
// registers, which fill the first 32 such steps.
inline constexpr u32 kFileBytes = 512;
enum File : u32 { kAccumulator = 32, kFlags, kAddress, kControl, kState, kMessage, kChannels, kNull, kFiles };

enum class Type : u8 { ub, b, uw, w, ud, d, uq, q, hf, f, df };
enum class Mode : u8 { none, immediate, packed, direct, indirect, indirect_by_row };

struct Operand {
  u64 immediate;     // If packed, eight values of four bits.
  i32 offset;        // In bytes: from the first register, or from the address that an indirect operand reads.
  u16 address_word;  // The first word of a0 that it reads.
  u8 row_stride, width, stride;  // The region <row_stride; width, stride>, in items.
  Type type;
  Mode mode;
  bool negated, inverted, absolute, saturated;

  bool operator==(const Operand&) const = default;
  u32 size() const { return type >= Type::hf ? 2u << (u32(type) - u32(Type::hf)) : 1u << u32(type) / 2; }
  bool is_float() const { return type >= Type::hf; }
  bool is_signed() const { return !is_float() && u32(type) % 2; }
  bool is_plain() const { return !(negated | inverted | absolute | saturated); }
};

enum class Opcode : u8 {
  unknown,
  mov,
  sel,
  csel,
  cmp,
  and_,
  or_,
  xor_,
  not_,
  bfn,
  shl,
  shr,
  asr,
  rol,
  ror,
  cbit,
  lzd,
  fbl,
  bfrev,
  add,
  add3,
  addc,
  subb,
  mul,
  mad,
  macl,
  mach,
  rndd,
  rnde,
  rndu,
  rndz,
  frc,
  inv,
  exp,
  log,
  sqt,
  rsqt,
  jmpi,
  goto_,
  join,
  call,
  ret,
  load,
  store,
  atomic,
  fence,
  signal,
  wait,
  end,
};
enum class Condition : u8 { none, eq, ne, lt, le, gt, ge };
enum class Vote : u8 { none, each, any, all };
enum class Space : u8 { global, local, payload, surface };
enum class Atomic : u8 { load, store, iinc, idec, iadd, isub, umin, umax, and_, or_ };

struct Message {
  i32 offset;
  Space space;
  Atomic atomic;
  u8 scale;
  u8 item_bytes;
  u8 slot_bytes;  // What an item takes in a register.
  u8 items;       // For each address.
  bool is_block;  // Memory is laid out as the registers are. Otherwise each lane has its own address.
  bool skips_l1;  // For a fence: it reaches beyond the work-group.
};

struct Instruction {
  Operand target, sources[3];  // A message's sources are its addresses, its data, and a surface's handle.
  Message message;
  u32 near, far;  // Where a branch goes on if no lane is left, and where its lanes go.
  Opcode opcode;
  u8 lanes, first_lane;
  bool ignores_mask;
  Vote vote;
  u8 vote_width;
  bool inverts_predicate;
  Condition condition;
  u8 flag_bit;  // Where the predicate and the condition's result begin in the flag registers, for lane 0 of a thread.
  u8 truth_table;
  bool may_rejoin;  // Lanes may be waiting here.
};
