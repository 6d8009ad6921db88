// A hardware thread's registers. Beside each bit lies another that says whether its value is unknown, as it is until
// something writes it. The idea is that of Valgrind's Memcheck: unknown bits may be moved and computed with, since
// compilers do so in idle lanes, and are a fault only where they matter.
#pragma once

#include <cstring>
#include <type_traits>

#include "program.hpp"

inline constexpr u8 kJunk = 0xcd;

// An operand in each lane, extended to 64 bits. Floats keep their bits.
struct Lanes {
  alignas(32) u64 value[kLanes];
  alignas(32) u64 unknown[kLanes];
};

// A bit for each lane.
struct Flags {
  u32 set;
  u32 unknown;
};

inline u32 first_lanes(u32 count) { return u32((u64(1) << count) - 1); }

class Registers {
 public:
  static constexpr u32 kBytes = kFiles * kFileBytes;

  u8 value[kBytes];
  u8 unknown[kBytes];

  Registers() {
    std::memset(value, kJunk, kBytes);
    std::memset(unknown, 0xff, kBytes);
  }

  void set(u32 offset, const void* bytes, u32 count) {
    std::memcpy(value + offset, bytes, count);
    std::memset(unknown + offset, 0, count);
  }
  void set_word(u32 offset, u32 word) { set(offset, &word, 4); }
  u32 word(u32 offset) const { return at<u32>(value, offset); }

  Flags flags(u32 first_bit) const {
    const u32 offset = kFlags * kFileBytes + first_bit / 8, shift = first_bit % 8;
    return {u32(at<u64>(value, offset) >> shift), u32(at<u64>(unknown, offset) >> shift)};
  }

  void set_flags(u32 first_bit, Flags flags, u32 enabled) {
    const u32 offset = kFlags * kFileBytes + first_bit / 8, shift = first_bit % 8;
    const u64 kept = ~(u64(enabled) << shift);
    put<u64>(value, offset, (at<u64>(value, offset) & kept) | u64(flags.set & enabled) << shift);
    put<u64>(unknown, offset, (at<u64>(unknown, offset) & kept) | u64(flags.unknown & enabled) << shift);
  }

  // With no regard to modifiers.
  void read(const Operand& operand, u32 lanes, Lanes& out) const {
    with_type(operand, [&]<class T>(T) { read_as<T>(operand, lanes, out); });
  }

  void write(const Operand& operand, u32 lanes, u32 enabled, const Lanes& in) {
    with_type(operand, [&]<class T>(T) { write_as<std::make_unsigned_t<T>>(operand, lanes, enabled, in); });
  }

 private:
  template <class T>
  static T at(const u8* bytes, size_t offset) {
    T item;
    std::memcpy(&item, bytes + offset, sizeof(T));
    return item;
  }
  template <class T>
  static void put(u8* bytes, size_t offset, T item) {
    std::memcpy(bytes + offset, &item, sizeof(T));
  }

  static void with_type(const Operand& operand, auto visit) {
    switch (operand.size()) {
      case 1:
        return operand.is_signed() ? visit(int8_t()) : visit(u8());
      case 2:
        return operand.is_signed() ? visit(int16_t()) : visit(u16());
      case 4:
        return operand.is_signed() ? visit(i32()) : visit(u32());
      default:
        return visit(u64());
    }
  }

  // Where a lane's item lies, or -1 if that is unknown or outside the general registers.
  i64 place_of(const Operand& operand, u32 lane) const {
    const u32 row = lane / operand.width, column = lane % operand.width;
    const i64 place = operand.offset + i64(row * operand.row_stride + column * operand.stride) * operand.size();
    if (operand.mode == Mode::direct) return place;
    const u32 word = kAddress * kFileBytes + 2 * (operand.address_word + (operand.mode == Mode::indirect ? 0 : row));
    const i64 moved = place + at<u16>(value, word);
    return at<u16>(unknown, word) || moved < 0 || moved + operand.size() > kAccumulator * kFileBytes ? -1 : moved;
  }

  template <class T>
  void read_as(const Operand& operand, u32 lanes, Lanes& __restrict out) const {
    const auto fill = [&](auto value_of, auto unknown_of) {
      for (size_t lane = 0; lane < lanes; ++lane) out.value[lane] = value_of(lane);
      for (size_t lane = 0; lane < lanes; ++lane) out.unknown[lane] = unknown_of(lane);
    };
    const auto fill_from = [&](auto place) {
      fill([&](size_t lane) { return at<T>(value, place(lane)); },
           [&](size_t lane) { return at<T>(unknown, place(lane)); });
    };
    const auto known = [](size_t) { return 0; };
    const size_t first = operand.offset, step = operand.row_stride * sizeof(T);
    if (operand.mode == Mode::immediate) return fill([&](size_t) { return T(operand.immediate); }, known);
    if (operand.mode == Mode::packed) {
      using Word = std::conditional_t<std::is_signed_v<T>, i32, u32>;
      return fill([&](size_t lane) { return Word(operand.immediate << (28 - lane % 8 * 4)) >> 28; }, known);
    }
    if (operand.mode == Mode::direct && operand.width == 1) {  // The usual regions, in forms that vectorise.
      if (step == 0) return fill_from([&](size_t) { return first; });
      if (step == sizeof(T)) return fill_from([&](size_t lane) { return first + lane * sizeof(T); });
      return fill_from([&](size_t lane) { return first + lane * step; });
    }
    for (u32 lane = 0; lane < lanes; ++lane) {
      const i64 place = place_of(operand, lane);
      out.value[lane] = place < 0 ? kJunk : at<T>(value, place);
      out.unknown[lane] = place < 0 ? T(-1) : at<T>(unknown, place);
    }
  }

  template <class T>
  void write_as(const Operand& operand, u32 lanes, u32 enabled, const Lanes& __restrict in) {
    const size_t first = operand.offset;
    if (first == kNull * kFileBytes) return;
    if (operand.mode == Mode::direct && operand.row_stride == 1 && enabled == first_lanes(lanes)) {
      for (size_t lane = 0; lane < lanes; ++lane) put<T>(value, first + lane * sizeof(T), in.value[lane]);
      for (size_t lane = 0; lane < lanes; ++lane) put<T>(unknown, first + lane * sizeof(T), in.unknown[lane]);
      return;
    }
    for (; enabled; enabled &= enabled - 1) {
      const u32 lane = __builtin_ctz(enabled);
      const i64 place =
          operand.mode == Mode::direct ? first + lane * operand.row_stride * sizeof(T) : place_of(operand, lane);
      if (place < 0) throw Fault("a write to a register whose address is unwritten or out of bounds");
      put<T>(value, place, in.value[lane]);
      put<T>(unknown, place, in.unknown[lane]);
    }
  }
};
