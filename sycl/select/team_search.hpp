// A team shrinks a bracket, 10 bits a round. Each member counts its own keys into its own bins. Then it reads all the
// members' sums of 32 bins, and the bins of the one block that holds the wanted item. Those counts also tell it how
// many winners the earlier members have, so that no member has to ask for room in the result.
//
// The first bracket is a guess. Its first bin takes all better keys too, and worse ones are left to the next round.
// Trading coarse sums and then one block of bins follows SGLang's top-k.
#pragma once

#include "core/team.hpp"
#include "select/bracket.hpp"

namespace dpsort {

// A number of keys in the whole team, and how many of them are earlier members'.
struct Tally {
  u32 all;
  u32 earlier;
};

// Lives in a work-group's local memory. The whole team calls each function.
template <class Key, u32 Members, u32 Threads, u32 ReadsAtOnce>
class TeamSearch {
  static_assert(Members % ReadsAtOnce == 0);

  using Team = dpsort::Team<Members, Threads>;
  static constexpr u32 kBinBits = 10;

 public:
  using Rank = WordFor<Key>;
  using Range = Bracket<Rank, u32, kBinBits>;

  struct Found {
    Range bracket;
    u32 earlier_before;  // The earlier members' keys ahead of the bracket,
    u32 earlier_inside;  // and inside it.
  };

  // Before `shrink`, with a barrier to follow.
  DPSORT_INLINE void prepare() { clear(0); }

  // Finds a bracket of at most `most` keys that holds key number k. `guess` must have more than one rank.
  template <class Slice>
  DPSORT_INLINE Found shrink(const Slice& slice, RankRange<Rank> guess, u32 row_length, u32 k, u32 most) {
    Found found{Range::around(guess.low, guess.high, row_length, row_length), 0, slice.begin};
    DPSORT_NO_UNROLL
    for (u32 round = 0; round < kMostRounds; ++round) {
      count(round, slice.no_better_than(round == 0 ? guess.low : 0), found.bracket);
      barrier();
      sum_blocks(round);
      Team::meet();
      if (Team::subgroup() == 0) narrow(round, found, k);
      clear(round + 1);  // Now that all have met, nobody still reads the last round's.
      barrier();
      found = Team::own(members_).found;
      if (found.bracket.through - found.bracket.before <= most) break;
    }
    return found;
  }

 private:
  static constexpr u32 kBins = Range::kBins;
  static_assert(kBins == kLanes * kLanes && kBins % Threads == 0 && kIsWholeSubgroups<Threads>);
  static constexpr u32 kMostRounds = 1 + divide_up(kBitsIn<Key>, kBinBits) + divide_up(kBitsIn<u32>, kBinBits);

  struct Counts {
    u32 bins[kBins + 1];
    u32 blocks[kLanes];
  };
  struct Memory {
    Counts counts[2];  // Rounds take turns, so that each needs just one meeting.
    Found found;
  };

  Counts& own_counts(u32 round) { return Team::own(members_).counts[round % 2]; }

  DPSORT_INLINE void clear(u32 round) {
    DPSORT_UNROLL
    for (u32 first = 0; first < kBins; first += Threads) own_counts(round).bins[first + Team::thread()] = 0;
  }

  template <class Source>
  DPSORT_INLINE void count(u32 round, const Source& source, const Range& bracket) {
    u32* bins = own_counts(round).bins;
    bracket.bin_items(source, [=](bool is_inside, u32 bin) { local_count_if(is_inside, bins, bin, kBins); });
  }

  DPSORT_INLINE void sum_blocks(u32 round) {
    Counts& counts = own_counts(round);
    DPSORT_UNROLL
    for (u32 first = 0; first < kBins; first += Threads) {
      const u32 sum = subgroup_sum(counts.bins[first + Team::thread()]);
      if (lane_id() == 0) counts.blocks[first / kLanes + Team::subgroup()] = sum;
    }
  }

  template <class WordIn>
  DPSORT_INLINE Tally tally(u32 round, WordIn word_in) {
    Tally sum{};
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < Members; first += ReadsAtOnce) {
      DPSORT_UNROLL
      for (u32 step = 0; step < ReadsAtOnce; ++step) {
        const u32 other = first + step;
        const u32 count = Team::read(other, members_, [&](Memory& each) { return word_in(each.counts[round % 2]); });
        sum = {sum.all + count, sum.earlier + (other < Team::member() ? count : 0)};
      }
    }
    return sum;
  }

  // Adds to `passed` the lanes that end before key number `wanted`, and returns how many they are.
  static DPSORT_INLINE u32 pass_lanes(Tally own, u32 wanted, Tally& passed) {
    const bool ends_before = passed.all + subgroup_inclusive_sum(own.all) < wanted;
    passed.all += subgroup_sum(ends_before ? own.all : 0);
    passed.earlier += subgroup_sum(ends_before ? own.earlier : 0);
    return count_ones(ballot(ends_before));
  }

  // One sub-group's work.
  DPSORT_INLINE void narrow(u32 round, Found found, u32 k) {
    Range& bracket = found.bracket;
    const u32 wanted = k - bracket.before;
    Tally passed{};
    const u32 block = pass_lanes(tally(round, [](Counts& each) { return &each.blocks[lane_id()]; }), wanted, passed);
    if (block == kLanes) {  // The guess fell short.
      bracket = {bracket.high + 1, kHighestRank<Key>, bracket.first, bracket.last, passed.all, bracket.through};
      found.earlier_inside -= passed.earlier;
    } else {
      const Tally own = tally(round, [&](Counts& each) { return &each.bins[block * kLanes + lane_id()]; });
      const u32 lane = pass_lanes(own, wanted, passed), bin = block * kLanes + lane;
      bracket.shrink_to({bin, passed.all, passed.all + shuffle(own.all, lane)});
      if (round == 0 && bin == 0) bracket.low = 0;
      found.earlier_inside = shuffle(own.earlier, lane);
    }
    found.earlier_before += passed.earlier;
    if (lane_id() == 0) Team::own(members_).found = found;
  }

  Memory members_[Team::kMembersInGroup];
};

}  // namespace dpsort
