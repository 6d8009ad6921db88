// A tile in a partition pass. A key's digit is its bucket, by the segment's splitters. A bucket of equal keys needs no
// more sorting, and may be settled: written straight to the output. A bucket's route says whether it is.
#pragma once

#include "sort/partition/digit_map.hpp"
#include "sort/sweep_tile.hpp"

namespace dpsort {

template <class Order, u32 Bits>
struct PartitionParams : SweepParams<Order, u32> {
  Classifier<typename Order::RadixKey, Bits>* classifiers;
  u32 room;  // If the buckets' starts are estimates: the length of the alternate buffer, which they must not overrun.

  u32 turns() const { return this->tile_turns(); }
};

template <class Order, class Value, u32 Bits>
struct PartitionTile : SegmentTile<Order, Value, u32, PartitionParams<Order, Bits>, Bits> {
  using Key = typename Order::Key;

  auto& classifier() const { return this->p.classifiers[this->segment_index]; }
  u32 end_of_output() const { return this->p.room ? this->p.room : this->segment.length; }

  // Where this tile's `count` keys of one digit go. If estimates were too low, that is only somewhere in bounds.
  template <u32 Window>
  DPSORT_INLINE u32 place_digit(u32 digit, u32 count, u64& patience) const {
    const u32 start = this->digit_start(digit);
    const u32 earlier = this->template look_back<Window>(
        digit, count, patience, [&](Key key) { return classifier().digit(this->p.order.radix_key(key)); });
    if (!this->p.room) return start + earlier;
    if (this->is_last()) classifier().by_digit[digit] = earlier + count;
    return min(start + earlier, this->p.room - count);
  }

  // Settled keys go to the output for good. The others' indices stay narrow for now, at the start of the room that
  // their bucket takes in the end.
  bool has_routes() const { return !this->p.room && (this->fills_wide_output() || classifier().has_settled); }
  u32 route_of(u32 digit) const {
    const u32 route = this->p.room ? 0 : classifier().by_digit[digit];
    return route == kSettled || this->fills_wide_output() ? route : 0;
  }

  // The buffers, held where no store can be suspected of changing them.
  struct Routed {
    Key* keys;
    Key* settled_keys;
    Value* values;
    Value* settled_values;
    bool keeps_keys;
    bool widens;

    DPSORT_INLINE void write(u32 place, u32 route, Key key, Value value) const {
      const bool is_settled = route == kSettled;
      if (keeps_keys | !is_settled) (is_settled ? settled_keys : keys)[place] = key;
      if constexpr (sizeof(Value) == 4) {
        if (is_settled & widens) return void(reinterpret_cast<u64*>(settled_values)[place] = value);
      }
      if constexpr (!kIsNothing<Value>) {
        (is_settled ? settled_values : values)[is_settled ? place : place + route] = value;
      }
    }
  };
  Routed routed() const {
    return {this->keys_out(),
            global_pointer<Key>(this->segment.keys.output),
            this->template values_out<Value>(),
            global_pointer<Value>(this->segment.values.output),
            kIsNothing<Value> || this->p.keep_keys,
            this->p.widen_values};
  }
};

}  // namespace dpsort
