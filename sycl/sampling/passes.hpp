// The passes over a row's tokens that need no search: for its best and worst, and for writing what is kept.
#pragma once

#include "sampling/tokens.hpp"
#include "select/row_search.hpp"

namespace dpsort {

// The tokens that are still in play: all up to `last`. The whole cluster calls each function.
template <class Order, class Search>
struct Tokens {
  using Key = typename Order::Key;
  using Cluster = typename Search::Cluster;
  using Ends = Interval<Key>;
  static constexpr u32 kThreads = Cluster::kThreads, kSubgroups = kThreads / kLanes;

  struct BlockMemory {
    u64 ends[2][kSubgroups][2];  // For each of two all-reduces, and each sub-group.
    Ends joined;
  };
  using Memory = typename Cluster::template Distributed<BlockMemory>;

  Logits<Order> logits;
  Search& search;
  Memory& memory;
  Token last;
  bool is_cut;  // If not, they are all of the row's numbers but -inf, and passes read it with no filter.

  VectorRun<Key> own_run() const { return {logits.row.keys + search.part.part.begin, search.part.part.size}; }

  template <class Visit>
  DPSORT_INLINE void for_each_filtered(Visit visit) const {
    search.part.for_each({{}, last}, [&](Token token, u32 key) {
      if (!last.precedes(token)) visit(token, logits.at(key, 0).value);
    });
  }

  // The best token and the worst, or an empty interval. Their indices are only bounds, unless the best's is asked for.
  DPSORT_INLINE Ends ends(bool wants_best_index) const {
    Ends own = Ends::empty();
    if (is_cut) {
      for_each_filtered([&](Token token, float) {
        own = {token.precedes(own.first) ? token : own.first, own.last.precedes(token) ? token : own.last};
      });
      return joined(own, 0);
    }
    float best = minus_infinity(), worst = -minus_infinity();
    for_each_logit([&](float logit, u32) {
      best = maximum(best, logit);
      worst = minimum(worst, multiply_add(logit, 0, logit));  // That is NaN for an infinity.
    });
    if (best > minus_infinity()) own = {logits.token(best, 0), logits.token(worst, logits.row.length - 1)};
    const Ends all = joined(own, 0);
    if (!wants_best_index || all.is_empty()) return all;

    // Only the threads that met the best logit read their share again.
    u32 first = kLastIndex;
    if (own.first.key == all.first.key)
      for_each_logit([&](float logit, u32 index) { first = logit == best ? min(first, index) : first; });
    return joined({{first, all.first.key}, all.last}, 1);
  }

  // Writes change(logit) over this block's part, which must be `dropped` for all that are behind `kept`. The output may
  // be the logits themselves, of which no block reads any longer but its own part.
  template <class Written, class Change>
  DPSORT_INLINE void write(Written* output, Token kept, Written dropped, Change change) const {
    const RowPart<u32> part = search.part.part;
    const bool is_on_chip = search.part.cached.covers({{}, kept});
    DPSORT_COUNT_IF(!is_on_chip, kLogitsReread);
    if (is_on_chip) fill_in_vectors<kThreads>(Cluster::thread(), output + part.begin, part.size, dropped);
    Cluster::barrier_if(is_on_chip);
    if (!is_on_chip) return transform(part, output, change);
    search.part.for_each_cached(
        [&](Token token, u32 key) { output[token.index] = change(logits.at(key, token.index)); });
  }

 private:
  static constexpr u32 kWritesInFlight = 16;

  // Calls visit(value, index) for each of this thread's share of the row.
  template <class Visit>
  DPSORT_INLINE void for_each_logit(Visit visit) const {
    const VectorRun<Key> run = own_run();
    const auto visit_at = [&](u32 key, u32 place) { visit(logits.at(key, 0).value, search.part.part.begin + place); };
    if (const u32 loose = Cluster::thread(); loose < run.loose_keys())
      visit_at(run.keys[run.loose_index(loose)], run.loose_index(loose));
    for_each_vector<kThreads, kLoadsInFlight, From::kFirst>(
        run, Cluster::thread(), [&](const Bytes16& vector, u32 number) {
          DPSORT_ALWAYS_UNROLL
          for (u32 place = 0; place < kKeysPerVector<Key>; ++place)
            visit_at(key_in<Key>(vector, place), run.index_of(number) + place);
        });
  }

  static u64 word_of(Token token) { return u64(token.key) << 32 | token.index; }
  static Token token_of(u64 word) { return {u32(word), u32(word >> 32)}; }

  // An all-reduce. Each row has up to two.
  DPSORT_INLINE Ends joined(Ends own, u32 number) const {
    auto& slots = memory.own().ends[number];
    const u64 first = subgroup_min(word_of(own.first)), last = subgroup_max(word_of(own.last));
    if (lane_id() == 0) slots[Cluster::subgroup()][0] = first, slots[Cluster::subgroup()][1] = last;
    Cluster::sync();
    return from_first_subgroup<Cluster>(memory.own().joined, [&] {
      KeyRange<u64> all;
      _Pragma("unroll 4") for (u32 slot = lane_id(); slot < Cluster::size() * kSubgroups; slot += kLanes) {
        all.low = min(all.low, memory.read(slot / kSubgroups, slots[slot % kSubgroups][0]));
        all.high = max(all.high, memory.read(slot / kSubgroups, slots[slot % kSubgroups][1]));
      }
      return Ends{token_of(subgroup_min(all.low)), token_of(subgroup_max(all.high))};
    });
  }

  // From the end, which was read last.
  template <class Written, class Change>
  DPSORT_INLINE void transform(RowPart<u32> part, Written* output, Change change) const {
    constexpr u32 kBatch = kWritesInFlight * kThreads;
    const u32 batches = part.size / kBatch, end = part.begin + part.size;
    DPSORT_NO_UNROLL
    for (u32 batch = 0; batch <= batches; ++batch) {
      const u32 index = part.begin + (batches - batch) * kBatch + Cluster::thread();
      const i32 left = end - index;
      u32 keys[kWritesInFlight];
      DPSORT_UNROLL
      for (u32 each = 0; each < kWritesInFlight; ++each)
        keys[each] = i32(each * kThreads) < left ? (logits.row.keys + index)[each * kThreads] : 0;
      DPSORT_UNROLL
      for (u32 each = 0; each < kWritesInFlight; ++each) {
        const Written changed = change(logits.at(keys[each], index + each * kThreads));
        if (i32(each * kThreads) < left) (output + index)[each * kThreads] = changed;
      }
    }
  }
};

}  // namespace dpsort
