// The CPU device for xla.hpp. It works in XLA's own buffers, and is done when the handler returns, as XLA expects.
#pragma once

#include <chrono>
#include <memory>
#include <thread>

#include "sycl/runtime.hpp"
#include "xla.hpp"

namespace dpsort {

struct XlaCpu {
  static constexpr bool kHasStreams = false;
  static constexpr int kPollsPerDoubling = 32;
  sycl::queue* queue;

  bool is_current() const { return true; }

  // Polls for the reason that SyclDevice.wait_for gives.
  void run(const std::vector<Launch>& launches, const uint64_t* addresses, void*) const {
    if (launches.empty()) return;
    const auto start = std::chrono::steady_clock::now();
    const std::unique_ptr<sycl::event> done(replay(*queue, launches, addresses, {}));
    using Status = sycl::info::event::command_execution_status;
    while (done->get_info<Status>() != sycl::info::event_command_status::complete) {
      std::this_thread::sleep_for((std::chrono::steady_clock::now() - start) / kPollsPerDoubling);
    }
  }
};

// The queue's copy is never freed: at exit the SYCL runtime may be gone before the plans are.
inline void add_for_xla(const std::string& name, const sycl::queue& queue, const Launches& launches) {
  xla::Handler<XlaCpu>::add(name, {new sycl::queue(queue)}, launches);
}

inline void* xla_cpu_handler() { return reinterpret_cast<void*>(&xla::Handler<XlaCpu>::handle); }

}  // namespace dpsort
