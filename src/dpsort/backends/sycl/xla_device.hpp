// The CPU device for xla.hpp. It works in XLA's own buffers, and is done when the handler returns, as XLA expects.
#pragma once

#include <memory>

#include "sycl/runtime.hpp"
#include "xla.hpp"

namespace dpsort {

struct XlaCpu {
  static constexpr bool kHasStreams = false;
  sycl::queue* queue;

  bool is_current() const { return true; }

  void run(const std::vector<Launch>& launches, const uint64_t* addresses, void*) const {
    if (launches.empty()) return;
    const std::unique_ptr<sycl::event> done(replay(*queue, launches, addresses, {}));
    wait_for(*done, /*polls=*/true);
  }
};

// The queue's copy is never freed: at exit the SYCL runtime may be gone before the plans are.
inline void add_for_xla(const std::string& name, const sycl::queue& queue, const Launches& launches) {
  xla::Handler<XlaCpu>::add(name, {new sycl::queue(queue)}, launches);
}

inline void* xla_cpu_handler() { return reinterpret_cast<void*>(&xla::Handler<XlaCpu>::handle); }

}  // namespace dpsort
