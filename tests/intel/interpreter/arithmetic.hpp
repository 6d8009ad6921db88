// The instructions that only touch registers. Each has a rule for its value, and one for which bits of it are unknown.
//
// Integers are extended to 64 bits by their own types, and cut by the target's, which is how the hardware mixes types.
#pragma once

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "registers.hpp"

class Arithmetic {
 public:
  Arithmetic(Registers& registers, const Instruction& instruction)
      : registers_(registers), it_(instruction), lanes_(instruction.lanes) {}

  // `sel` chooses by the predicate. In the others it switches lanes off.
  void run(u32 active, Flags predicate) {
    const bool selects = it_.opcode == Opcode::sel;
    enabled_ = selects ? active : active & (predicate.set | predicate.unknown);
    if (!enabled_) return;
    for (u32 index = 0; index < 3 && it_.sources[index].mode != Mode::none; ++index) read(index);
    if (selects || it_.opcode == Opcode::csel) {
      select(predicate);
    } else if (it_.opcode == Opcode::cmp) {
      flags_ = compare(a_, b_, it_.sources[0], it_.sources[1]);
      // The compiler finds the active lanes by comparing any register with itself.
      if (it_.sources[0] == it_.sources[1] && !it_.sources[0].is_float()) flags_.unknown = 0;
      each([&](u32 lane) { return -u64(flags_.set >> lane & 1); },
           [&](u32 lane) { return -u64(flags_.unknown >> lane & 1); });
    } else {
      it_.sources[0].is_float() || it_.target.is_float() ? compute_floats() : compute_integers();
    }
    if (!selects) forget_lanes(predicate.unknown & enabled_);
    registers_.write(it_.target, lanes_, enabled_, out_);
    if (it_.condition != Condition::none && !selects && it_.opcode != Opcode::csel) set_flags(predicate.unknown);
  }

 private:
  Registers& registers_;
  const Instruction& it_;
  const u32 lanes_;
  u32 enabled_;
  Flags flags_;
  Lanes a_, b_, c_, out_;

  static inline const Lanes kZeros = {};

  // An unknown bit may carry into all higher ones.
  static u64 upwards(u64 unknown) { return unknown | -unknown; }
  static u64 all_if(u64 unknown) { return unknown ? ~u64(0) : 0; }
  static u64 low_bits(u32 bytes) { return ~u64(0) >> (64 - 8 * bytes); }

  void each(auto value, auto unknown) {
    for (u32 lane = 0; lane < lanes_; ++lane) out_.value[lane] = value(lane);
    for (u32 lane = 0; lane < lanes_; ++lane) out_.unknown[lane] = unknown(lane);
  }

  void read(u32 index) {
    const Operand& source = it_.sources[index];
    Lanes& lanes = index == 0 ? a_ : index == 1 ? b_ : c_;
    registers_.read(source, lanes_, lanes);
    if (source.is_plain()) return;
    const u64 sign = u64(1) << (8 * source.size() - 1);
    for (u32 lane = 0; lane < lanes_; ++lane) {
      u64& value = lanes.value[lane];
      if (source.inverted) {
        value = ~value;
      } else if (source.is_float()) {
        value = (source.absolute ? value & ~sign : value) ^ (source.negated ? sign : 0);
      } else {
        if ((source.absolute && source.is_signed() && i64(value) < 0) != source.negated) value = -value;
        lanes.unknown[lane] = upwards(lanes.unknown[lane]);
      }
    }
  }

  void forget_lanes(u32 lanes) {
    for (; lanes; lanes &= lanes - 1) out_.unknown[__builtin_ctz(lanes)] = ~u64(0);
  }

  // Comparisons and choices.

  // It holds every integer and float of the device.
  static long double number(u64 bits, const Operand& operand) {
    if (operand.type == Type::f) return std::bit_cast<float>(u32(bits));
    if (operand.type == Type::df) return std::bit_cast<double>(bits);
    if (operand.type == Type::hf) throw Fault("an unknown instruction: it computes with halves");
    return operand.type == Type::uq ? (long double)bits : (long double)i64(bits);
  }

  u32 lanes_where(auto holds) const {
    u32 lanes = 0;
    for (u32 lane = 0; lane < lanes_; ++lane) lanes |= u32(holds(lane)) << lane;
    return lanes;
  }

