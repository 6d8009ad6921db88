// Runs the CUDA backend's launches as one command of a SYCL queue on an NVIDIA GPU. The runtime picks a stream, makes
// it wait for the earlier events, lends it to a callback, and records the command's event behind what that enqueued.
#pragma once

#include <atomic>
#include <memory>
#include <stdexcept>
#include <sycl/sycl.hpp>

#include "launch_list.hpp"

namespace dpsort {

inline constexpr sycl::backend kCuda = sycl::backend::ext_oneapi_cuda;

inline int cuda_ordinal_of(const sycl::queue& queue) { return sycl::get_native<kCuda>(queue.get_device()); }

// Returns once the driver has answered, since a refusal that came later would leave the caller unwritten results.
inline sycl::event* run_on_stream(sycl::queue& queue, const StreamCommand& command,
                                  const std::vector<sycl::event>& earlier, int& status) {
  constexpr int kNotCalled = -1;
  const auto answer = std::make_shared<std::atomic<int>>(kNotCalled);
  sycl::event done = queue.submit([&](sycl::handler& handler) {
    handler.depends_on(earlier);
    handler.ext_codeplay_enqueue_native_command(
        [command, answer](sycl::interop_handle native) { *answer = command(native.get_native_queue<kCuda>()); });
  });
  // Behind a host task, another thread runs the callback later. After a refusal, the launches so far still use memory
  // that the caller is about to free.
  if (*answer != 0) done.wait();
  status = *answer;
  if (status == kNotCalled) throw std::runtime_error("the SYCL runtime gave dpsort no CUDA stream");
  return new sycl::event(done);
}

}  // namespace dpsort
