// A row's sampling parameters. Each is a number for all rows or comes from an array, whose values may be anything.
#pragma once

#include "core/float_formats.hpp"
#include "core/rows.hpp"
#include "core/wide_product.hpp"
#include "sampling/philox.hpp"

namespace dpsort {

struct FloatSetting {
  IntegerRows array;
  FloatFormat format;
  float number;

  // 0 has a meaning of its own, so a float64 that is too small for a float must not become 0.
  float of(u64 row) const {
    if (!array.present()) return number;
    const u64 address = array.address(row);
    const float value = load_float(address, format);
    return format == FloatFormat::kFloat64 && value == 0 && *global_pointer<i64>(address) > 0 ? 0x1p-126f : value;
  }
};

struct IntegerSetting {
  IntegerRows array;
  u32 high;
  u32 low;

  u64 number() const { return u64(high) << 32 | low; }
  u64 of(u64 row) const {
    if (!array.present()) return number();
    return array.size == 8 ? *global_pointer<u64>(array.address(row)) : array.load(array.address(row), 0);
  }
};

struct RandomStreams {
  u64 seed;
  u64 step;
  u32 row;

  RandomWords words(u32 stream) const { return philox(seed, step, u64(stream) << 32 | row); }
};

struct GivenSettings {
  FloatSetting temperature;
  FloatSetting top_p;
  FloatSetting min_p;
  IntegerSetting top_k;
  IntegerSetting seed;
  IntegerSetting step;
  bool has_arrays;

  // The rows that share a seed differ by their number among those, which is under 2^32.
  RandomStreams random_streams(u64 row) const {
    if (has_arrays) return {seed.of(row), step.of(row), u32(row) % seed.array.shared_by};
    return {seed.number(), step.number(), u32(row)};
  }
};

// A token's gap is how far its logit lies under the best one's, in units of the temperature.
struct RowSettings {
  float inverse_temperature;
  float top_p;
  float widest_gap;  // The largest gap that min_p keeps.
  u32 top_k;
  bool has_top_k;  // Whether top_k drops tokens from a row that isn't greedy.
  bool is_greedy;

  RowSettings(const GivenSettings& given, u64 row, u32 length) {
    constexpr float kSmallest = 0x1p-126f, kLargest = 0x1p125f;  // So that the inverse is a normal number.
    float temperature = given.temperature.number, min_p = given.min_p.number;
    u64 k = given.top_k.number();
    top_p = given.top_p.number;
    if (given.has_arrays) {
      temperature = given.temperature.of(row), min_p = given.min_p.of(row);
      k = given.top_k.of(row), top_p = given.top_p.of(row);
    }
    const auto within = [](float value, float highest, float for_nan) {
      return is_nan(value) ? for_nan : clamped(value, 0.0f, highest);
    };
    temperature = within(temperature, kLargest, 1), top_p = within(top_p, 1, 1), min_p = within(min_p, 1, 0);
    inverse_temperature = reciprocal(max(temperature, kSmallest));
    widest_gap = min_p > 0 ? max(-logarithm(max(min_p, kSmallest)), 0.0f) : -minus_infinity();
    top_k = k - 1 < length ? k : length;
    is_greedy = temperature == 0 || top_p == 0 || top_k == 1;
    has_top_k = top_k < length && !is_greedy;
  }

  bool has_top_p() const { return top_p < 1; }
  bool has_min_p() const { return widest_gap < -minus_infinity(); }

  // The least mass that is top_p of the total. 0.1 is a little more in float32, yet one of ten equal tokens should do,
  // so p counts as the least number that rounds to it.
  u64 nucleus_of(u64 total) const {
    if (!has_top_p()) return total;
    const u32 bits = bits_of_float(top_p), halvings = 126 - (bits >> 23);
    const u64 significand = (u64(bits & 0x7fffff | 0x800000) * 2 - 1) << 39;
    return multiply_wide(total, significand >> min(halvings, 63u)).high + 1;
  }
};

}  // namespace dpsort
