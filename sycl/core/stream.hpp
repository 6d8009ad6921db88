// Reads a run of keys with 16-byte loads, whatever its alignment.
#pragma once

#include "core/group.hpp"

namespace dpsort {

inline constexpr u32 kLoadsInFlight = 4;  // For each thread.

template <class Key>
inline constexpr u32 kKeysPerVector = sizeof(Bytes16) / sizeof(Key);

template <class Key>
WordFor<Key> key_in(const Bytes16& vector, u32 place) {
  if constexpr (sizeof(Key) == 8) {
    return u64(vector.words[2 * place + 1]) << 32 | vector.words[2 * place];
  } else {
    constexpr u32 kPerWord = 4 / sizeof(Key);
    return Key(vector.words[place / kPerWord] >> (place % kPerWord * kBitsIn<Key>));
  }
}

// Prefetches about these items into the last-level cache.
template <class T>
void prefetch_items(const T* first, u32 count) {
  const u64 address = reinterpret_cast<u64>(first), skipped = (0 - address) % sizeof(Bytes16);
  const u32 vectors = count * sizeof(T) / sizeof(Bytes16);
  if (vectors > 1) prefetch(global_pointer<Bytes16>(address + skipped), vectors - 1);
}

// The same for a few, which each lane may have others of.
template <class T>
void prefetch_few(const T* first, u32 count) {
  constexpr u32 kLine = kCacheLineBytes, kMost = 8;
  const u64 address = reinterpret_cast<u64>(first);
  const u32 end = count ? min<u32>(address % kLine + count * sizeof(T), kMost * kLine) : 0;
  DPSORT_NO_UNROLL
  for (u32 offset = 0; offset < end; offset += kLine)
    prefetch_line(global_pointer<u8>(address - address % kLine + offset));
}

// A run cut into an unaligned head, whole vectors, and a tail.
template <class Key>
struct VectorRun {
  const Key* keys;
  u32 size;
  u32 head;
  u32 vectors;

  VectorRun(const Key* first, u32 count) : keys(first), size(count) {
    head = min<u32>(count, (0 - reinterpret_cast<u64>(first)) % sizeof(Bytes16) / sizeof(Key));
    vectors = (count - head) / kKeysPerVector<Key>;
  }

  Bytes16 load(u32 vector) const { return reinterpret_cast<const Bytes16*>(keys + head)[vector]; }
  u32 index_of(u32 vector) const { return head + vector * kKeysPerVector<Key>; }

  // The head and the tail together: fewer than 32 keys.
  u32 loose_keys() const { return size - vectors * kKeysPerVector<Key>; }
  u32 loose_index(u32 place) const { return place < head ? place : place + vectors * kKeysPerVector<Key>; }
};

// A pass that starts where the one before it ended finds that end still in the cache.
enum class From { kFirst, kLast };

// Calls visit(vector, its number) for each `Threads`th vector from `thread` on, with `Depth` loads in flight.
template <u32 Threads, u32 Depth, From Start, class Key, class Visit>
DPSORT_INLINE void for_each_vector(const VectorRun<Key>& run, u32 thread, Visit visit) {
  const auto number_of = [&](u32 turn) { return Start == From::kFirst ? turn : run.vectors - 1 - turn; };
  for (u32 first = thread; first < run.vectors; first += Depth * Threads) {
    Bytes16 loaded[Depth];
    DPSORT_UNROLL
    for (u32 step = 0; step < Depth; ++step) {
      if (first + step * Threads < run.vectors) loaded[step] = run.load(number_of(first + step * Threads));
    }
    DPSORT_UNROLL
    for (u32 step = 0; step < Depth; ++step) {
      if (first + step * Threads >= run.vectors) break;
      visit(loaded[step], number_of(first + step * Threads));
    }
  }
}

// Calls visit(look_up(key), index) once for each key, in no set order.
// A vector's look-ups all come before its visits, whose stores would keep them from overlapping.
template <u32 Threads, u32 Depth, From Start = From::kFirst, class Key, class LookUp, class Visit>
DPSORT_INLINE void for_each_key(const Key* keys, u32 size, LookUp look_up, Visit visit) {
  const VectorRun<Key> run(keys, size);
  for (u32 place = thread_id(); place < run.loose_keys(); place += Threads) {
    visit(look_up(keys[run.loose_index(place)]), run.loose_index(place));
  }
  for_each_vector<Threads, Depth, Start>(run, thread_id(), [&](const Bytes16& vector, u32 number) {
    decltype(look_up(0)) found[kKeysPerVector<Key>];
    DPSORT_ALWAYS_UNROLL
    for (u32 place = 0; place < kKeysPerVector<Key>; ++place) found[place] = look_up(key_in<Key>(vector, place));
    DPSORT_ALWAYS_UNROLL
    for (u32 place = 0; place < kKeysPerVector<Key>; ++place) visit(found[place], run.index_of(number) + place);
  });
}

template <u32 Threads, u32 Depth, From Start = From::kFirst, class Key, class Visit>
DPSORT_INLINE void for_each_key(const Key* keys, u32 size, Visit visit) {
  for_each_key<Threads, Depth, Start>(keys, size, [](WordFor<Key> key) { return key; }, visit);
}

}  // namespace dpsort
