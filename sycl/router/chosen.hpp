// Walks a token's chosen experts in batches of `Slots` a lane.
#pragma once

#include "router/tiles.hpp"

namespace dpsort {

inline constexpr u32 kNoExpert = ~0u;

template <u32 Slots>
struct ChosenBatch {
  u32 first;
  u32 experts[Slots];  // kNoExpert past the list's end, which reads as a logit of -inf and is never written.
  float logits[Slots];
  float grads[Slots];  // For the backward pass.

  auto places() const {
    return [this](u32 slot) { return first + slot * kLanes + lane_id(); };
  }
  auto columns() const {
    return [this](u32 slot) { return experts[slot]; };
  }

  template <class ExpertAt>
  DPSORT_INLINE void load(u32 first_place, u32 count, const FloatRow& row, ExpertAt expert_at) {
    first = first_place;
    DPSORT_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot)
      experts[slot] = places()(slot) < count ? expert_at(places()(slot)) : kNoExpert;
    row.load_each(logits, columns());
  }
};

// Calls tally(batch) for each batch, then conclude(), then write(batch) for each. The second walk runs backwards, so
// that a list of one batch is loaded only once.
template <u32 Slots, class Load, class Tally, class Conclude, class Write>
DPSORT_INLINE void walk_twice(u32 count, Load load, Tally tally, Conclude conclude, Write write) {
  ChosenBatch<Slots> batch;
  DPSORT_NO_UNROLL
  for (u32 first = 0; first == 0 || first < count; first += Slots * kLanes) {
    load(batch, first);
    tally(batch);
  }
  conclude();
  while (true) {
    write(batch);
    if (batch.first == 0) break;
    load(batch, batch.first - Slots * kLanes);
  }
}

}  // namespace dpsort
