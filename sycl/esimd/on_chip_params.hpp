// The arguments of esimd/on_chip.hpp, which sorts a row in one work-group.
#pragma once

#include "core/items.hpp"
#include "core/rows.hpp"

namespace dpsort {

template <class Order>
struct OnChipParams {
  Rows keys;
  Rows values;
  Rows sorted_keys;
  Rows sorted_values;
  IndexRows indices;
  ItemMover value_items;
  Order order;
  u32 first_bit;
  u32 length;
  u64 rows;
};

}  // namespace dpsort