  u32 ordered(auto left, auto right) const {
    switch (it_.condition) {
      case Condition::eq:
        return lanes_where([&](u32 lane) { return left(lane) == right(lane); });
      case Condition::ne:
        return lanes_where([&](u32 lane) { return left(lane) != right(lane); });
      case Condition::lt:
        return lanes_where([&](u32 lane) { return left(lane) < right(lane); });
      case Condition::le:
        return lanes_where([&](u32 lane) { return left(lane) <= right(lane); });
      case Condition::gt:
        return lanes_where([&](u32 lane) { return left(lane) > right(lane); });
      default:
        return lanes_where([&](u32 lane) { return left(lane) >= right(lane); });
    }
  }

  // An outcome is known if the known bits settle it.
  Flags compare(const Lanes& a, const Lanes& b, const Operand& first, const Operand& second) const {
    const u32 vague = lanes_where([&](u32 lane) { return (a.unknown[lane] | b.unknown[lane]) != 0; });
    if (first.is_float()) {
      return {ordered([&](u32 lane) { return number(a.value[lane], first); },
                      [&](u32 lane) { return number(b.value[lane], second); }),
              vague};
    }
    const u64 bias = first.type == Type::uq || second.type == Type::uq ? 0 : u64(1) << 63;
    const auto exact = [&](const Lanes& x) { return [&](u32 lane) { return x.value[lane] ^ bias; }; };
    const auto least = [&](const Lanes& x) {
      return [&](u32 lane) { return (x.value[lane] ^ bias) & ~x.unknown[lane]; };
    };
    const auto most = [&](const Lanes& x) {
      return [&](u32 lane) { return (x.value[lane] ^ bias) | x.unknown[lane]; };
    };
    const u32 outcome = ordered(exact(a), exact(b));
    if (!vague) return {outcome, 0};
    if (it_.condition > Condition::ne) return {outcome, ordered(least(a), most(b)) ^ ordered(most(a), least(b))};
    const auto differ = [&](u32 lane) {
      return (a.value[lane] ^ b.value[lane]) & ~(a.unknown[lane] | b.unknown[lane]);
    };
    return {outcome, vague & lanes_where([&](u32 lane) { return differ(lane) == 0; })};
  }

  void select(Flags first) {
    if (it_.target.is_float() && (it_.sources[0].type != it_.target.type || it_.sources[1].type != it_.target.type)) {
      throw Fault("an unknown instruction: it selects and converts");
    }
    if (it_.opcode == Opcode::csel) {
      first = compare(c_, kZeros, it_.sources[2], it_.sources[2]);
    } else if (it_.condition != Condition::none) {  // A minimum or a maximum, which passes over a NaN.
      first = compare(a_, b_, it_.sources[0], it_.sources[1]);
      if (it_.target.is_float()) {
        first.set |= lanes_where([&](u32 lane) { return std::isnan(number(b_.value[lane], it_.sources[1])); });
      }
    }
    each([&](u32 lane) { return first.set >> lane & 1 ? a_.value[lane] : b_.value[lane]; },
         [&](u32 lane) {
           const u64 either = a_.unknown[lane] | b_.unknown[lane] | (a_.value[lane] ^ b_.value[lane]);
           return first.unknown >> lane & 1 ? either : first.set >> lane & 1 ? a_.unknown[lane] : b_.unknown[lane];
         });
    saturate();
  }

  void set_flags(u32 vague_lanes) {
    if (it_.opcode != Opcode::cmp) {  // The result is compared with zero, as the target's type holds it.
      const u32 spare_bits = 64 - 8 * it_.target.size();
      const auto cut = [&](u64 bits) {
        return it_.target.is_signed() ? u64(i64(bits << spare_bits) >> spare_bits) : bits << spare_bits >> spare_bits;
      };
      each([&](u32 lane) { return cut(out_.value[lane]); }, [&](u32 lane) { return cut(out_.unknown[lane]); });
      flags_ = compare(out_, kZeros, it_.target, it_.target);
    }
    // A lane that may or may not have run has a known flag only if both ways agree.
    const u32 first_bit = it_.flag_bit + it_.first_lane;
    const Flags before = registers_.flags(first_bit);
    flags_.unknown |= vague_lanes & (before.unknown | (before.set ^ flags_.set));
    registers_.set_flags(first_bit, flags_, enabled_);
  }

  // Integers.

