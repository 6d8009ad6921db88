// An NVIDIA GPU for xla.hpp. XLA has made its context current, and orders the work by its own stream.
#pragma once

#include "cuda/launcher.hpp"
#include "xla.hpp"

namespace dpsort {

struct XlaGpu {
  static constexpr bool kHasStreams = true;
  Target target;

  bool is_current() const {
    int device;
    return reinterpret_cast<int (*)(int*)>(target.get_current_device)(&device) != 0 || device == target.device;
  }

  void run(const std::vector<Launch>& launches, const uint64_t* addresses, void* stream) const {
    if (const int status = replay(target, launches, addresses, stream)) {
      throw std::runtime_error("cuLaunchKernelEx failed with status " + std::to_string(status));
    }
  }
};

inline void add_for_xla(const std::string& name, const Target& target, const Launches& launches) {
  xla::Handler<XlaGpu>::add(name, {target}, launches);
}

inline void* xla_handler() { return reinterpret_cast<void*>(&xla::Handler<XlaGpu>::handle); }

}  // namespace dpsort
