// The forward router of a mixture of experts. One sub-group takes a token, so no step needs a work-group barrier.
//
//   read    lanes load four adjacent logits at a time, and make each expert's radix key, here called its rank
//   limit   with a group limit, the experts of dropped groups get the worst rank (groups.hpp)
//   choose  the k lowest ranks win (core/subgroup_select.hpp), and are sorted in batches unless the result is dense
//   weigh   the chosen logits are read again, from cache, so that no weight comes from a biased score less its bias
//
//   a sub-group's local memory:  | staging for the sort | chosen experts | ranks | groups' ranks |
//
// Ranks are there if they don't fit the registers, or for the group limit. The plan sizes the parts.
#pragma once

#include "router/chosen.hpp"
#include "router/groups.hpp"
#include "router/masks.hpp"
#include "router/scores.hpp"

namespace dpsort {

// A tile has `Items` experts a lane, and with InRegisters it is the whole row. A batch has `Slots` chosen ones a lane.
template <u32 Subgroups, u32 Items, bool InRegisters, u32 Slots, bool Dense>
struct Route {
  static_assert(Items % kQuad == 0 && Items <= 32);

  using Ranks = Choose<InRegisters, RegisterRanks<Items>, LocalRanks>;
  static constexpr u32 kBatch = Slots * kLanes;

  struct Layout {
    u32 chosen;
    u32 ranks;
    u32 groups;
    u32 bytes;
  };
  struct Params {
    FloatRows logits;
    FloatRows bias;     // A stride of 0 gives all tokens one row.
    FloatRows weights;  // k a token, or one for each expert if Dense.
    IndexRows indices;
    MaskRows mask;
    Tasks tasks;
    u32 k;
    GroupLimit limit;
    Weighting weighting;
    bool sums_all;    // Some step needs the sum over all experts.
    bool weighs_all;  // The experts that aren't chosen get their weights too.
    bool by_rounds;   // Each winner takes a sub-group minimum, in place of a radix select for all.
    bool in_one_batch;
    bool asks_ahead;  // Whether logits are prefetched.
    Layout layout;
  };
  struct Local {};

  static void prefetch_input(const Params& p) {
    if (p.asks_ahead) p.tasks.template run_mine<Subgroups>([&](u64 token) { p.logits.row(token).prefetch(); });
  }

  static void run(const Params& p, Local& local) {
    u8* memory = reinterpret_cast<u8*>(&local) + subgroup_id() * p.layout.bytes;
    u16* chosen = reinterpret_cast<u16*>(memory + p.layout.chosen);
    p.tasks.template run_mine<Subgroups>([&](u64 token) {
      const FloatRow logits = p.logits.row(token);
      Ranks ranks;
      if constexpr (!InRegisters) ranks = local_ranks(p, memory);

      const ScoreSum all = read_logits(p, logits, ranks);
      if (p.bias.present()) rank_biased_scores(p, p.bias.row(token), all, ranks);
      if (p.limit.count != 0) limit_groups(p, all, ranks, memory);
      choose(p, ranks, reinterpret_cast<IndexedKey<u32>*>(memory), chosen);
      subgroup_barrier();
      write_weights(p, token, logits, all, chosen);
    });
  }

 private:
  static LocalRanks local_ranks(const Params& p, u8* memory) {
    return {reinterpret_cast<Quad<u32>*>(memory + p.layout.ranks), p.logits.length};
  }