  void compute_integers() {
    const u64 *a = a_.value, *b = b_.value, *c = c_.value, *ua = a_.unknown, *ub = b_.unknown, *uc = c_.unknown;
    const auto of_sum = [&](u32 i) { return upwards(ua[i] | ub[i]); };
    const auto of_count = [&](u32 i) { return u32(ua[i]) ? ~u64(0) : 0; };
    switch (it_.opcode) {
      case Opcode::mov:
        each([&](u32 i) { return a[i]; }, [&](u32 i) { return ua[i]; });
        break;
      case Opcode::not_:
        return each([&](u32 i) { return ~a[i]; }, [&](u32 i) { return ua[i]; });
      case Opcode::and_:
        return each([&](u32 i) { return a[i] & b[i]; },
                    [&](u32 i) { return (ua[i] | ub[i]) & (ua[i] | a[i]) & (ub[i] | b[i]); });
      case Opcode::or_:
        return each([&](u32 i) { return a[i] | b[i]; },
                    [&](u32 i) { return (ua[i] | ub[i]) & (ua[i] | ~a[i]) & (ub[i] | ~b[i]); });
      case Opcode::xor_:
        return each([&](u32 i) { return a[i] ^ b[i]; }, [&](u32 i) { return ua[i] | ub[i]; });
      case Opcode::bfn:
        return look_up_bits();
      case Opcode::shl:
      case Opcode::shr:
      case Opcode::asr:
      case Opcode::rol:
      case Opcode::ror:
        return shift();
      case Opcode::cbit:
        return each([&](u32 i) { return std::popcount(u32(a[i])); }, of_count);
      case Opcode::lzd:
        return each([&](u32 i) { return std::countl_zero(u32(a[i])); }, of_count);
      case Opcode::fbl:
        return each([&](u32 i) { return __builtin_ffs(a[i]) - 1; }, of_count);
      case Opcode::bfrev:
        return each([&](u32 i) { return reversed(a[i]); }, [&](u32 i) { return reversed(ua[i]); });
      case Opcode::add:
        each([&](u32 i) { return a[i] + b[i]; }, of_sum);
        break;
      case Opcode::add3:
        each([&](u32 i) { return a[i] + b[i] + c[i]; }, [&](u32 i) { return upwards(ua[i] | ub[i] | uc[i]); });
        break;
      case Opcode::mul:
      case Opcode::macl:  // It adds the upper half's product to the lower's, which a `mul` has left in the accumulator.
        each([&](u32 i) { return a[i] * b[i]; }, [&](u32 i) { return of_product(a_, b_, i); });
        break;
      case Opcode::mad:
        each([&](u32 i) { return a[i] + b[i] * c[i]; }, [&](u32 i) { return upwards(ua[i]) | of_product(b_, c_, i); });
        break;
      case Opcode::mach:
        each([&](u32 i) { return a[i] * b[i]; }, [&](u32 i) { return of_product(a_, b_, i); });
        accumulate();
        return each([&](u32 i) { return out_.value[i] >> 32; }, [&](u32 i) { return out_.unknown[i] >> 32; });
      case Opcode::addc:
        each([&](u32 i) { return u32(a[i] + b[i]) < u32(a[i]); }, [&](u32 i) { return of_sum(i) != 0; });
        accumulate();
        return each([&](u32 i) { return a[i] + b[i]; }, of_sum);
      case Opcode::subb:
        each([&](u32 i) { return u32(a[i]) < u32(b[i]); }, [&](u32 i) { return of_sum(i) != 0; });
        accumulate();
        return each([&](u32 i) { return a[i] - b[i]; }, of_sum);
      default:
        throw Fault("an unknown instruction");
    }
    saturate();
  }

  static u64 of_product(const Lanes& a, const Lanes& b, u32 lane) {
    const bool has_zero = !(a.value[lane] | a.unknown[lane]) || !(b.value[lane] | b.unknown[lane]);
    return has_zero ? 0 : upwards(a.unknown[lane] | b.unknown[lane]);
  }

  static u64 reversed(u32 bits) {
    u32 result = 0;
    for (u32 bit = 0; bit < 32; ++bit) result |= (bits >> bit & 1) << (31 - bit);
    return result;
  }

  void accumulate() {
    const Operand accumulator{
        .offset = kAccumulator * kFileBytes, .row_stride = 1, .width = 1, .type = Type::ud, .mode = Mode::direct};
    registers_.write(accumulator, lanes_, enabled_, out_);
  }

  // Any function of three bits. A result is unknown if rows of the table that the known bits allow disagree.
  void look_up_bits() {
    u64 may_be[2][kLanes] = {};
    for (u32 row = 0; row < 8; ++row) {
      const u64 not_a = u64(row & 1) - 1, not_b = u64(row >> 1 & 1) - 1, not_c = u64(row >> 2) - 1;
      u64* outcome = may_be[it_.truth_table >> row & 1];
      for (u32 i = 0; i < lanes_; ++i) {
        outcome[i] |= ((a_.value[i] ^ not_a) | a_.unknown[i]) & ((b_.value[i] ^ not_b) | b_.unknown[i]) &
                      ((c_.value[i] ^ not_c) | c_.unknown[i]);
      }
    }
    each([&](u32 i) { return may_be[1][i]; }, [&](u32 i) { return may_be[0][i] & may_be[1][i]; });
  }

