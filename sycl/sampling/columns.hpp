// Draws a token from a whole row without another read of it.
//
// Token i belongs to column i mod 1,024. A pass gives each thread the same few columns throughout, so it sums
// their masses in registers, at almost no cost. A draw then picks a column, and reads just that.
#pragma once

#include "sampling/passes.hpp"

namespace dpsort {

// mass_of(logit) gives a token's mass.
template <class Tokens>
class ColumnMasses {
  using Key = typename Tokens::Key;
  using Cluster = typename Tokens::Cluster;
  static constexpr u32 kOwn = kKeysPerVector<Key>, kColumns = kHistogramBins, kThreads = Cluster::kGroupThreads;
  static_assert(Cluster::kThreads * kOwn % kColumns == 0, "a thread's vectors lie in the same columns");

 public:
  struct Memory {
    GroupScan<u64, kThreads> scan;
    Logit drawn;
  };

  explicit ColumnMasses(const Tokens& tokens) : tokens_(tokens) {}

  // Reads this block's part from its end, and calls visit(logit, mass) for each token.
  template <class MassOf, class Visit>
  DPSORT_INLINE void sum(MassOf mass_of, Visit visit) {
    const VectorRun<Key> run = tokens_.own_run();
    if (Cluster::thread() < run.loose_keys()) visit(loose_logit(run), mass_of(loose_logit(run)));
    for_each_vector<Cluster::kThreads, kLoadsInFlight, From::kLast>(
        run, Cluster::thread(), [&](const Bytes16& vector, u32) {
          DPSORT_ALWAYS_UNROLL
          for (u32 place = 0; place < kOwn; ++place) {
            const float logit = tokens_.logits.at(key_in<Key>(vector, place), 0).value;
            const u64 mass = mass_of(logit);
            own_[place] += mass;
            visit(logit, mass);
          }
        });
  }

  // Adds this thread's sums to the bins of their columns.
  template <class MassOf>
  DPSORT_INLINE void add_to(u64* bins, MassOf mass_of) const {
    const VectorRun<Key> run = tokens_.own_run();
    // By this thread's first vector in `sum`. One that had none adds zeros.
    const u32 begin = run.keys - tokens_.logits.row.keys,
              first = begin + run.index_of(run.vectors - 1 - Cluster::thread());
    if (Cluster::thread() < run.loose_keys())
      local_add(&bins[(begin + run.loose_index(Cluster::thread())) % kColumns], mass_of(loose_logit(run)));
    DPSORT_ALWAYS_UNROLL
    for (u32 place = 0; place < kOwn; ++place) local_add(&bins[(first + place) % kColumns], own_[place]);
  }

  // The token at which the column's running mass reaches `wanted`. Each work-group finds it for itself.
  template <class MassOf>
  DPSORT_INLINE Logit find(Memory& memory, u32 column, u64 wanted, MassOf mass_of) const {
    const auto& row = tokens_.logits.row;
    u64 before = 0;
    DPSORT_NO_UNROLL
    for (u32 first = column; first < row.length; first += kThreads * kColumns) {
      const u32 index = first + thread_id() * kColumns;
      const Logit logit = tokens_.logits.at(row.keys[min(index, row.length - 1)], index);
      const u64 mass = index < row.length ? mass_of(logit.value) : 0;
      const u64 own_before = before + memory.scan.exclusive_sum(mass);
      before += memory.scan.total();
      const u64 reached = min(wanted, before);  // So the last token stands in, should these masses round otherwise.
      if (own_before < reached && reached <= own_before + mass) memory.drawn = logit;
      barrier();
    }
    return memory.drawn;
  }

 private:
  float loose_logit(const VectorRun<Key>& run) const {
    return tokens_.logits.at(run.keys[run.loose_index(Cluster::thread())], 0).value;
  }

  const Tokens& tokens_;
  u64 own_[kOwn] = {};
};

}  // namespace dpsort
