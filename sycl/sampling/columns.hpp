// Draws from a whole row without another read of it.
//
// Folded at 1,024 tokens, the row has columns. A pass gives each thread the same few columns throughout, so it sums
// their masses in registers, at almost no cost. A draw then picks a column, and reads just that.
#pragma once

#include "sampling/mass_bins.hpp"

namespace dpsort {

// mass_of(logit) gives a token's mass. The whole team calls each function.
template <class Source, u32 Threads, class Local>
class ColumnMasses {
  using Bins = MassBins<Source, Threads, Local>;
  using Key = typename Source::Key;
  static constexpr u32 kOwn = kKeysPerVector<Key>;
  static_assert(Threads * kOwn % kMassBins == 0, "a thread's vectors lie in the same columns");

 public:
  using Share = typename Bins::Share;

  DPSORT_INLINE ColumnMasses(Local& local, const Source& tokens) : local_(local), tokens_(tokens) {}

  // Reads this member's part from its end, and calls visit(logit, mass) for each token.
  template <class MassOf, class Visit>
  DPSORT_INLINE void sum(MassOf mass_of, Visit visit) {
    const VectorRun<Key> run = own_run();
    if (thread_id() < run.loose_keys()) visit(loose_logit(run), mass_of(loose_logit(run)));
    for_each_vector<Threads, kLoadsInFlight, From::kLast>(run, [&](const Bytes16& vector, u32) {
      DPSORT_ALWAYS_UNROLL
      for (u32 place = 0; place < kOwn; ++place) {
        const float logit = tokens_.logits.at(key_in<Key>(vector, place), 0).value;
        const u64 mass = mass_of(logit);
        own_[place] += mass;
        visit(logit, mass);
      }
    });
  }

  // The bins must be empty, and are left so.
  template <class MassOf>
  DPSORT_INLINE Share pool(MassOf mass_of) const {
    const Bins bins{local_};
    const VectorRun<Key> run = own_run();
    // By this thread's first vector in `sum`. One that had none adds zeros.
    const u32 begin = run.keys - tokens_.logits.row.keys, first = begin + run.index_of(run.vectors - 1 - thread_id());
    if (thread_id() < run.loose_keys())
      bins.add((begin + run.loose_index(thread_id())) % kMassBins, mass_of(loose_logit(run)));
    DPSORT_ALWAYS_UNROLL
    for (u32 place = 0; place < kOwn; ++place) bins.add((first + place) % kMassBins, own_[place]);
    return bins.take(tokens_);
  }

  // The token at which the running mass, column by column, reaches `wanted`.
  template <class MassOf>
  DPSORT_INLINE Logit find(const Share& columns, u64 wanted, MassOf mass_of) const {
    const auto& row = tokens_.logits.row;
    const Crossing<u64> column = Bins{local_}.crossing(columns, wanted);
    u64 before = column.before;
    DPSORT_NO_UNROLL
    for (u32 first = column.bin; first < row.length; first += Threads * kMassBins) {
      const u32 index = first + thread_id() * kMassBins;
      const Logit logit = tokens_.logits.at(row.keys[lesser(index, row.length - 1)], index);
      const u64 mass = index < row.length ? mass_of(logit.value) : 0;
      const u64 own_before = before + local_.masses.scan.exclusive_sum(mass);
      before += local_.masses.scan.total();
      const u64 reached = lesser(wanted, before);  // So the last token stands in, should these masses round otherwise.
      if (own_before < reached && reached <= own_before + mass) local_.masses.drawn = logit;
      barrier();
    }
    return local_.masses.drawn;
  }

 private:
  VectorRun<Key> own_run() const {
    const RowPart part = Source::Pool::own_part(tokens_.logits.row.length);
    return {tokens_.logits.row.keys + part.begin, part.size};
  }

  float loose_logit(const VectorRun<Key>& run) const {
    return tokens_.logits.at(run.keys[run.loose_index(thread_id())], 0).value;
  }

  Local& local_;
  const Source& tokens_;
  u64 own_[kOwn] = {};
};

}  // namespace dpsort
