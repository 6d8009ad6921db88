// The ids of a one-dimensional launch.
#pragma once

#include "machine.hpp"

namespace sycl::ext::oneapi::this_work_item {

struct Item {
  unsigned get_local_id(int) const { return stand_in::thread_id(); }
  unsigned get_group(int) const { return stand_in::group_id(); }
  unsigned get_group_range(int) const { return stand_in::group_count(); }
};

template <int Dimensions>
Item get_nd_item() {
  return {};
}

}  // namespace sycl::ext::oneapi::this_work_item
