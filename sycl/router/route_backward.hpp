// The gradient of the chosen experts' weights. One sub-group takes a token, and needs nothing saved but the choice.
//
// With unnormalised scores t, gradients g and the weights' divisor D:
//
//   d logit_i = scale * t'_i / D * (g_i - sum of g_j t_j / D)
//
// The sum is left out if there is no divisor. Only a softmax over all experts reaches the logits that weren't chosen.
#pragma once

#include "router/chosen.hpp"
#include "router/masks.hpp"
#include "router/scores.hpp"

namespace dpsort {

template <u32 Subgroups, u32 Items, u32 Slots, bool Dense>
struct RouteBackward {
  struct Params {
    FloatRows grad;  // k a token, or one for each expert if Dense.
    FloatRows logits;
    IndexRows indices;
    MaskRows mask;
    FloatRows result;
    Tasks tasks;
    Weighting weighting;
    u32 list_bytes;  // A sub-group's local memory, where it lists the experts of a mask.
  };
  struct Local {};

  static void run(const Params& p, Local& local) {
    u16* marked = reinterpret_cast<u16*>(reinterpret_cast<u8*>(&local) + subgroup_id() * p.list_bytes);
    p.tasks.template run_mine<Subgroups>([&](u64 token) {
      const FloatRow logits = p.logits.row(token), result = p.result.row(token);
      const u32 count = Dense ? p.mask.row(token).list_marked(marked) : p.grad.length;
      ScoreSum total{p.weighting.score};
      walk_twice<Slots>(
          count, [&](auto& batch, u32 first) { load(p, token, marked, count, first, batch); },
          [&](auto& batch) { total.add(batch.logits, batch.grads); },
          [&] {
            if (p.weighting.over_all) extend_to_all(logits, total);
            total.merge_lanes_with_dot();
            write_background(p, logits, total, result);
          },
          [&](auto& batch) {
            differentiate(p.weighting, total, batch.logits, batch.grads);
            result.store_each(batch.grads, batch.columns());
          });
    });
  }

 private:
  // An index out of range counts as no expert.
  static DPSORT_INLINE void load(const Params& p, u64 token, const u16* marked, u32 count, u32 first,
                                 ChosenBatch<Slots>& batch) {
    batch.load(first, count, p.logits.row(token), [&](u32 place) {
      const u64 expert = Dense ? marked[place] : p.indices.row(token).load(place);
      return expert < p.logits.length ? u32(expert) : kNoExpert;
    });
    if constexpr (Dense) {
      p.grad.row(token).load_each(batch.grads, batch.columns());
    } else {
      p.grad.row(token).load_each(batch.grads, batch.places());
    }
    DPSORT_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot) {
      if (batch.experts[slot] == kNoExpert) batch.grads[slot] = 0;
    }
  }

  // Keeps the chosen experts' dot product, and sums the terms anew.
  static DPSORT_INLINE void extend_to_all(const FloatRow& logits, ScoreSum& total) {
    total.score = Score::kSoftmax;  // It is so already. This tells the compiler.
    total.sum = 0;
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < logits.length; first += Items * kLanes) {
      float tile[Items];
      logits.load_tile(first, tile);
      total.add(tile);
    }
  }

  // What the experts that aren't chosen get. The chosen are written over it at once, so both meet in the cache.
  static DPSORT_INLINE void write_background(const Params& p, const FloatRow& logits, const ScoreSum& total,
                                             const FloatRow& result) {
    if (p.weighting.over_all) {
      const float factor = -p.weighting.scale * total.inverse() * (total.dot * total.inverse());
      DPSORT_NO_UNROLL
      for (u32 first = 0; first < logits.length; first += Items * kLanes) {
        float tile[Items];
        logits.load_tile(first, tile);
        ScoreSum{Score::kSoftmax, total.peak}.scale_terms(tile, factor);
        result.store_tile(first, tile);
      }
    } else {
      result.clear();
    }
    subgroup_barrier();
  }
};

}  // namespace dpsort
