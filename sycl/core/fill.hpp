// A work-group sets an array to one value.
#pragma once

#include "core/stream.hpp"

namespace dpsort {

template <u32 Threads, class T>
void fill(T* target, u32 count, T value = {}) {
  for (u32 place = thread_id(); place < count; place += Threads) target[place] = value;
}

// For a long one, whatever its alignment.
template <u32 Threads, class T>
DPSORT_INLINE void fill_in_vectors(u32 thread, T* target, u32 count, T value) {
  struct alignas(Bytes16) Vector {
    T items[kKeysPerVector<T>];
  } vector;
  DPSORT_ALWAYS_UNROLL
  for (T& item : vector.items) item = value;
  const VectorRun<T> run(target, count);
  if (thread < run.loose_keys()) target[run.loose_index(thread)] = value;
  for (u32 place = thread; place < run.vectors; place += Threads)
    reinterpret_cast<Vector*>(target + run.head)[place] = vector;
}

}  // namespace dpsort
