// Replays the tapes of plans/variables.py, in doubles, with Python's results.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

namespace dpsort {

enum Operator : uint8_t {
  kInput,
  kConstant,
  kCopy,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kRemainder,
  kPower,
  kFloor,
  kBitLength,
  kFloat32Bits,
  kLess,
  kLessOrEqual,
  kEqual,
  kSort,
};

struct Step {
  uint8_t which;
  bool is_integer;
  bool is_decision;
  uint32_t left;
  uint32_t right;
  double value;
};

inline constexpr double kExactBelow = 0x1p53;

inline bool are_same(const Step& one, const Step& other) {
  return one.which == other.which && one.is_integer == other.is_integer && one.is_decision == other.is_decision &&
         one.left == other.left && one.right == other.right && one.value == other.value;
}

// Exact for integers under 2^53, whose quotient is never rounded up to the next integer.
inline double floor_divide(double dividend, double divisor) { return std::floor(dividend / divisor); }

inline double remainder_of(double dividend, double divisor) {
  if (divisor == 0) return NAN;
  const int64_t rest = static_cast<int64_t>(dividend) % static_cast<int64_t>(divisor);
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

inline double float32_bits(double value) {
  const float narrow = static_cast<float>(value);
  uint32_t bits;
  std::memcpy(&bits, &narrow, sizeof bits);
  return bits;
}

inline double result_of(const Step& step, const double* registers) {
  const double left = registers[step.left], right = registers[step.right];
  // clang-format off
  switch (step.which) {
    case kConstant: return step.value;
    case kAdd: return left + right;
    case kSubtract: return left - right;
    case kMultiply: return left * right;
    case kDivide: return left / right;
    case kFloorDivide: return floor_divide(left, right);
    case kRemainder: return remainder_of(left, right);
    case kPower: return std::pow(left, right);
    case kFloor: return std::floor(left);
    case kBitLength: return left == 0 ? 0 : std::ilogb(left) + 1;
    case kFloat32Bits: return float32_bits(left);
    case kLess: return left < right;
    case kLessOrEqual: return left <= right;
    case kEqual: return left == right;
    default: return left;  // An input is in its register already.
  }
  // clang-format on
}

enum class Stop { kEnd, kOtherOutcome, kInexact };

// Goes on from step `number`, and leaves there the step at which it stops.
inline Stop replay_tape(const std::vector<Step>& steps, double* registers, size_t& number) {
  for (size_t at = number; at < steps.size(); ++at) {
    const Step& step = steps[at];
    if (step.which == kSort) std::sort(registers + step.left, registers + at);
    const double result = registers[at] = result_of(step, registers);
    if (!(std::fabs(result) < (step.is_integer ? kExactBelow : INFINITY))) return Stop::kInexact;
    if (step.is_decision && result != step.value) {
      number = at;
      return Stop::kOtherOutcome;
    }
  }
  return Stop::kEnd;
}

}  // namespace dpsort
