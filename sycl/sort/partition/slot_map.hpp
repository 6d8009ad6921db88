// Tells the bin of each slot in a partitioned tile, so that a key's bucket need not be searched for a second time.
//
// Only the bins that have keys are numbered. Each row of 32 slots records the bin that it starts in, and a bit for each
// slot at which a bin ends. A slot's bin is then one load, which all lanes share, and a count of bits.
#pragma once

#include "core/group.hpp"

namespace dpsort {

// Lives in local memory.
template <u32 Threads, u32 Slots, u32 Bins>
class SlotMap {
 public:
  // For each bin that has keys. A barrier must follow.
  void enter(u32 bin, u32 start) { starts_[bin] = start; }

  // A barrier must follow.
  DPSORT_INLINE void map_rows(u32 bins, u32 size) {
    DPSORT_NO_UNROLL
    for (u32 first = (Threads - 1 - thread_id()) * kLanes; first < size; first += Threads * kLanes) {
      u32 bin = 0, boundaries = 0;
      DPSORT_UNROLL
      for (u32 step = Bins / 2; step > 0; step /= 2)
        bin += bin + step < bins && starts_[bin + step] <= first ? step : 0;
      DPSORT_NO_UNROLL
      for (u32 next = bin + 1; next < bins && starts_[next] < first + kLanes; ++next) {
        boundaries |= 1u << (starts_[next] - first - 1);
      }
      rows_[first / kLanes] = {bin, boundaries};
    }
  }

  // Of this lane's slot in a row.
  u32 bin_in(u32 row) const {
    const Row found = rows_[row];
    return found.first_bin + popcount(found.boundaries & lanes_below());
  }

 private:
  struct alignas(8) Row {
    u32 first_bin;
    u32 boundaries;  // A bit for each slot that is the last of its bin.
  };

  Row rows_[Slots / kLanes];
  u16 starts_[Bins];
};

}  // namespace dpsort
