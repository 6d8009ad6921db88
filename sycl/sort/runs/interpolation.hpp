// Orders a run by interpolation: estimates where each key belongs, scatters the keys into bins of a few by that
// estimate, and lets sorting networks do the rest. An estimate may be as poor as it likes, so long as it never falls
// along the stable order; poor ones only overfill bins.
//
// If a bin is overfull, the estimates are stretched, as in histogram equalisation: each bin gets a part of the scale in
// proportion to its keys. That can't separate equal keys. So where keys repeat, a few of a bin's keys, its voters,
// write their places to it, and the last is its pick, which is likely its commonest key. The copies of the pick are
// then spread over their part by their places. If two stretches (three for 64-bit keys) leave a bin overfull, the
// caller merges instead. More tries would hold up a short sort, which waits for its slowest bucket.
//
//   keys        5  90  7  6  52  6        4 bins over the range 5 to 90
//   scattered   7 5 6 6 | | 52 | 90       in any order within a bin, so no key is far from its slot
//   sorted      5 6 6 7   52 90
#pragma once

#include "core/debug.hpp"
#include "core/float_math.hpp"
#include "core/key_range.hpp"
#include "core/sample.hpp"
#include "core/scan.hpp"
#include "sort/runs/words.hpp"

namespace dpsort {

template <class RadixKey, u32 Threads, u32 Items>
class Interpolation {
  static_assert(Threads * Items < 1 << 16, "a start and a count share a word");
  static_assert(Items % 4 == 0 && Items <= kBitsIn<u32>);

 public:
  static constexpr u32 kBinsPerThread = 4;
  static constexpr u32 kBins = Threads * kBinsPerThread;

  struct Local {
    alignas(16) u32 bins[kBins];
    GroupScan<u32, Threads> scan;

    // With a barrier to follow.
    void clear() {
      Bytes16* vectors = reinterpret_cast<Bytes16*>(bins);
      DPSORT_UNROLL
      for (u32 first = 0; first < kBins / 4; first += Threads) vectors[first + thread_id()] = {};
    }
  };

  static u32 place_of(u32 item) { return item * Threads + thread_id(); }

  // Where the span leaves room, estimates include the place. That makes them exact, and spreads equal keys over bins.
  DPSORT_INLINE Interpolation(Local& local, const RadixKey (&radix_keys)[Items], KeyRange<RadixKey> range, u32 size)
      : local_(local), size_(size) {
    const u32 unused_bits = leading_zeros((range.high - range.low) | 1), place_bits = bit_width((size - 1) | 1);
    const u32 needed_bits = kBitsIn<RadixKey> - unused_bits + place_bits;
    const bool is_exact = needed_bits <= 32;
    format_ = {is_exact ? 32 - needed_bits : 0, (1u << place_bits) - 1, !is_exact,
               is_exact ? 32 - needed_bits + place_bits : 0};
    const u32 place_unit = is_exact ? 1u << format_.place_shift : 0;
    const auto leading = [&](RadixKey radix_key) {
      return u32((radix_key - range.low) << unused_bits >> (kBitsIn<RadixKey> - 32));
    };
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item)
      estimates_[item] = leading(radix_keys[item]) + scaled_place(item, place_unit);
    slope_ = (kBins << 16) / (((leading(range.high) + (size - 1) * place_unit) >> 16) + 1);
  }

  // Leaves the words sorted, unless it returns false. The bins must be clear. radix_key_at(place) gives a radix key.
  template <class RadixKeyAt>
  DPSORT_INLINE bool sort(OrderWords<Threads, Items>& words, RadixKeyAt radix_key_at) {
    bool is_overfull = count_and_scan(format_.may_tie ? kOverfull : kOverfullIfExact);
    const bool has_repeats = is_overfull && barrier_and_any(sees_repeats());
    DPSORT_NO_UNROLL
    for (u32 stretches = 0; is_overfull; is_overfull = count_and_scan(fullest_after(stretches))) {
      DPSORT_COUNT_IF(stretches == kStretches, kMergeSorted);
      if (stretches++ == kStretches) return false;
      // The look for repeats may have missed them.
      if (has_repeats || stretches > kPlainStretches) {
        spread_repeats(words.template borrow<Commonest>(), radix_key_at);
      } else {
        stretch();
      }
      start_again();
    }
    scatter(words);
    words.pad(size_);
    barrier();
    words.sort_nearly_sorted(size_);
    return true;
  }