  static DPSORT_INLINE void put_ranks(const Params& p, Ranks& ranks, u32 first, const float (&keys)[Items]) {
    u32 words[Items];
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) words[item] = rank_of(keys[item]);
    if (first + Items * kLanes > p.logits.length) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (first + place_in_tile(item) >= p.logits.length) words[item] = kWorstKey<u32>;
      }
    }
    ranks.put_tile(first, words);
  }

  // Leaves the logits' ranks in `ranks`. With a bias it leaves their bits, since a softmax needs the whole row first.
  static DPSORT_INLINE ScoreSum read_logits(const Params& p, const FloatRow& logits, Ranks& ranks) {
    ScoreSum all{p.weighting.score};
    ranks.template for_each_tile<Items>([&](u32 first) {
      float tile[Items];
      logits.load_tile(first, tile);
      if (p.sums_all) all.add(tile);
      if (!p.bias.present()) return put_ranks(p, ranks, first, tile);
      u32 bits[Items];
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) bits[item] = bits_of_float(tile[item]);
      ranks.put_tile(first, bits);
    });
    if (p.sums_all) all.merge_lanes();
    return all;
  }

  static DPSORT_INLINE void rank_biased_scores(const Params& p, const FloatRow& bias, const ScoreSum& all,
                                               Ranks& ranks) {
    ranks.template for_each_tile<Items>([&](u32 first) {
      u32 bits[Items];
      float keys[Items];
      bias.load_tile(first, keys);
      ranks.get_tile(first, bits);
      all.add_scores(keys, [&](u32 item) { return float_from_bits(bits[item]); });
      put_ranks(p, ranks, first, keys);
    });
  }

  static DPSORT_INLINE void limit_groups(const Params& p, const ScoreSum& all, Ranks& ranks, u8* memory) {
    LocalRanks shared = local_ranks(p, memory);
    if constexpr (InRegisters) shared.put_tile(0, ranks.keys);
    const LocalRanks groups{reinterpret_cast<Quad<u32>*>(memory + p.layout.groups), p.limit.count};
    apply_group_limit(p.limit, ranks, shared.items(), groups, [&](auto& keys) {
      if (!p.bias.present() && !p.limit.sums_logits) all.scale_terms(keys, all.score_factor());
    });
  }

  // Lists the k best experts: best first, unless Dense.
  static DPSORT_INLINE void choose(const Params& p, Ranks& ranks, IndexedKey<u32>* staging, u16* chosen) {
    if constexpr (InRegisters) {
      if (p.by_rounds) {
        return select_by_rounds(ranks, p.k, [&](u32 place, IndexedKey<u32> winner) {
          if (lane_id() == 0) chosen[place] = winner.index;
        });
      }
    }
    if constexpr (Dense) {
      const Cut<u32> cut = find_cut(ranks, p.k, p.k);
      u16* next = chosen + cut.admitted_in_lower_lanes();
      for_each_admitted(ranks, cut, [&](IndexedKey<u32> item) { *next++ = item.index; });
    } else {
      choose_in_order(p, ranks, staging, chosen);
    }
  }

  // Sorts a batch of the best, and if k is larger, retires them and goes on with the next.
  static DPSORT_INLINE void choose_in_order(const Params& p, Ranks& ranks, IndexedKey<u32>* staging, u16* chosen) {
    for (u32 listed = 0;;) {
      const Cut<u32> cut = find_cut(ranks, min(p.k - listed, kBatch), kBatch);
      if constexpr (Slots == 1) {
        place_admitted(ranks, cut, staging,
                       [&](u32 place, IndexedKey<u32> item) { chosen[listed + place] = item.index; });
      } else {
        const SubgroupSort<u32, Slots> best = sort_admitted<Slots>(ranks, cut, staging);
        DPSORT_UNROLL
        for (u32 slot = 0; slot < Slots; ++slot) chosen[listed + best.place_of(slot)] = best.items[slot].index;
      }
      listed += kBatch;
      if (p.in_one_batch || listed >= p.k) return;
      ranks.change_quads([&](u32* quad, u32 first) {
        DPSORT_ALWAYS_UNROLL
        for (u32 item = 0; item < kQuad; ++item) {
          if (cut.admits(quad[item], first + item)) quad[item] = kWorstKey<u32>;
        }
      });
    }
  }

  static DPSORT_INLINE void write_weights(const Params& p, u64 token, const FloatRow& logits, const ScoreSum& all,
                                          const u16* chosen) {
    const FloatRow weights = p.weights.row(token);
    if constexpr (Dense) write_background(p, token, logits, all);
    ScoreSum total = p.weighting.over_chosen ? ScoreSum{p.weighting.score} : all;
    walk_twice<Slots>(
        p.in_one_batch ? kBatch : p.k,
        [&](auto& batch, u32 first) { batch.load(first, p.k, logits, [&](u32 place) { return chosen[place]; }); },
        [&](auto& batch) {
          if (p.weighting.over_chosen) total.add(batch.logits);
        },
        [&] {
          if (p.weighting.over_chosen) total.merge_lanes();
        },
        [&](auto& batch) {
          weigh(p.weighting, total, batch.logits);
          write_batch(p, token, weights, batch);
        });
  }

  static DPSORT_INLINE void write_batch(const Params& p, u64 token, const FloatRow& weights,
                                        ChosenBatch<Slots>& batch) {
    DPSORT_UNROLL
    for (u32 slot = 0; slot < Slots; ++slot) {
      if (batch.experts[slot] == kNoExpert) continue;
      if constexpr (Dense) {
        p.mask.row(token).bytes[batch.experts[slot]] = 1;
      } else {
        p.indices.row(token).store(batch.places()(slot), batch.experts[slot]);
      }
    }
    if constexpr (Dense) {
      weights.store_each(batch.logits, batch.columns());
    } else {
      weights.store_each(batch.logits, batch.places());
    }
  }

  // What the experts that aren't chosen get. The chosen are written over it at once, so both meet in the cache.
  static DPSORT_INLINE void write_background(const Params& p, u64 token, const FloatRow& logits, const ScoreSum& all) {
    const FloatRow weights = p.weights.row(token);
    if (p.weighs_all) {
      DPSORT_NO_UNROLL
      for (u32 first = 0; first < logits.length; first += Items * kLanes) {
        float tile[Items];
        logits.load_tile(first, tile);
        all.scale_terms(tile, all.inverse());
        weights.store_tile(first, tile);
      }
    } else {
      weights.clear();
    }
    p.mask.row(token).clear();
    subgroup_barrier();
  }
};

}  // namespace dpsort
