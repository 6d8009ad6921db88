// A team shrinks a bracket in rounds. Each member counts its own keys into its own bins. Then it reads all the
// members' sums of 32 bins, and the bins of the one block that holds the wanted item. Those counts also tell it how
// many winners the earlier members have, so that no member has to ask for room in the result.
//
// The first bracket may be a guess, whose first bin takes all better keys too. Later rounds expect ties.
// Trading coarse sums and then one block of bins follows SGLang's top-k.
#pragma once

#include "core/debug.hpp"
#include "core/team.hpp"
#include "select/pivot_bins.hpp"

namespace dpsort {

// A number of keys in the whole team, and how many of them are earlier members'.
struct Tally {
  u32 all;
  u32 earlier;
};

// Lives in a work-group's local memory. The whole team calls each function.
template <class Key, u32 Members, u32 Threads>
class TeamSearch {
  using Team = dpsort::Team<Members, Threads>;
  static constexpr u32 kBinBits = 10;

 public:
  using RadixKey = WordFor<Key>;
  using Range = Bracket<RadixKey, u32, kBinBits>;

  struct Found {
    Range bracket;
    u32 earlier_before;  // The earlier members' keys ahead of the bracket,
    u32 earlier_inside;  // and inside it.
  };

  // Before a round, with a barrier to follow.
  DPSORT_INLINE void prepare(u32 round) {
    Counts& counts = own_counts(round);
    DPSORT_UNROLL
    for (u32 first = 0; first < kBins; first += Threads) counts.bins[first + Team::thread()] = 0;
    if (Members > 1 && Team::thread() < 2 * kLanes) counts.tallies[Team::thread()] = {};
  }

  DPSORT_INLINE void prepare_again() {
    Team::meet();
    prepare(0);
    barrier();
  }

  // Makes the coming search fail on all members.
  DPSORT_INLINE void give_up() {
    if (Team::thread() == 0) own_counts(0).bins[0] = kLongestRow + 1;
  }

  // Finds a bracket of at most `most` keys that holds key number k. `guess` must have more than one rank. If the source
  // has under k keys, or a member has given up, the bracket's `through` is past the row's length.
  // A source has for_each(visit(rank, index)), a sample that is alike on all members, and last_index_of(rank).
  template <class Source>
  DPSORT_INLINE Found shrink(const Source& source, KeyRange<RadixKey> guess, u32 row_length, u32 k, u32 most) {
    Found found{Range::around(guess.low, guess.high, row_length, row_length)};
    Range& bracket = found.bracket;
    source.for_each(
        [&](RadixKey rank, u32) { count(0, rank <= guess.high, bracket.bin_of(greater(rank, guess.low))); });
    const Crossing<u32> first = find_crossing(0, k, found);
    bracket.shrink_to(first);
    if (first.bin == 0) bracket.low = 0;
    if (bracket.through > row_length) return found;

    DPSORT_NO_UNROLL
    for (u32 round = 1; round <= Pivoted::template kMostRounds<Key>; ++round) {
      if (bracket.through - bracket.before <= most) break;
      DPSORT_COUNT(kTeamExtraRound);
      prepare(round);  // Now that all have met, nobody still reads the last round's.
      const RadixKey pivot = best_sample_in(source, bracket);
      const Pivoted bins(bracket, k - bracket.before, pivot, source.last_index_of(pivot));
      barrier();
      source.for_each(
          [&](RadixKey rank, u32 index) { count(round, bracket.holds(rank, index), bins.bin_of(rank, index)); });
      const Crossing<u32> crossing = find_crossing(round, k - bracket.before, found);
      bracket = bins.bracket_of(crossing.bin);
      bracket.through = bracket.before + crossing.through;
      bracket.before += crossing.before;
    }
    DPSORT_ASSERT(bracket.before < k && k <= bracket.through && bracket.through - bracket.before <= most);
    DPSORT_ASSERT(found.earlier_before <= bracket.before && found.earlier_inside <= bracket.through - bracket.before);
    return found;
  }

