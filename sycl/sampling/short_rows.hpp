// Sampling from short rows: 1 to 32 lanes hold each row in registers. A token's mass is its softmax numerator, scaled
// to a whole number (tokens.hpp).
//
// What a filter keeps is a prefix of the stable descending order, so it is known by a cutoff, which bisection finds: by
// count for top_k, and by mass for top_p. The draw is the first kept token, by index, at which the running mass reaches
// the drawn one. Masses are integers, so neither depends on how many lanes share the row.
#pragma once

#include "core/indexed_key.hpp"
#include "core/registers.hpp"
#include "core/scan.hpp"
#include "sampling/tokens.hpp"

namespace dpsort {

template <class Order, u32 Threads, u32 Items>
class ShortRowSample {
 public:
  using Key = typename Order::Key;

  struct Params {
    Order order;
    Rows logits;
    u64 rows;
    u32 length;     // Up to `Items` for each lane.
    u32 lane_bits;  // Of a lane's place in its group.
    u32 dropped;    // The bits of -inf.
    FloatFormat format;
    GivenSettings settings;
    IndexRows tokens;  // One of these three is present.
    Rows masked;
    Rows probs;
    u64 first_group;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    const u64 number = ((p.first_group + group_id()) * Threads + thread_id()) >> p.lane_bits;
    const u64 row_number = min(number, p.rows - 1);
    const RowSettings settings(p.settings, row_number, p.length);
    Row row(p, row_number, number < p.rows ? p.length : 0);

    // NaN and -inf come last in the order, and are never kept.
    const u32 dropped_key = p.order.radix_key(p.dropped);
    const u64 best = row.best(), all = code_of(dropped_key, 0) - 1;
    const bool has_tokens = best <= all;
    const auto logit_of = [&](u32 radix_key) { return float_of_key<Key>(p.order.key_of(radix_key), p.format); };
    const Weights weights(logit_of(best >> 32), settings, p.length);
    u64 cutoff = has_tokens && settings.is_greedy ? best : all;
    cutoff = row.cut(has_tokens && settings.has_top_k, best, cutoff, settings.top_k, [](u32) { return 1u; });

    u64 masses[Items];
    u32 last_likely = 0;  // The last key that min_p keeps.
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      const u32 key = row.keys[item];
      const float gap = weights.gap(logit_of(key));
      masses[item] = weights.mass(gap);
      if ((gap <= settings.widest_gap) & (key < dropped_key)) last_likely = max(last_likely, key);
    }
    const auto mass_of = [&](u32 item) { return masses[item]; };
    if (const bool has_top_p = has_tokens && settings.has_top_p() && !settings.is_greedy; any_lane(has_top_p))
      cutoff = row.cut(has_top_p, best, cutoff, settings.nucleus_of(row.sum_through(cutoff, mass_of)), mass_of);
    if (any_lane(settings.has_min_p())) cutoff = min(cutoff, code_of(~row.least(~last_likely), kLastIndex));
    const u64 kept = row.sum_through(cutoff, mass_of);

