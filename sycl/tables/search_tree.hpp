// The search of a row that has many queries: a static B+ tree is built first.
//
// A GPU reads 32 bytes at a stray address as quickly as 4, and those reads bound a search. So a node of the tree is 32
// bytes of radix keys, and one read does the work of two or three steps of a binary search. Level 0 is the row. Each
// further level holds the last key of each full node of the one below. The top level is searched in local memory.
//
// A level's last node is never full, and is padded with the greatest radix key, which lies before no query. So even in
// the tree of an unsorted row, a search stays within the levels.
#pragma once

#include "core/places.hpp"
#include "tables/search.hpp"

namespace dpsort {

// Of rows with under 2^31 keys, of up to 64 bits.
template <class RadixKey>
struct SearchTree {
  static constexpr u32 kLevelBits = sizeof(RadixKey) == 4 ? 3 : 2, kNodeKeys = 1 << kLevelBits;
  static constexpr RadixKey kPadding = ~RadixKey(0);
  struct alignas(32) Node {
    RadixKey keys[kNodeKeys];
  };

  Node* nodes;  // [row][level][node]
  u32 row_nodes;
  u32 top_level;

  static u32 keys_in(u32 level, u32 length) { return length >> level * kLevelBits; }
  static u32 nodes_in(u32 level, u32 length) { return keys_in(level + 1, length) + 1; }
};

// A thread makes a node of level 0, and hands its last key up as far as that ends a node.
template <class Order, u32 Threads>
struct BuildSearchTree {
  using Tree = SearchTree<typename Order::RadixKey>;
  static constexpr u32 kNodeKeys = Tree::kNodeKeys;

  struct Params {
    SearchTask<Order, u32> task;
    Tree tree;
  };
  struct Local {};

  static void run(const Params& p, Local&) {
    const u32 length = p.task.length, last_leaf = length / kNodeKeys;
    for_each_place<Threads>(p.task.rows, last_leaf + 1, [&](u64 row, u32 leaf) {
      const auto source = p.task.row(row);
      typename Tree::Node node, *nodes = p.tree.nodes + row * p.tree.row_nodes;
      DPSORT_UNROLL
      for (u32 key = 0; key < kNodeKeys; ++key) {
        const u32 place = leaf * kNodeKeys + key;
        node.keys[key] = place < length ? p.task.key(source, place) : Tree::kPadding;
      }
      nodes[leaf] = node;

      u32 place = leaf;
      DPSORT_NO_UNROLL
      for (u32 level = 1; level <= p.tree.top_level; ++level, place /= kNodeKeys) {
        nodes += Tree::nodes_in(level - 1, length);
        const u32 first = place % kNodeKeys, end = leaf == last_leaf ? kNodeKeys : first + 1;
        DPSORT_NO_UNROLL
        for (u32 key = first; key < end; ++key) nodes[place / kNodeKeys].keys[key] = node.keys[kNodeKeys - 1];
        if (end < kNodeKeys) break;
      }
    });
  }
};

// A group takes adjacent tiles of queries, so that it seldom loads another row's top level.
template <class Order, u32 Threads, u32 Items, u32 TopKeys>
class SearchInTree {
  using Task = SearchTask<Order, u32>;
  using RadixKey = typename Order::RadixKey;
  using Tree = SearchTree<RadixKey>;
  using Node = typename Tree::Node;
  static constexpr u32 kTile = Threads * Items, kNodeKeys = Tree::kNodeKeys;

 public:
  struct Params {
    Task task;
    Tree tree;
    u32 tiles_per_group;
  };
  struct Local {
    RadixKey top[TopKeys];  // Its padding has a place too.
  };

  static void run(const Params& p, Local& local) {
    const u64 row_tiles = divide_up<u64>(p.task.row_queries, kTile), first_tile = u64(group_id()) * p.tiles_per_group;
    const u32 tiles = min<u64>(p.tiles_per_group, p.task.rows * row_tiles - first_tile);
    const u32 top_keys = Tree::keys_in(p.tree.top_level, p.task.length);
    u64 row = first_tile / row_tiles, begin = first_tile % row_tiles * kTile;
    for (u32 tile = 0; tile < tiles; ++tile) {
      const Node* top = p.tree.nodes + (row + 1) * p.tree.row_nodes - Tree::nodes_in(p.tree.top_level, p.task.length);
      if (tile == 0 || begin == 0) {
        barrier();
        _Pragma("unroll 4") for (u32 key = thread_id(); key <= top_keys; key += Threads) {
          local.top[key] = top[key / kNodeKeys].keys[key % kNodeKeys];
        }
        barrier();
      }
      search_tile(p, local, top, top_keys, row * p.task.row_queries + begin,
                  min<u64>(p.task.row_queries - begin, kTile));
      begin += kTile;
      if (begin >= p.task.row_queries) begin = 0, ++row;
    }
  }

 private:
  static u32 place_in_tile(u32 item) { return item * Threads + thread_id(); }

  // A binary search in registers. The level above has shown that the node's last key is not below the bound.
  static DPSORT_INLINE u32 place_below(u32 node_number, Node node, RadixKey bound) {
    u32 place = node_number * kNodeKeys;
    DPSORT_ALWAYS_UNROLL
    for (u32 step = 1; step <= Tree::kLevelBits; ++step) {
      const u32 half = kNodeKeys >> step;
      const bool passes = node.keys[half - 1] < bound;
      if (passes) place += half;
      DPSORT_ALWAYS_UNROLL
      for (u32 key = 0; key < kNodeKeys / 2; ++key) node.keys[key] = passes ? node.keys[half + key] : node.keys[key];
    }
    return place;
  }

  // Counts the keys below a bound. To pass equal keys the bound is one higher, and wraps if the query passes all.
  static DPSORT_INLINE void search_tile(const Params& p, const Local& local, const Node* nodes, u32 top_keys, u64 first,
                                        u32 size) {
    const Task& task = p.task;
    RadixKey bounds[Items];
    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      bounds[item] = task.query(first + min(place_in_tile(item), size - 1)) + task.passes_equal;
    }
    u32 places[Items] = {};
    // Instructions bound this part, so all queries keep the larger half, and share their count.
    DPSORT_NO_UNROLL
    for (u32 count = top_keys + 1, step; count > 1; count -= step) {
      step = uneven_half(count);
      const RadixKey* probes = local.top + (step - 1);
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < Items; ++item) places[item] += probes[places[item]] < bounds[item] ? step : 0;
    }

    u32 meets_equal = 0;  // A bit for each item.
    if (task.found) {
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < Items; ++item) meets_equal |= u32(local.top[places[item]] == bounds[item]) << item;
    }
    DPSORT_NO_UNROLL
    for (u32 level = p.tree.top_level; level-- > 0;) {
      nodes -= Tree::nodes_in(level, task.length);
      Node loaded[Items];
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < Items; ++item) loaded[item] = nodes[places[item]];
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < Items; ++item) places[item] = place_below(places[item], loaded[item], bounds[item]);
      if (level > 0 || !task.found) continue;
      DPSORT_ALWAYS_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        DPSORT_ALWAYS_UNROLL
        for (const RadixKey key : loaded[item].keys) meets_equal |= u32(key == bounds[item]) << item;
      }
    }

    DPSORT_ALWAYS_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      if (place_in_tile(item) >= size) continue;
      const u32 place = task.passes_equal & (bounds[item] == 0) ? task.length : places[item];
      task.store(first + place_in_tile(item), bounds[item], place, [&] { return meets_equal >> item & 1; });
    }
  }
};

}  // namespace dpsort
