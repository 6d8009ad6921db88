// A work-group sets an array to one value.
#pragma once

#include "core/group.hpp"

namespace dpsort {

template <u32 Threads, class T>
void fill(T* target, u32 count, T value = {}) {
  for (u32 place = thread_id(); place < count; place += Threads) target[place] = value;
}

}  // namespace dpsort
