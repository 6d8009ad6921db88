// Replays launches through the CUDA driver. The few declarations needed are made here, from the driver's stable ABI,
// and its functions come as addresses, so this builds with no CUDA installed.
#pragma once

#include "launch_list.hpp"

namespace dpsort {

// A GPU, and the driver's functions.
struct Target {
  uintptr_t launch_kernel_ex;
  uintptr_t get_current_context;
  uintptr_t set_current_context;
  uintptr_t get_current_device;
  uintptr_t stream_is_capturing;
  uintptr_t largest_cluster;
  uintptr_t primary_context;
  int device;
  bool dependent_launch;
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

inline constexpr int kProgrammaticStreamSerialization = 6, kClusterDimension = 4;
inline constexpr int kLaunchOutOfResources = 701, kInvalidClusterSize = 912;

// A capture takes any launch, and would fail at its end.
inline bool is_too_large_for_graph(const Target& target, const LaunchConfig& config, void* kernel, int members) {
  const auto is_capturing = reinterpret_cast<int (*)(void*, int*)>(target.stream_is_capturing);
  const auto find_largest = reinterpret_cast<int (*)(int*, void*, const LaunchConfig*)>(target.largest_cluster);
  int capture = 0, largest = 0;
  return members > 1 && config.stream && is_capturing(config.stream, &capture) == 0 && capture != 0 &&
         find_largest(&largest, kernel, &config) == 0 && members > largest;
}

// A part of a GPU may have no room for a large cluster. The kernels take any smaller one.
inline int submit(const Target& target, const Launch& launch, void** arguments, void* stream) {
  const auto launch_kernel = reinterpret_cast<int (*)(LaunchConfig*, void*, void**, void**)>(target.launch_kernel_ex);
  for (unsigned members = launch.cluster_size;; members /= 2) {
    LaunchAttribute attributes[] = {{kProgrammaticStreamSerialization, {1}}, {kClusterDimension, {int(members), 1, 1}}};
    LaunchConfig config{
        {launch.groups / launch.cluster_size * members, 1, 1}, {launch.threads, 1, 1}, launch.local_bytes, stream};
    if (is_too_large_for_graph(target, config, launch.kernel, members)) continue;
    config.attributes = attributes + !target.dependent_launch;
    config.attribute_count = unsigned(target.dependent_launch) + (launch.cluster_size > 1);
    const int status = launch_kernel(&config, launch.kernel, arguments, nullptr);
    if (members == 1 || (status != kInvalidClusterSize && status != kLaunchOutOfResources)) return status;
  }
}

// A green context, or one that the caller made, has streams of its own, which order nothing in the primary one.
inline bool is_on_target(const Target& target, void* context) {
  if (context == reinterpret_cast<void*>(target.primary_context)) return true;
  int device;
  return context && reinterpret_cast<int (*)(int*)>(target.get_current_device)(&device) == 0 && device == target.device;
}

// Returns the driver's first error, or 0.
inline int replay(const Target& target, const std::vector<Launch>& launches, const uint64_t* pointers, void* stream) {
  const auto get_context = reinterpret_cast<int (*)(void**)>(target.get_current_context);
  const auto set_context = reinterpret_cast<int (*)(void*)>(target.set_current_context);

  void* callers_context = nullptr;
  int status = get_context(&callers_context);
  const bool switches = status == 0 && !is_on_target(target, callers_context);
  if (switches) status = set_context(reinterpret_cast<void*>(target.primary_context));
  if (status != 0) return status;

  for (const Launch& launch : launches) {
    uint64_t words[kMaxWords];
    launch.resolve(pointers, words);
    bool releases_next = target.dependent_launch && &launch != &launches.back();
    void* arguments[] = {words, &releases_next};
    status = submit(target, launch, arguments, stream);
    if (status != 0) break;
  }

  const int restored = switches ? set_context(callers_context) : 0;
  return status != 0 ? status : restored;
}

inline StreamCommand* replay_later(const Target& target, const std::vector<Launch>& launches,
                                   const std::vector<uint64_t>& pointers) {
  return new StreamCommand([=](void* stream) { return replay(target, launches, pointers.data(), stream); });
}

}  // namespace dpsort