    if (p.tokens.present()) {
      const u64 drawn = drawn_mass(p.settings.random_streams(row_number).words(1).first, kept);
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) masses[item] = row.admits(cutoff, item) ? masses[item] : 0;
      const u32 token = row.reaching(drawn, mass_of);
      if (number < p.rows && row.lane == 0) p.tokens.row(row_number).store(0, has_tokens ? i64(token) : -1);
    } else if (p.masked.present()) {
      row.write(p.masked.template row<Key>(row_number), cutoff, Key(p.dropped), [](Key key) { return key; });
    } else {
      const float share = reciprocal(float(kept));
      row.write(p.probs.template row<float>(row_number), cutoff, 0.0f,
                [&](Key key) { return weights.numerator(weights.gap(float_of_key<Key>(key, p.format))) * share; });
    }
  }

 private:
  // A radix key above an index. Codes order as the stable descending sort does, and no two of a row are equal.
  static u64 code_of(u32 radix_key, u32 index) { return u64(radix_key) << 32 | index; }

  // One lane's share of a row. The whole sub-group calls each function.
  struct Row {
    const Key* logits;
    u32 lane_bits;
    u32 lanes;
    u32 lane;
    u32 held;
    u32 keys[Items];

    DPSORT_INLINE Row(const Params& p, u64 number, u32 length)
        : logits(p.logits.template row<Key>(number)),
          lane_bits(p.lane_bits),
          lanes(1u << p.lane_bits),
          lane(thread_id() & (lanes - 1)),
          held(items_before(length)) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) keys[item] = item < held ? logits[index(item)] : p.dropped;
      DPSORT_UNROLL
      for (u32& key : keys) key = p.order.radix_key(key);
    }

    u32 index(u32 item) const { return item * lanes + lane; }
    u32 items_before(u64 end) const { return min<u64>((end + lanes - 1 - lane) >> lane_bits, Items); }

    // Comparing items' numbers, which are constants, keeps their indices out of registers.
    bool admits(u64 cutoff, u32 item) const {
      return code_of(keys[item], item) < code_of(cutoff >> 32, items_before(u64(u32(cutoff)) + 1));
    }

    template <class T>
    DPSORT_INLINE T least(T value) const {
      DPSORT_NO_UNROLL
      for (u32 distance = 1; distance < lanes; distance *= 2) value = min(value, shuffle_xor(value, distance));
      return value;
    }

    template <class T>
    DPSORT_INLINE T sum(T value) const {
      if (lanes == kLanes) return sum_of_lanes(value);
      DPSORT_NO_UNROLL
      for (u32 distance = 1; distance < lanes; distance *= 2) value += shuffle_xor(value, distance);
      return value;
    }

    DPSORT_INLINE u64 best() const {
      u64 own = code_of(keys[0], 0);
      DPSORT_UNROLL
      for (u32 item = 1; item < Items; ++item) own = min(own, code_of(keys[item], item));
      return least(code_of(own >> 32, index(own)));
    }

    template <class WeightOf>
    DPSORT_INLINE auto sum_through(u64 cutoff, WeightOf weight_of) const {
      decltype(weight_of(0)) own = 0;
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (admits(cutoff, item)) own += weight_of(item);
      }
      return sum(own);
    }

    // The cutoff of the fewest tokens up to `last` whose weight reaches `wanted`. Without the filter, or if all of them
    // fall short, it is `last`. Keys are bisected until one token lies between the bounds, or only equal ones.
    template <class WeightOf>
    DPSORT_INLINE u64 cut(bool has_filter, u64 first, u64 last, u64 wanted, WeightOf weight_of) const {
      u32 low = first >> 32, high = last >> 32, before_low = 0, through_high = lanes * Items;
      const auto has_several = [&] { return has_filter & (through_high - before_low > 1); };
      while (any_lane(has_several() & (low < high))) {
        const u32 probe = low + (high - low) / 2;
        decltype(weight_of(0)) weight = 0;
        u32 count = 0;
        DPSORT_UNROLL
        for (u32 item = 0; item < Items; ++item) {
          count_if_at_most(count, keys[item], probe);
          if (keys[item] <= probe) weight += weight_of(item);
        }
        count = sum(count);
        constexpr bool kIsCount = sizeof(weight) == sizeof(count);  // Masses have 64 bits.
        const bool reaches = (kIsCount ? count : sum(weight)) >= wanted;
        if (!has_several() | (low == high)) continue;
        if (reaches) {
          high = probe, through_high = count;
        } else {
          low = probe + 1, before_low = count;
        }
      }
      u32 index = kLastIndex;
      if (any_lane(has_several())) {
        const u64 missing = wanted - sum_through(code_of(high, 0) - 1, weight_of);
        const u32 tie = reaching(missing, [&](u32 item) { return keys[item] == high ? weight_of(item) : 0; });
        if (has_several()) index = tie;
      }
      return min(last, code_of(high, index));
    }

    // The first index at which the running weight is at least `wanted`: first its item, by bisection, then its lane.
    template <class WeightOf>
    DPSORT_INLINE u32 reaching(u64 wanted, WeightOf weight_of) const {
      u32 item = 0;
      u64 before = 0;
      DPSORT_NO_UNROLL
      for (u32 step = Items / 2; step > 0; step /= 2) {
        decltype(weight_of(0)) own = 0;
        DPSORT_UNROLL
        for (u32 each = 0; each < Items; ++each) {
          if (each < item + step) own += weight_of(each);
        }
        if (const u64 total = sum(own); total < wanted) item += step, before = total;
      }
      auto through = pick_register<Items>(item, weight_of), total = through;
      DPSORT_NO_UNROLL
      for (u32 distance = 1; distance < lanes; distance *= 2) {
        const auto other = shuffle_xor(total, distance);
        through += lane & distance ? other : 0;
        total += other;
      }
      return item * lanes + sum(u32(before + through < wanted));
    }

    // The output may be the logits themselves, since each is read and written by one lane.
    template <class Written, class Change>
    DPSORT_INLINE void write(Written* output, u64 cutoff, Written dropped, Change change) const {
      Key loaded[Items];
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) loaded[item] = item < held ? logits[index(item)] : 0;
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (item < held) output[index(item)] = admits(cutoff, item) ? change(loaded[item]) : dropped;
      }
    }
  };
};

}  // namespace dpsort
