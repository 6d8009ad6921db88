// The forward router for a few experts and no group limit. One lane takes a token from its logits to its weights.
#pragma once

#include "core/lane_select.hpp"
#include "router/masks.hpp"
#include "router/scores.hpp"

namespace dpsort {

// There are up to `Items` experts.
template <u32 Subgroups, u32 Items, bool Dense>
struct RouteFew {
  static constexpr u32 kExpertBits = 4;
  static_assert(Items <= 1 << kExpertBits && Items * kExpertBits <= kBitsIn<u64>, "one word lists the chosen experts");

  // As those of Route.
  struct Params {
    FloatRows logits;
    FloatRows bias;
    FloatRows weights;
    IndexRows indices;
    MaskRows mask;
    Tasks tasks;
    u32 k;
    Weighting weighting;
    bool sums_all;
    bool weighs_all;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    p.tasks.template run_in_each_lane<Subgroups>([&](u64 token) {
      Logits logits;
      p.logits.row(token).load_each(logits, in_order());
      ScoreSum all{p.weighting.score};
      if (p.sums_all) all.add(logits);
      const Chosen chosen = choose(p, token, logits, all);
      const ScoreSum total = p.weighting.over_chosen ? sum_of(chosen, logits, p.weighting.score) : all;
      if constexpr (Dense) {
        write_dense(p, token, chosen, total, logits);
      } else {
        write_list(p, token, chosen, total);
      }
    });
  }

 private:
  using Logits = float[Items];

  struct Chosen {
    u64 list;  // The best in the lowest bits.
    u32 marks;

    u32 at(u32 place) const { return list >> place * kExpertBits & ((1 << kExpertBits) - 1); }
    bool has(u32 expert) const { return marks >> expert & 1; }
  };

  static auto in_order() {
    return [](u32 item) { return item; };
  }

  static DPSORT_INLINE Chosen choose(const Params& p, u64 token, const Logits& logits, const ScoreSum& all) {
    Logits keys;
    if (p.bias.present()) {
      p.bias.row(token).load_each(keys, in_order());
      all.add_scores(keys, [&](u32 item) { return logits[item]; });
    }
    LaneRow<u32, Items> row(p.logits.length);
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < Items; ++item) row.keys[item] = rank_of(p.bias.present() ? keys[item] : logits[item]);

    Chosen chosen{0, row.left};
    DPSORT_NO_UNROLL
    for (u32 place = 0; place < p.k; ++place) chosen.list |= u64(row.take_best()) << place * kExpertBits;
    chosen.marks ^= row.left;
    return chosen;
  }

  static DPSORT_INLINE ScoreSum sum_of(const Chosen& chosen, const Logits& logits, Score score) {
    Logits masked;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      masked[item] = chosen.has(item) ? logits[item] : Float32Codec::decode(Float32Codec::lowest());
    }
    ScoreSum sum{score};
    sum.add(masked);
    return sum;
  }

  static DPSORT_INLINE void write_list(const Params& p, u64 token, const Chosen& chosen, const ScoreSum& total) {
    DPSORT_NO_UNROLL
    for (u32 place = 0; place < p.k; ++place) {
      float weight[1];  // Read again, since registers can't be picked at run time.
      p.logits.row(token).load_each(weight, [&](u32) { return chosen.at(place); });
      weigh(p.weighting, total, weight);
      p.weights.row(token).store_each(weight, [&](u32) { return place; });
      p.indices.row(token).store(place, chosen.at(place));
    }
  }

  static DPSORT_INLINE void write_dense(const Params& p, u64 token, const Chosen& chosen, const ScoreSum& total,
                                        Logits& logits) {
    weigh(p.weighting, total, logits);
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (!p.weighs_all && !chosen.has(item)) logits[item] = 0;
      if (item < p.logits.length) p.mask.row(token).bytes[item] = chosen.has(item);
    }
    p.weights.row(token).store_each(logits, in_order());
  }
};

}  // namespace dpsort