 private:
  static constexpr u32 kBins = Range::kBins;
  static_assert(kBins == kLanes * kLanes && kBins % Threads == 0 && Threads >= 2 * kLanes);
  static constexpr u32 kLongestRow = 1 << 26;
  static_assert(Members <= 32, "their counts add up within 32 bits");
  using Pivoted = PivotBins<Range>;

  struct Counts {
    u32 bins[kBins + 1];
    u32 blocks[kLanes];
    Tally tallies[2 * kLanes];  // Of the blocks, and of one block's bins.
  };
  struct Memory {
    Counts counts[2];  // Rounds take turns, so that each needs just one meeting.
  };

  Counts& own_counts(u32 round) { return Team::own(members_).counts[round % 2]; }

  DPSORT_INLINE void count(u32 round, bool is_inside, u32 bin) {
    DPSORT_ASSERT(!is_inside || bin < kBins);
    local_count_if(is_inside, own_counts(round).bins, bin, kBins);
  }

  // Or else the bracket's last rank.
  template <class Source>
  static DPSORT_INLINE RadixKey best_sample_in(const Source& source, const Range& bracket) {
    RadixKey best = bracket.high;
    _Pragma("unroll 4") for (u32 number = lane_id(); number < source.sample_size(); number += kLanes) {
      if (const RadixKey rank = source.sample(number); rank >= bracket.low) best = lesser(best, rank);
    }
    return subgroup_min(best);
  }

  DPSORT_INLINE void sum_blocks(u32 round) {
    Counts& counts = own_counts(round);
    DPSORT_UNROLL
    for (u32 first = 0; first < kBins; first += Threads) {
      const u32 sum = subgroup_sum(counts.bins[first + Team::thread()]);
      if (lane_id() == 0) counts.blocks[first / kLanes + Team::subgroup()] = sum;
    }
  }

  // A word for each lane, summed over the members. A sub-group reads each member's.
  template <class WordIn>
  DPSORT_INLINE Tally tally(u32 round, u32 level, WordIn word_in) {
    if constexpr (Members == 1) return {*word_in(own_counts(round)), 0};
    Tally& sum = own_counts(round).tallies[level * kLanes + lane_id()];
    for (u32 other = Team::subgroup(); other < Team::size(); other += Threads / kLanes) {
      const u32 count = Team::read(other, members_, [&](Memory& each) { return word_in(each.counts[round % 2]); });
      local_add(&sum.all, count);
      if (other < Team::member()) local_add(&sum.earlier, count);
    }
    barrier();
    return sum;
  }

  // Adds to `passed` the lanes that end before key number `wanted`, and returns how many they are.
  static DPSORT_INLINE u32 pass_lanes(Tally own, u32 wanted, Tally& passed) {
    const u32 before = subgroup_inclusive_sum(own.all) - own.all;
    const bool ends_before = passed.all + before + own.all < wanted;
    const u32 lanes = count_ones(ballot(ends_before));
    passed.all += shuffle(before, lanes % kLanes);
    if constexpr (Members > 1) passed.earlier += subgroup_sum(ends_before ? own.earlier : 0);
    return lanes;
  }

  // The bin that holds key number `wanted` of those just counted. Every sub-group works it out for itself, which spares
  // a barrier. Notes the earlier members' share in `found`.
  DPSORT_INLINE Crossing<u32> find_crossing(u32 round, u32 wanted, Found& found) {
    barrier();
    sum_blocks(round);
    Team::meet();
    Tally passed{};
    const u32 block = pass_lanes(tally(round, 0, [](Counts& each) { return &each.blocks[lane_id()]; }), wanted, passed);
    const Tally own = tally(round, 1, [&](Counts& each) { return &each.bins[block % kLanes * kLanes + lane_id()]; });
    const u32 lane = pass_lanes(own, wanted, passed) % kLanes, through = passed.all + shuffle(own.all, lane);
    found.earlier_before += passed.earlier;
    if constexpr (Members > 1) found.earlier_inside = shuffle(own.earlier, lane);
    return {block * kLanes + lane, passed.all, block == kLanes ? Range::kUncounted : through};
  }

  Memory members_[Team::kMembersInGroup];
};

}  // namespace dpsort
