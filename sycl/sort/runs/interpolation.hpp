// Orders a run by interpolation: estimates where each key belongs, deals the keys into bins of a few by that estimate,
// and lets sorting networks do the rest. An estimate may be as poor as it likes, so long as it never falls along the
// stable order; poor ones only crowd the bins.
//
// Crowded bins stretch the estimates, so that each gets a part of the scale in proportion to its keys. That can't part
// equal keys. So where keys repeat, each bin picks one of its keys at random, which is likely its commonest, and the
// copies of that key are spread over their part by their places. If a few stretches leave a crowd, the attempt ends.
#pragma once

#include "core/rank_range.hpp"
#include "core/scan.hpp"
#include "sort/runs/words.hpp"

namespace dpsort {

template <class Rank, u32 Threads, u32 Items>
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
  DPSORT_INLINE Interpolation(Local& local, const Rank (&ranks)[Items], RankRange<Rank> range, u32 size)
      : local_(local), size_(size) {
    const u32 unused_bits = leading_zeros((range.high - range.low) | 1), place_bits = bit_width((size - 1) | 1);
    const u32 needed_bits = kBitsIn<Rank> - unused_bits + place_bits;
    const bool is_exact = needed_bits <= 32;
    format_ = {is_exact ? 32 - needed_bits : 0, (1u << place_bits) - 1, !is_exact,
               is_exact ? 32 - needed_bits + place_bits : 0};
    const u32 place_unit = is_exact ? 1u << format_.place_shift : 0;
    const auto leading = [&](Rank rank) { return u32((rank - range.low) << unused_bits >> (kBitsIn<Rank> - 32)); };
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) estimates_[item] = leading(ranks[item]) + scaled_place(item, place_unit);
    slope_ = (kBins << 16) / (((leading(range.high) + (size - 1) * place_unit) >> 16) + 1);
  }

  // Leaves the words sorted, unless it returns false. The bins must be clear. rank_at(place) gives a key's rank.
  template <class RankAt>
  DPSORT_INLINE bool sort(OrderWords<Threads, Items>& words, RankAt rank_at) {
    // Equal keys that no crowd shows would still cost time where words tie.
    Finding found = open_bins(kCrowd, format_.may_tie && sees_repeats());
    if (found == kCrowded && !format_.may_tie && barrier_and_any(sees_repeats())) found = kRepeats;
    DPSORT_NO_UNROLL
    for (u32 stretches = 0; found != kEven; found = open_bins(2 * kCrowd, false)) {
      if (stretches++ == kStretches) return false;
      // The look for repeats may have missed them.
      if (found == kRepeats || has_repeats_ || stretches > kPlainStretches) {
        has_repeats_ = true;
        spread_repeats(words.template borrow<Commonest>(), rank_at);
      } else {
        stretch();
      }
      start_again();
    }
    deal(words);
    words.pad(size_);
    barrier();
    words.sort_nearly_sorted(size_);
    return true;
  }

  WordFormat format() const { return format_; }
  bool has_repeats() const { return has_repeats_; }

 private:
  static constexpr u32 kPlainStretches = sizeof(Rank) / 4;
  static constexpr u32 kStretches = kPlainStretches + 3;
  static constexpr u32 kKeysPerVoter = 8;  // More voters would queue up at a common key's bin.
  static constexpr u32 kCrowd = 24;
  static constexpr u32 kHalf = 1 << 16;  // Runs are shorter than this, so two numbers share a word.

  enum Finding : u32 { kEven, kCrowded, kRepeats };

  // For each bin. The members of a union follow each other in time.
  struct Commonest {
    union {
      alignas(16) u32 last_voters[kBins];  // Their places.
      u32 others[kBins];                   // How many keys are lower than the pick, and in the high half, higher.
    };
    union Pick {
      u32 first_voter;  // Its place, inverted.
      Rank rank;
      u32 reach;  // Where its copies start in the run, and in the high half how thinly they lie from there.
    } picks[kBins];
  };

  // In this form the compiler keeps no register for each item's place.
  static u32 scaled_place(u32 item, u32 unit) { return item * (Threads * unit) + thread_id() * unit; }
  static u32 first_bin() { return thread_id() * kBinsPerThread; }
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
      repeats += difference >> format_.rank_shift == 0 && place_of(item) + 1 < size_;
    }
    return subgroup_sum(repeats) > 1;
  }

  // Counts, and turns the counts into starts. Unless they are even, each bin keeps its count too.
  DPSORT_INLINE Finding open_bins(u32 crowd, bool saw_repeats) {
    for_each_item([&](u32 item) { return bin(item); }, [&](u32, u32 bin) { local_add(local_.bins + bin, 1); });
    barrier();
    u32* stored = local_.bins + first_bin();
    u32 own[kBinsPerThread], total = 0, most = 0;
    load_words(own, stored);
    DPSORT_UNROLL
    for (u32 bin = 0; bin < kBinsPerThread; ++bin) {
      total += own[bin];
      most = greater(most, own[bin]);
    }
    // Votes ride on the scan: a sub-group's for a crowd, and above those its vote for repeats.
    constexpr u32 kRepeatVote = kHalf << 8;
    const u32 votes = (any_lane(most > crowd) ? kHalf : 0) + (saw_repeats ? kRepeatVote : 0);
    u32 start = local_.scan.exclusive_sum(total + (lane_id() == 0 ? votes : 0)) % kHalf;
    const u32 all_votes = local_.scan.total(), count_unit = all_votes >= kHalf ? kHalf : 0;
    DPSORT_UNROLL
    for (u32 bin = 0; bin < kBinsPerThread; ++bin) {
      const u32 count = own[bin];
      own[bin] = start + count * count_unit;
      start += count;
    }
    store_words(stored, own);
    barrier();
    return all_votes >= kRepeatVote ? kRepeats : count_unit ? kCrowded : kEven;
  }

  DPSORT_INLINE void stretch() {
    const u32 unit = ~0u / size_;
    for_each_item([&](u32 item) { return local_.bins[bin(item)]; },
                  [&](u32 item, u32 bin) {
                    estimates_[item] =
                        bin % kHalf * unit + multiply_high(estimates_[item] * slope_, bin / kHalf * unit);
                  });
  }

  // A stretch in which each bin has three parts: for the keys below its pick, for the pick's copies, and for the rest.
  template <class RankAt>
  DPSORT_INLINE void spread_repeats(Commonest& commonest, RankAt rank_at) {
    u32 reaches[kBinsPerThread];
    pick_keys(commonest, reaches, rank_at);
    u32 lower = 0, higher = 0;  // A bit for each item.
    for_each_item([&](u32 item) { return commonest.picks[bin(item)].rank; },
                  [&](u32 item, Rank pick) {
                    const Rank rank = rank_at(place_of(item));
                    set_bits_if(rank < pick, lower, 1u << item);
                    set_bits_if(rank > pick, higher, 1u << item);
                    if (rank != pick) local_add(commonest.others + bin(item), rank < pick ? 1 : kHalf);
                  });
    barrier();
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) commonest.picks[first_bin() + own].reach = reaches[own];
    barrier();

    const u32 unit = ~0u / size_;
    for_each_item(
        [&](u32 item) {
          return Bytes16{{local_.bins[bin(item)], commonest.others[bin(item)], commonest.picks[bin(item)].reach}};
        },
        [&](u32 item, const Bytes16& fetched) {
          const u32 start = fetched.words[0] % kHalf, count = fetched.words[0] / kHalf, reach = fetched.words[2];
          const u32 lowers = fetched.words[1] % kHalf, highers = fetched.words[1] / kHalf;
          u32 first = start + lowers, width = count - lowers - highers;
          u32 way =
              lesser((greater(place_of(item), reach % kHalf) - reach % kHalf) * (reach / kHalf), kHalf - 1) * kHalf;
          const bool is_rare = width <= 1;  // Such a pick would only cut an even bin unevenly.
          if (higher >> item & 1) first += width, width = highers;
          if (lower >> item & 1) first = start, width = lowers;
          if (is_rare) first = start, width = count;
          if (is_rare || (lower | higher) >> item & 1) way = estimates_[item] * slope_;
          estimates_[item] = first * unit + multiply_high(way, width * unit);
        });
  }

  // A bin picks its last voter, or with none any key at all. Its copies are taken to reach a little past its voters on
  // both sides, since an earlier partition may have gathered them in one part of the run. Leaves `others` zeroed.
  template <class RankAt>
  DPSORT_INLINE void pick_keys(Commonest& commonest, u32 (&reaches)[kBinsPerThread], RankAt rank_at) {
    const u32 zeros[kBinsPerThread] = {};
    store_words(commonest.last_voters + first_bin(), zeros);
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) commonest.picks[first_bin() + own].first_voter = 0;
    barrier();
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (lane_id() % kKeysPerVoter != item % kKeysPerVoter || place_of(item) >= size_) continue;
      local_max(commonest.last_voters + bin(item), place_of(item));
      local_max(&commonest.picks[bin(item)].first_voter, ~place_of(item));
    }
    barrier();
    DPSORT_UNROLL
    for (u32 own = 0; own < kBinsPerThread; ++own) {
      auto& pick = commonest.picks[first_bin() + own];
      const u32 last = commonest.last_voters[first_bin() + own], first = lesser(~pick.first_voter, last);
      const u32 voters = local_.bins[first_bin() + own] / kHalf / kKeysPerVoter;
      const u32 margin = 2 * kKeysPerVoter + (2 * (last - first) >> bit_width(voters / 2));
      const u32 begin = greater(first, margin) - margin, end = lesser(last + margin, size_);
      reaches[own] = begin + u32(float(kHalf - 1) / float(end - begin)) * kHalf;
      pick.rank = rank_at(last);
    }
    store_words(commonest.others + first_bin(), zeros);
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

  DPSORT_INLINE void deal(OrderWords<Threads, Items>& words) {
    const u32 place_unit = format_.may_tie, kept_bits = ~(format_.place_mask * place_unit);
    for_each_item(
        [&](u32 item) { return local_add(local_.bins + bin(item), 1); },
        [&](u32 item, u32 slot) { words[slot] = (estimates_[item] & kept_bits) | scaled_place(item, place_unit); });
  }

  Local& local_;
  const u32 size_;
  WordFormat format_;
  bool has_repeats_ = false;
  u32 slope_;
  u32 estimates_[Items];
};

}  // namespace dpsort