  WordFormat format() const { return format_; }

 private:
  static constexpr u32 kPlainStretches = sizeof(RadixKey) / 4;
  static constexpr u32 kStretches = kPlainStretches + 1;
  static constexpr u32 kKeysPerVoter = 8;  // More voters would queue up at a common key's bin.
  // A fuller bin costs the networks more rounds. But a stretch costs more, since its words may tie, as those of long
  // keys do in any case.
  static constexpr u32 kOverfullIfExact = 96;
  static constexpr u32 kOverfull = sizeof(RadixKey) == 4 ? kOverfullIfExact : 24;
  static constexpr u32 kHalf = 1 << 16;  // Runs are shorter than this, so two numbers share a word.

  // For each bin. The members of a union follow each other in time.
  union Commonest {
    struct {
      u32 last_voters[kBins];   // Their places.
      u32 first_voters[kBins];  // Their places, inverted.
    } votes;
    struct {
      u32 others[kBins];  // How many keys are lower than the pick, and in the high half, higher.
      RadixKey radix_keys[kBins];
    } picks;
    u32 parts[3][kBins];  // A start, and in the high half a count.
  };

  // The last stretch is judged leniently, since the merge sort that would follow costs more than any such bin.
  static u32 fullest_after(u32 stretches) { return 2 * (stretches == kStretches ? kOverfullIfExact : kOverfull); }

  // In this form the compiler keeps no register for each item's place.
  static u32 scaled_place(u32 item, u32 unit) { return item * (Threads * unit) + thread_id() * unit; }
  static u32 first_bin() { return thread_id() * kBinsPerThread; }
  // For steps that may take the bins in any order. These lie in different banks.
  static u32 own_bin(u32 number) { return number * Threads + thread_id(); }
  u32 held_items() const { return opaque((size_ + (Threads - 1 - thread_id())) / Threads); }
  u32 bin(u32 item) const { return multiply_high(estimates_[item], slope_); }

  // Calls use(item, fetch(item)) for this thread's keys, with a few fetches in flight.
  template <class Fetch, class Use>
  DPSORT_INLINE void for_each_item(Fetch fetch, Use use) {
    const u32 held = held_items();
    DPSORT_UNROLL
    for (u32 first = 0; first < Items; first += 4) {
      if (first + 4 <= held) {
        decltype(fetch(0)) fetched[4];
        DPSORT_UNROLL
        for (u32 step = 0; step < 4; ++step) fetched[step] = fetch(first + step);
        DPSORT_UNROLL
        for (u32 step = 0; step < 4; ++step) use(first + step, fetched[step]);
      } else if (first < held) {
        DPSORT_UNROLL
        for (u32 item = first; item < first + 3; ++item) {
          if (item < held) use(item, fetch(item));
        }
      }
    }
  }

