// The steps that a GPU's two partition kernels share: a group holds a tile, and lays it out by bucket.
#pragma once

#include "sort/partition/partition_tile.hpp"
#include "sort/tile_turns.hpp"

namespace dpsort {

template <class Order, class Value, TilePolicy Policy>
struct BucketMemory : TileMemory<typename Order::Key, Value, Policy> {
  SplitterTree<typename Order::RadixKey, Policy.digit_bits> tree;
  Segment segment;  // A copy here frees registers.
};

template <class Order, class Value, TilePolicy Policy>
class HeldByBucket {
  using Key = typename Order::Key;
  using Memory = BucketMemory<Order, Value, Policy>;

 public:
  using Tile = PartitionTile<Order, Value, Policy.digit_bits>;

  // A barrier must follow.
  DPSORT_INLINE void load_and_count(const Tile& tile, Memory& local) {
    const Order order = tile.p.order;
    held_.load_keys(tile.keys_in() + tile.begin(), tile.size());
    if (thread_id() == 0) local.segment = tile.segment;
    tile.classifier().template copy_tree<Policy.threads>(local.tree);
    bool needs_order = held_.has_padding();
    tile.classifier().with_digits(order, local.tree, [&](auto digit_of) {
      held_.count_digits(local.ranking, [&](WordFor<Key> key) {
        if constexpr (kMayIgnoreOrder) needs_order |= !order.is_one_to_one(order.radix_key(key), order.radix_key(key));
        return digit_of(key);
      });
    });
    ignores_order_ = kMayIgnoreOrder && !any_lane(needs_order);
    held_.load_values(tile.buffers().template values_from<Value>(tile.begin()), tile.first_index());
  }

  u32 keys_in(u32 bin_size) const { return held_.keys_in(bin_size); }

  // The cursors must be set.
  DPSORT_INLINE void scatter(const Tile& tile, Memory& local) {
    const bool is_done = ignores_order_ && held_.scatter_in_any_order(local, tile.p.opaque_zero);
    if (!is_done) held_.scatter(local, tile.p.opaque_zero);
    if (thread_id() == Policy.threads - 1) tile.prefetch_a_later_tile();
  }

 private:
  // Between keys that carry nothing, a partition need keep only the order of equal ones with different bits.
  static constexpr bool kMayIgnoreOrder = Policy.ranks_by_atomics && kIsNothing<Value> && Order::kInvertible;

  HeldTile<Key, Value, Policy, true> held_;
  bool ignores_order_ = false;
};

}  // namespace dpsort
