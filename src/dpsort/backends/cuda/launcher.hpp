// Replays launches through the CUDA driver. The few declarations needed are made here, from the driver's stable ABI,
// and its functions come as addresses, so this builds with no CUDA installed.
#pragma once

#include "launch_list.hpp"

namespace dpsort {

struct DriverFunctions {
  uintptr_t launch_kernel_ex;
  uintptr_t get_current_context;
  uintptr_t set_current_context;
};

struct alignas(8) LaunchAttribute {  // CUlaunchAttribute
  int id;
  alignas(8) int value[16];
};

struct LaunchConfig {  // CUlaunchConfig
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

inline constexpr int kProgrammaticStreamSerialization = 6;

// Returns the driver's first error, or 0.
inline int replay(const DriverFunctions& driver, void* context, const std::vector<Launch>& launches,
                  const uint64_t* pointers, void* stream, bool dependent_launch) {
  const auto launch_kernel = reinterpret_cast<int (*)(LaunchConfig*, void*, void**, void**)>(driver.launch_kernel_ex);
  const auto get_context = reinterpret_cast<int (*)(void**)>(driver.get_current_context);
  const auto set_context = reinterpret_cast<int (*)(void*)>(driver.set_current_context);

  void* callers_context = nullptr;
  int status = get_context(&callers_context);
  if (status == 0 && callers_context != context) status = set_context(context);
  if (status != 0) return status;

  LaunchAttribute dependent{kProgrammaticStreamSerialization, {1}};
  for (const Launch& launch : launches) {
    uint64_t words[kMaxWords];
    launch.resolve(pointers, words);
    void* arguments[] = {words};
    LaunchConfig config{{launch.groups, 1, 1}, {launch.threads, 1, 1}, launch.local_bytes, stream, &dependent,
                        dependent_launch};
    status = launch_kernel(&config, launch.kernel, arguments, nullptr);
    if (status != 0) break;
  }

  const int restored = callers_context != context ? set_context(callers_context) : 0;
  return status != 0 ? status : restored;
}

}  // namespace dpsort
