// A team whose members all take the same steps, but read just their own part of a row. After each such read they pool
// what they found, and so stay alike. A lone work-group is a team of one, with nothing to pool; only NVIDIA's clusters
// have more members.
//
// Each function ends with a meeting, after which no member reads another's memory.
#pragma once

#include "core/team.hpp"

namespace dpsort {

struct RowPart {
  u32 begin;
  u32 size;
};

// Even parts, which begin at multiples of 32.
template <class Team>
RowPart part_of_row(u32 length) {
  if (Team::size_bits() == 0) return {0, length};
  const u32 even = (divide_up(length, kLanes) + Team::size() - 1 >> Team::size_bits()) * kLanes;
  const u32 begin = lesser(Team::member() * even, length);
  return {begin, lesser(even, length - begin)};
}

// The whole team calls each function.
template <u32 Members, u32 Threads>
class Pool {
  using Team = dpsort::Team<Members, Threads>;
  static_assert(Members == 1 || Team::kMembersInGroup == 1, "each member is a work-group");
  static_assert(Threads / kLanes % Members == 0, "the sub-groups share the members evenly");

 public:
  static u32 number() { return Team::number(); }
  static u32 member() { return Members == 1 ? 0 : Team::member(); }
  static u32 size() { return Team::size(); }
  static RowPart own_part(u32 length) { return part_of_row<Team>(length); }

  // Lives in local memory.
  template <class T>
  struct Slots {
    T own;
    T all[Members];
  };

  // Given a value in which all of a member's threads agree, returns in each lane that of member `lane % size()`.
  template <class T>
  static DPSORT_INLINE T spread(T value, Slots<T>& slots) {
    if constexpr (Members == 1) {
      return value;
    } else {
      if (thread_id() == 0) slots.own = value;
      Team::meet();
      if (thread_id() < size()) slots.all[thread_id()] = Team::of(thread_id(), slots.own);
      Team::meet();
      return slots.all[lane_id() & size() - 1];
    }
  }

  // Returns the sum of the members' counts. If that many fit, each member has the others' items behind its own.
  template <class Item>
  static DPSORT_INLINE u32 gather(Item* items, const u32& count, u32 capacity) {
    if constexpr (Members == 1) {
      barrier();
      return count;
    } else {
      const u32 squad = Threads >> Team::size_bits();
      Team::meet();
      const u32 counts = lane_id() < size() ? Team::of(member() ^ lane_id(), count) : 0;
      const u32 total = subgroup_sum(counts), other = (thread_id() << Team::size_bits()) / Threads;
      const u32 end = shuffle(counts, other), first = subgroup_sum(lane_id() < other ? counts : 0);
      if (other > 0 && total <= capacity) {
        const Item* theirs = &Team::of(member() ^ other, *items);
        _Pragma("unroll 4") for (u32 place = thread_id() & squad - 1; place < end; place += squad) {
          items[first + place] = theirs[place];
        }
      }
      Team::meet();
      return total;
    }
  }

  // Sums `Count` numbers, each in two halves, across the members. Each member adds up a share of them for all.
  template <u32 Count>
  static DPSORT_INLINE void add_up(u32* lows, u32* highs) {
    if constexpr (Members == 1) {
      barrier();
    } else {
      const u32 share = Count >> Team::size_bits();
      const auto number_of = [&](u32 other, u32 place) {
        return u64(Team::of(other, highs[place])) << 32 | Team::of(other, lows[place]);
      };
      Team::meet();
      for (u32 place = member() * share + thread_id(); place < (member() + 1) * share; place += Threads) {
        u64 sum = 0;
        _Pragma("unroll 8") for (u32 other = 0; other < size(); ++other) sum += number_of(member() ^ other, place);
        lows[place] = sum, highs[place] = sum >> 32;
      }
      Team::meet();
      DPSORT_UNROLL
      for (u32 place = thread_id(); place < Count; place += Threads) {
        const u32 owner = (place << Team::size_bits()) / Count;
        if (owner == member()) continue;
        const u64 sum = number_of(owner, place);
        lows[place] = sum, highs[place] = sum >> 32;
      }
      Team::meet();
    }
  }
};

}  // namespace dpsort
