// The gradient of scores normalised over all experts. A sub-group reads its token twice, the second time from cache.
#pragma once

#include "router/scores.hpp"

namespace dpsort {

template <u32 Subgroups, u32 Items>
struct AuxScoresBackward {
  struct Params {
    FloatRows grad;
    FloatRows logits;
    FloatRows result;
    Tasks tasks;
    Weighting weighting;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    p.tasks.template run_mine<Subgroups>([&](u64 token) {
      ScoreSum total{p.weighting.score};
      for_each_tile(p, token, [&](u32, auto& logits, auto& grads) { total.add(logits, grads); });
      total.merge_lanes_with_dot();
      for_each_tile(p, token, [&](u32 first, auto& logits, auto& grads) {
        differentiate(p.weighting, total, logits, grads);
        p.result.row(token).store_tile(first, grads);
      });
    });
  }

 private:
  template <class Work>
  static DPSORT_INLINE void for_each_tile(const Params& p, u64 token, Work work) {
    const FloatRow logit_row = p.logits.row(token), grad_row = p.grad.row(token);
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < logit_row.length; first += Items * kLanes) {
      float logits[Items], grads[Items];
      logit_row.load_tile(first, logits);
      grad_row.load_tile(first, grads);
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (first + place_in_tile(item) >= logit_row.length) grads[item] = 0;
      }
      work(first, logits, grads);
    }
  }
};

}  // namespace dpsort
