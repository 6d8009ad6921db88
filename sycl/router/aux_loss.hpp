// The load-balancing loss and its gradient. Sums run in a fixed order, with no atomics, so each run gives the same
// bits.
#pragma once

#include "router/scores.hpp"

namespace dpsort {

// Cuts the scores into patches, one for each sub-group: a stripe of experts by a run of tokens.
struct Patches {
  u64 tokens;
  u64 tokens_per_patch;
  u32 stripes;

  u32 first_expert(u32 patch) const { return patch % stripes * kStripe; }
  u64 first_token(u32 patch) const { return patch / stripes * tokens_per_patch; }
  u64 end_token(u32 patch) const { return min(first_token(patch) + tokens_per_patch, tokens); }
};

// One of the two is present.
struct TokenCounts {
  IndexRows integers;
  FloatRows floats;

  DPSORT_INLINE void load_quad(u32 first, u32 experts, float (&counts)[kQuad]) const {
    if (floats.present()) return floats.row(0).load_tile(first, counts);
    DPSORT_UNROLL
    for (u32 item = 0; item < kQuad; ++item) {
      counts[item] = float(integers.row(0).load(min(first + place_in_tile(item), experts - 1)));
    }
  }
};

// The loss's factor. A count of tokens that is on the device isn't part of `known`.
struct LossFactor {
  float known;
  IntegerRows tokens;
  bool tokens_are_float;
  FloatFormat format;

  // A batch that is all padding has a sum of 0, and counting it as one token keeps its loss at 0.
  float value() const {
    if (!tokens.present()) return known;
    const u64 address = tokens.rows.base;
    const float count = tokens_are_float ? load_float(address, format) : float(tokens.load(address, 0));
    const float share = reciprocal(count < 1 ? 1.0f : count);
    return known * share * share;
  }
};

// Writes each patch's sum of tokens_per_expert * scores.
template <u32 Subgroups>
struct SumPatches {
  struct Params {
    FloatRows scores;
    TokenCounts counts;
    Patches patches;
    Tasks tasks;
    float* sums;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    p.tasks.template run_mine<Subgroups>([&](u32 patch) {
      const u32 first = p.patches.first_expert(patch);
      float columns[kQuad] = {}, counts[kQuad], sum = 0;
      sum_columns(p, patch, columns);
      p.counts.load_quad(first, p.scores.length, counts);
      DPSORT_UNROLL
      for (u32 item = 0; item < kQuad; ++item) {
        if (first + place_in_tile(item) < p.scores.length) sum += counts[item] * columns[item];
      }
      sum = subgroup_float_sum(sum);
      if (lane_id() == 0) p.sums[patch] = sum;
    });
  }

 private:
  static constexpr u32 kRowsInFlight = 4;

  static DPSORT_INLINE void sum_columns(const Params& p, u32 patch, float (&columns)[kQuad]) {
    const u64 end = p.patches.end_token(patch);
    const u32 first = p.patches.first_expert(patch);
    DPSORT_NO_UNROLL
    for (u64 token = p.patches.first_token(patch); token < end; token += kRowsInFlight) {
      float quads[kRowsInFlight][kQuad];
      DPSORT_UNROLL
      for (u32 row = 0; row < kRowsInFlight; ++row)
        p.scores.row(min(token + row, end - 1)).load_tile(first, quads[row]);
      DPSORT_UNROLL
      for (u32 row = 0; row < kRowsInFlight; ++row) {
        DPSORT_UNROLL
        for (u32 item = 0; item < kQuad; ++item) columns[item] += token + row < end ? quads[row][item] : 0.0f;
      }
    }
  }
};

// One work-group adds up the patches' sums.
template <u32 Subgroups>
struct FinishLoss {
  struct Params {
    const float* sums;
    u32 count;
    LossFactor factor;
    float* loss;
  };
  struct Local {
    float sums[Subgroups];
  };

  static void run(const Params& p, Local& local) {
    float sum = 0;
    for (u32 patch = thread_id(); patch < p.count; patch += Subgroups * kLanes) sum += p.sums[patch];
    sum = subgroup_float_sum(sum);
    if (lane_id() == 0) local.sums[subgroup_id()] = sum;
    barrier();
    sum = subgroup_float_sum(lane_id() < Subgroups ? local.sums[lane_id()] : 0.0f);
    if (thread_id() == 0) *p.loss = sum * p.factor.value();
  }
};

// Every token gets the same row: grad * factor * tokens_per_expert.
template <u32 Subgroups>
struct AuxLossBackward {
  struct Params {
    const float* grad;  // Null if it is part of the factor.
    TokenCounts counts;
    Patches patches;
    Tasks tasks;
    LossFactor factor;
    FloatRows result;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    const float factor = (p.grad ? *p.grad : 1.0f) * p.factor.value();
    p.tasks.template run_mine<Subgroups>([&](u32 patch) {
      const u32 first = p.patches.first_expert(patch);
      float grads[kQuad];
      p.counts.load_quad(first, p.result.length, grads);
      DPSORT_UNROLL
      for (u32 item = 0; item < kQuad; ++item) grads[item] *= factor;
      DPSORT_NO_UNROLL
      for (u64 token = p.patches.first_token(patch); token < p.patches.end_token(patch); ++token) {
        p.result.row(token).store_tile(first, grads);
      }
    });
  }
};

}  // namespace dpsort
