// A sub-group reads and writes a row in tiles. Lanes take turns holding a quad: four adjacent experts.
#pragma once

#include "core/float_formats.hpp"
#include "core/rows.hpp"

namespace dpsort {

inline constexpr u32 kQuad = 4;
inline constexpr u32 kStripe = kQuad * kLanes;  // A quad for each lane.

template <class T>
struct alignas(kQuad * sizeof(T)) Quad {
  T items[kQuad];
};

// Where a lane's item lies in a tile.
inline u32 place_in_tile(u32 item) { return item / kQuad * kStripe + item % kQuad + lane_id() * kQuad; }

// The shuffle tells the compiler that all lanes agree, which spares a test for divergence at each later exchange.
inline u32 uniform_subgroup_id() { return shuffle(subgroup_id(), 0); }

// Sub-groups work alone, on one task each. A loop over tasks would have the compiler hoist the set-up of every branch.
struct Tasks {
  u64 first;
  u32 count;

  template <u32 Subgroups, class Work>
  DPSORT_INLINE void run_mine(Work work) const {
    const u32 mine = group_id() * Subgroups + uniform_subgroup_id();
    if (mine < count) work(first + mine);
  }

  // For tasks so small that each lane has its own.
  template <u32 Subgroups, class Work>
  DPSORT_INLINE void run_in_each_lane(Work work) const {
    const u32 mine = group_id() * Subgroups * kLanes + thread_id();
    if (mine < count) work(first + mine);
  }
};

// A row of 16- or 32-bit floats, told apart at run time to save compilations. Places past its end read as -inf.
struct FloatRow {
  u64 address;
  u32 length;
  FloatFormat format;
  bool in_quads;  // The row is a whole number of aligned quads.

  template <u32 Items>
  DPSORT_INLINE void load_tile(u32 first, float (&values)[Items]) const {
    if (!in_quads) return load_each(values, [&](u32 item) { return first + place_in_tile(item); });
    with_codec([&]<class Codec>(Codec) {
      using Stored = Quad<typename Codec::Stored>;
      const u32 mine = first + place_in_tile(0);
      const Stored* source = global_pointer<Stored>(address) + mine / kQuad;
      Stored quads[Items / kQuad];
      DPSORT_UNROLL
      for (u32 quad = 0; quad < Items / kQuad; ++quad) {
        quads[quad] = {Codec::lowest(), Codec::lowest(), Codec::lowest(), Codec::lowest()};
        if (mine + quad * kStripe < length) quads[quad] = source[quad * kLanes];
      }
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) values[item] = Codec::decode(quads[item / kQuad].items[item % kQuad]);
    });
  }

  template <u32 Items>
  DPSORT_INLINE void store_tile(u32 first, const float (&values)[Items]) const {
    if (!in_quads) return store_each(values, [&](u32 item) { return first + place_in_tile(item); });
    with_codec([&]<class Codec>(Codec) {
      using Stored = Quad<typename Codec::Stored>;
      const u32 mine = first + place_in_tile(0);
      Stored* target = global_pointer<Stored>(address) + mine / kQuad;
      DPSORT_UNROLL
      for (u32 quad = 0; quad < Items / kQuad; ++quad) {
        const float* four = values + quad * kQuad;
        const Stored stored{Codec::encode(four[0]), Codec::encode(four[1]), Codec::encode(four[2]),
                            Codec::encode(four[3])};
        if (mine + quad * kStripe < length) target[quad * kLanes] = stored;
      }
    });
  }

  template <u32 Items, class PlaceOf>
  DPSORT_INLINE void load_each(float (&values)[Items], PlaceOf place_of) const {
    with_codec([&]<class Codec>(Codec) {
      const auto* source = global_pointer<typename Codec::Stored>(address);
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        values[item] = Codec::decode(place_of(item) < length ? source[place_of(item)] : Codec::lowest());
      }
    });
  }

  template <u32 Items, class PlaceOf>
  DPSORT_INLINE void store_each(const float (&values)[Items], PlaceOf place_of) const {
    with_codec([&]<class Codec>(Codec) {
      auto* target = global_pointer<typename Codec::Stored>(address);
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        if (place_of(item) < length) target[place_of(item)] = Codec::encode(values[item]);
      }
    });
  }

  // Prefetches the row's start, a piece for each lane.
  void prefetch() const {
    const u32 offset = lane_id() * (kCacheLineBytes / 2);
    if (offset < length * (format == FloatFormat::kFloat32 ? 4 : 2))
      prefetch_line(global_pointer<u8>(address + offset));
  }

  DPSORT_INLINE void clear() const {
    const float zeros[2 * kQuad] = {};
    DPSORT_NO_UNROLL
    for (u32 first = 0; first < length; first += 2 * kStripe) store_tile(first, zeros);
  }

 private:
  // The branch stays outside the loops, so that a tile's loads are in flight together.
  template <class Work>
  DPSORT_INLINE void with_codec(Work work) const {
    if (format == FloatFormat::kFloat32) {
      work(Float32Codec{});
    } else if (format == FloatFormat::kFloat16) {
      work(Float16Codec{});
    } else {
      work(Bfloat16Codec{});
    }
  }
};

struct FloatRows {
  Rows rows;
  u32 length;
  FloatFormat format;
  bool in_quads;

  bool present() const { return length != 0; }
  FloatRow row(u64 index) const { return {rows.address(index), length, format, in_quads}; }
};

}  // namespace dpsort
