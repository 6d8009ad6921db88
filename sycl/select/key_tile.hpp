// The keys that a thread holds at a time while its block streams a part of a row, and tests of them all at once.
#pragma once

#include "core/key_order.hpp"
#include "core/stream.hpp"

namespace dpsort {

template <class Key>
struct NanKeys {
  WordFor<Key> infinity;

  bool holds(WordFor<Key> key) const { return (key & Key(~Key(0)) >> 1) > infinity; }
};

struct NatKeys {
  bool holds(u64 key) const { return key == kNotATime; }
};

// A sub-group takes a few rows of 32 vectors at a time: fewer in a short part, so that all sub-groups have work.
template <class Key, class Cluster, bool IsSerial = Cluster::kThreads == 1>
class KeyTile {
 public:
  WordFor<Key> loose_key = 0;  // One of those ahead of the first whole vector, or behind the last.

  DPSORT_INLINE KeyTile(const Key* keys, u32 size) : run_(keys, size) {
    width_ = min(divide_up(run_.vectors, Cluster::kThreads), kDepth) * kLanes;
    first_ = Cluster::subgroup() * width_ + lane_id();
    load();
    if (Cluster::thread() < loose_keys()) loose_key = keys[loose_place()];
  }

  bool has_keys() const { return reach_ > 0; }
  DPSORT_INLINE void load_next() { first_ += width_ * (Cluster::kThreads / kLanes), load(); }

  // Places count from the start of the part.
  u32 loose_keys() const { return run_.loose_keys(); }
  u32 loose_place() const { return run_.loose_index(Cluster::thread()); }
  u32 begin() const { return run_.index_of(first_); }
  u32 span() const { return width_ * kPerVector; }
  u32 place_of(u32 mark) const { return begin() + mark + mark / kPerVector * (kLanes - 1) * kPerVector; }
  WordFor<Key> read_again(u32 mark) const { return reinterpret_cast<const Key*>(address_)[place_of(mark) - begin()]; }

  // A bit for each key that lies within the part. The marks below may have others too.
  u32 real_keys() const { return ~0u >> (kBitsIn<u32> - divide_up<u32>(reach_, kLanes) * kPerVector); }

  template <class Visit>
  DPSORT_INLINE void for_each_key(Visit visit) const {
    DPSORT_UNROLL
    for (u32 step = 0; step < kDepth && i32(step * kLanes) < reach_; ++step) {
      DPSORT_UNROLL
      for (u32 key = 0; key < kPerVector; ++key) visit(key_in<Key>(vectors_[step], key));
    }
  }

  // A bit for each key that the set holds.
  template <class Keys>
  DPSORT_INLINE u32 marks(const Keys& keys) const {
    return marks_where([&](const Bytes16& vector, u32 key) { return keys.holds(key_in<Key>(vector, key)); });
  }

  // The best floats are usually of one sign, and so are one run of bit patterns.
  DPSORT_INLINE u32 marks(const KeyRuns<Key>& runs) const {
    return marks_in_run(runs.one) | (runs.other.count ? marks_in_run(runs.other) : 0);
  }

 private:
  static constexpr u32 kPerVector = kKeysPerVector<Key>, kDepth = min(kLoadsInFlight, kBitsIn<u32> / kPerVector);

  // `opaque` keeps the compiler from working the numbers out again at each use.
  DPSORT_INLINE void load() {
    reach_ = opaque(min<i32>(run_.vectors - first_, width_));
    address_ = reinterpret_cast<const Bytes16*>(run_.keys + run_.head) + opaque(first_);
    DPSORT_UNROLL
    for (u32 step = 0; step < kDepth; ++step) {
      if (i32(step * kLanes) < reach_) vectors_[step] = address_[step * kLanes];
    }
  }

  template <class Test>
  DPSORT_INLINE u32 marks_where(Test test) const {
    u32 found = 0;
    DPSORT_UNROLL
    for (u32 key = 0; key < kDepth * kPerVector; ++key) {
      set_bits_if(test(vectors_[key / kPerVector], key % kPerVector), found, 1u << key);
    }
    return found;
  }

  DPSORT_INLINE u32 marks_in_run(typename KeyRuns<Key>::Run run) const {
    return marks_where([=](const Bytes16& vector, u32 key) {
      // A 16-bit key is tested in the upper half of a word, whatever the lower half holds.
      if constexpr (sizeof(Key) == 2)
        return (vector.words[key / 2] << (key % 2 ? 0 : 16)) - (run.first << 16) < run.count << 16;
      return key_in<Key>(vector, key) - run.first < run.count;
    });
  }

  VectorRun<Key> run_;
  u32 width_;  // The vectors that a sub-group takes at a time.
  u32 first_;
  i32 reach_;  // Those of them from this lane's first on.
  const Bytes16* address_;
  Bytes16 vectors_[kDepth] = {};
};

// A CPU's work-item takes 32 adjacent keys, in a loop that its compiler vectorises.
template <class Key, class Cluster>
class KeyTile<Key, Cluster, true> {
 public:
  static constexpr WordFor<Key> loose_key = 0;

  KeyTile(const Key* keys, u32 size) : keys_(keys), size_(size) {}

  bool has_keys() const { return first_ < size_; }
  void load_next() { first_ += kBitsIn<u32>; }
  static u32 loose_keys() { return 0; }
  static u32 loose_place() { return 0; }
  u32 begin() const { return first_; }
  static u32 span() { return kBitsIn<u32>; }
  u32 place_of(u32 mark) const { return first_ + mark; }
  WordFor<Key> read_again(u32 mark) const { return keys_[place_of(mark)]; }
  static u32 real_keys() { return ~0u; }

  template <class Keys>
  DPSORT_INLINE u32 marks(const Keys& keys) const {
    const auto among = [&, own = keys_ + first_](u32 count) {
      u32 found = 0;
      for (u32 key = 0; key < count; ++key) found |= u32(keys.holds(own[key])) << key;
      return found;
    };
    return first_ + span() <= size_ ? among(kBitsIn<u32>) : among(size_ - first_);
  }

 private:
  const Key* keys_;
  u32 size_;
  u32 first_ = 0;
};

}  // namespace dpsort