  // Whether, twice among a few of this sub-group's keys, neighbours agree in every bit that the estimates have.
  DPSORT_INLINE bool sees_repeats() const {
    u32 repeats = 0;
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; item += Items / 4) {
      const u32 difference = estimates_[item] ^ shuffle(estimates_[item], (lane_id() + 1) % kLanes);
      repeats += difference >> format_.key_shift == 0 && place_of(item) + 1 < size_;
    }
    return subgroup_sum(repeats) > 1;
  }

  // Counts, and turns the counts into starts. Returns whether a bin is overfull; each then keeps its count too.
  DPSORT_INLINE bool count_and_scan(u32 most_allowed) {
    for_each_item([&](u32 item) { return bin(item); },
                  [&](u32, u32 bin) {
                    DPSORT_ASSERT(bin < kBins);
                    local_add(local_.bins + bin, 1);
                  });
    barrier();
    u32* stored = local_.bins + first_bin();
    u32 own[kBinsPerThread], total = 0, most = 0;
    load_words(own, stored);
    DPSORT_UNROLL
    for (u32 bin = 0; bin < kBinsPerThread; ++bin) {
      total += own[bin];
      most = max(most, own[bin]);
    }
    // The flag for an overfull bin is packed into the scan's upper 16 bits.
    const u32 vote = any_lane(most > most_allowed) && lane_id() == 0 ? kHalf : 0;
    u32 start = local_.scan.exclusive_sum(total + vote) % kHalf;
    const u32 count_unit = local_.scan.total() >= kHalf ? kHalf : 0;
    DPSORT_UNROLL
    for (u32 bin = 0; bin < kBinsPerThread; ++bin) {
      const u32 count = own[bin];
      own[bin] = start + count * count_unit;
      start += count;
    }
    store_words(stored, own);
    barrier();
    return count_unit != 0;
  }

  // `way` is how far into the part, in units of 2^-32 of it.
  static u32 estimate_in(u32 part, u32 way, u32 unit) {
    return part % kHalf * unit + multiply_high(way, part / kHalf * unit);
  }

  DPSORT_INLINE void stretch() {
    const u32 unit = ~0u / size_;
    for_each_item([&](u32 item) { return local_.bins[bin(item)]; },
                  [&](u32 item, u32 part) { estimates_[item] = estimate_in(part, estimates_[item] * slope_, unit); });
  }

  // A stretch in which each bin has three parts: for the keys below its pick, for the pick's copies, and for the rest.
  template <class RadixKeyAt>
  DPSORT_INLINE void spread_repeats(Commonest& commonest, RadixKeyAt radix_key_at) {
    u32 spans[kBinsPerThread];
    pick_keys(commonest, spans, radix_key_at);
    u32 lower = 0, higher = 0;  // A bit for each item.
    for_each_item([&](u32 item) { return commonest.picks.radix_keys[bin(item)]; },
                  [&](u32 item, RadixKey pick) {
                    const RadixKey radix_key = radix_key_at(place_of(item));
                    set_bits_if(radix_key < pick, lower, 1u << item);
                    set_bits_if(radix_key > pick, higher, 1u << item);
                    if (radix_key != pick) local_add(commonest.picks.others + bin(item), radix_key < pick ? 1 : kHalf);
                  });
    barrier();
    divide_bins(commonest, spans);
    barrier();

    struct Found {
      u32 part;
      u32 reach;
    };
    const u32 unit = ~0u / size_;
    for_each_item(
        [&](u32 item) {
          const u32 side = lower >> item & 1 ? 0 : higher >> item & 1 ? 2 : 1;
          return Found{commonest.parts[side][bin(item)], side == 1 ? local_.bins[bin(item)] : 0};
        },
        [&](u32 item, Found found) {
          const u32 along = max(place_of(item), found.reach % kHalf) - found.reach % kHalf;
          const u32 by_place = min(along * (found.reach / kHalf), kHalf - 1) * kHalf;
          estimates_[item] = estimate_in(found.part, found.reach ? by_place : estimates_[item] * slope_, unit);
        });
  }

  // Sets the three parts, and leaves the reaches in the bins. A rare pick would only cut an even bin unevenly, so its
  // bin stays whole, with no reach.
  DPSORT_INLINE void divide_bins(Commonest& commonest, const u32 (&spans)[kBinsPerThread]) {
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) {
      const u32 bin = own_bin(own), whole = local_.bins[bin], start = whole % kHalf;
      const u32 lowers = commonest.picks.others[bin] % kHalf, highers = commonest.picks.others[bin] / kHalf;
      const u32 copies = whole / kHalf - lowers - highers;
      const bool is_rare = copies <= 1;
      commonest.parts[0][bin] = is_rare ? whole : start + lowers * kHalf;
      commonest.parts[1][bin] = is_rare ? whole : start + lowers + copies * kHalf;
      commonest.parts[2][bin] = is_rare ? whole : start + lowers + copies + highers * kHalf;
      local_.bins[bin] = is_rare ? 0 : reach_of(spans[own], whole / kHalf / kKeysPerVoter);
    }
  }

  // Where a pick's copies start in the run, and in the high half how thinly they lie from there. They are taken to
  // reach a little past the voters on both sides, since an earlier partition may have gathered them in one part of the
  // run.
  DPSORT_INLINE u32 reach_of(u32 span, u32 voters) const {
    const u32 first = span % kHalf, last = span / kHalf;
    const u32 margin = 2 * kKeysPerVoter + (2 * (last - first) >> bit_width(voters / 2));
    const u32 begin = max(first, margin) - margin, end = min(last + margin, size_);
    return begin + u32((kHalf - 2) * reciprocal(end - begin)) * kHalf;
  }

  // A bin picks its last voter, or with none any key at all. A span is the places of its first voter and its last.
  // Leaves `others` zeroed.
  template <class RadixKeyAt>
  DPSORT_INLINE void pick_keys(Commonest& commonest, u32 (&spans)[kBinsPerThread], RadixKeyAt radix_key_at) {
    auto& votes = commonest.votes;
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own)
      votes.last_voters[own_bin(own)] = votes.first_voters[own_bin(own)] = 0;
    barrier();
    // Hashed, or keys that come with a period would vote in only some stretches of the run.
    const u32 own_step = multiply_high(jitter(thread_id()), kKeysPerVoter);
    DPSORT_UNROLL
    for (u32 first = 0; first < Items; first += kKeysPerVoter) {
      const u32 voter = first + own_step;
      u32 estimate = estimates_[first];
      DPSORT_UNROLL
      for (u32 step = 1; step < kKeysPerVoter; ++step) {
        if (first + step < Items && own_step == step) estimate = estimates_[first + step];
      }
      if (voter >= Items || place_of(voter) >= size_) continue;
      local_max(votes.last_voters + multiply_high(estimate, slope_), place_of(voter));
      local_max(votes.first_voters + multiply_high(estimate, slope_), ~place_of(voter));
    }
    barrier();
    RadixKey picks[kBinsPerThread];
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) {
      const u32 last = votes.last_voters[own_bin(own)], first = min(~votes.first_voters[own_bin(own)], last);
      spans[own] = opaque(first + last * kHalf);  // Or Intel's compiler would spill for its parts.
      picks[own] = radix_key_at(last);
    }
    if constexpr (sizeof(RadixKey) > sizeof(u32)) barrier();  // Such a pick lies over other bins' votes.
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) {
      commonest.picks.others[own_bin(own)] = 0;
      commonest.picks.radix_keys[own_bin(own)] = picks[own];
    }
    barrier();
  }

  // After a stretch the estimates fill the whole scale, and are no longer exact.
  DPSORT_INLINE void start_again() {
    slope_ = kBins;
    format_ = {0, format_.place_mask, true, 0};
    barrier();
    local_.clear();
    barrier();
  }

  DPSORT_INLINE void scatter(OrderWords<Threads, Items>& words) {
    const u32 place_unit = format_.may_tie, kept_bits = ~(format_.place_mask * place_unit);
    for_each_item([&](u32 item) { return local_add(local_.bins + bin(item), 1); },
                  [&](u32 item, u32 slot) {
                    DPSORT_ASSERT(slot < size_);
                    words[slot] = (estimates_[item] & kept_bits) | scaled_place(item, place_unit);
                  });
  }

  Local& local_;
  const u32 size_;
  WordFormat format_;
  u32 slope_;
  u32 estimates_[Items];
};

}  // namespace dpsort