  void shift() {
    const u32 size = it_.sources[0].size(), width = 8 * size;
    const u64 most = size == 8 || it_.target.size() == 8 ? 63 : 31, word = low_bits(std::max(size, 4u));
    const auto by = [&](auto move) {
      each([&](u32 i) { return move(a_.value[i], b_.value[i] & most); },
           [&](u32 i) { return move(a_.unknown[i], b_.value[i] & most) | all_if(b_.unknown[i] & most); });
    };
    const auto rotated = [&](u64 bits, u64 left) {
      bits &= low_bits(size);
      return bits << left % width | bits >> -left % width;
    };
    if (it_.opcode == Opcode::shl) by([](u64 bits, u64 count) { return bits << count; });
    if (it_.opcode == Opcode::shr) by([&](u64 bits, u64 count) { return (bits & word) >> count; });
    if (it_.opcode == Opcode::asr) by([](u64 bits, u64 count) { return u64(i64(bits) >> count); });
    if (it_.opcode == Opcode::rol) by(rotated);
    if (it_.opcode == Opcode::ror) by([&](u64 bits, u64 count) { return rotated(bits, -count); });
  }

  void saturate() {
    if (!it_.target.saturated) return;
    const Operand wide{.type = it_.target.is_float() ? it_.target.type : Type::q};
    each([&](u32 i) { return as_target(number(out_.value[i], wide)); }, [&](u32 i) { return all_if(out_.unknown[i]); });
  }

  // Floats. Denormals are kept, as the compiler asks. `math` has the host's precision, and not the hardware's.

  u64 as_target(long double x) const {
    const Operand& target = it_.target;
    if (target.is_float() && target.saturated) x = x > 0 ? std::min(x, 1.0L) : 0;
    if (target.type == Type::f) return std::bit_cast<u32>(float(x));
    if (target.type == Type::df) return std::bit_cast<u64>(double(x));
    if (target.type == Type::hf) throw Fault("an unknown instruction: it computes with halves");
    const u64 most = low_bits(target.size()) >> target.is_signed();
    x = std::isnan(x) ? 0 : std::clamp<long double>(x, target.is_signed() ? -1.0L - most : 0, most);
    return x < 0 ? u64(i64(x)) : u64(x);
  }

  void compute_floats() {
    const Operand* sources = it_.sources;
    if (it_.opcode == Opcode::mov && sources[0].type == it_.target.type && !it_.target.saturated) {
      return each([&](u32 i) { return a_.value[i]; }, [&](u32 i) { return a_.unknown[i]; });
    }
    constexpr int kRoundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    const int rounding = kRoundings[registers_.word(kControl * kFileBytes) >> 4 & 3];
    if (rounding != FE_TONEAREST) std::fesetround(rounding);
    for (u32 i = 0; i < lanes_; ++i) {
      long double x[3] = {};
      u64 unknown = 0;
      for (u32 index = 0; index < 3 && sources[index].mode != Mode::none; ++index) {
        const Lanes& source = index == 0 ? a_ : index == 1 ? b_ : c_;
        x[index] = number(source.value[i], sources[index]);
        unknown |= source.unknown[i];
      }
      out_.value[i] = as_target(it_.opcode == Opcode::mov     ? x[0]
                                : sources[0].type == Type::df ? compute<double>(x[0], x[1], x[2])
                                                              : compute<float>(x[0], x[1], x[2]));
      out_.unknown[i] = all_if(unknown);
    }
    if (rounding != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  }

  template <class T>
  T compute(T a, T b, T c) const {
    switch (it_.opcode) {
      case Opcode::add:
        return a + b;
      case Opcode::mul:
        return a * b;
      case Opcode::mad:
        return std::fma(b, c, a);
      case Opcode::rndd:
        return std::floor(a);
      case Opcode::rnde:
        return a - std::remainder(a, T(1));
      case Opcode::rndu:
        return std::ceil(a);
      case Opcode::rndz:
        return std::trunc(a);
      case Opcode::frc:
        return a - std::floor(a);
      case Opcode::inv:
        return 1 / a;
      case Opcode::exp:
        return std::exp2(a);
      case Opcode::log:
        return std::log2(a);
      case Opcode::sqt:
        return std::sqrt(a);
      case Opcode::rsqt:
        return 1 / std::sqrt(a);
      default:
        throw Fault("an unknown instruction");
    }
  }
};
