// What dpctl doesn't ask the SYCL runtime: a device's architecture and progress guarantee, and a kernel's residency.
#pragma once

#include <algorithm>
#include <string>
#include <sycl/sycl.hpp>

namespace dpsort {

namespace experimental = sycl::ext::oneapi::experimental;

// Empty for a device that is none of the Intel GPUs with a tuning of their own.
inline std::string intel_gpu_architecture(const sycl::queue& queue) {
  sycl::device device = queue.get_device();
  if (!device.is_gpu()) return "";
  experimental::architecture found;
  try {
    found = device.get_info<experimental::info::device::architecture>();
  } catch (const sycl::exception&) {
    return "";  // Older drivers don't tell.
  }
#define DPSORT_GPU(name)                                \
  {                                                     \
    experimental::architecture::intel_gpu_##name, #name \
  }
  const std::pair<experimental::architecture, const char*> names[] = {
      DPSORT_GPU(pvc),     DPSORT_GPU(pvc_vg),  DPSORT_GPU(acm_g10), DPSORT_GPU(acm_g11), DPSORT_GPU(acm_g12),
      DPSORT_GPU(bmg_g21), DPSORT_GPU(bmg_g31), DPSORT_GPU(tgllp),   DPSORT_GPU(rkl),     DPSORT_GPU(adl_s),
      DPSORT_GPU(adl_p),   DPSORT_GPU(adl_n),   DPSORT_GPU(mtl_u),   DPSORT_GPU(mtl_h),   DPSORT_GPU(arl_h),
      DPSORT_GPU(lnl_m),   DPSORT_GPU(ptl_h),   DPSORT_GPU(ptl_u)};
#undef DPSORT_GPU
  for (const auto& [architecture, name] : names) {
    if (architecture == found) return name;
  }
  return "";
}

// The strongest guarantee between the work-groups of one launch.
inline std::string strongest_progress(const sycl::queue& queue) {
  using Query = experimental::info::device::work_group_progress_capabilities<experimental::execution_scope::root_group>;
  const auto offered = queue.get_device().get_info<Query>();
  const auto offers = [&](auto guarantee) { return std::count(offered.begin(), offered.end(), guarantee) > 0; };
  if (offers(experimental::forward_progress_guarantee::concurrent)) return "concurrent";
  return offers(experimental::forward_progress_guarantee::parallel) ? "parallel" : "weakly_parallel";
}

// The driver's own count of a kernel's groups that can run at once.
inline size_t most_resident_groups(const sycl::queue& queue, const sycl::kernel& kernel, size_t threads,
                                   size_t local_bytes) {
  return kernel.ext_oneapi_get_info<experimental::info::kernel_queue_specific::max_num_work_groups>(
      queue, sycl::range<1>(threads), local_bytes);
}

}  // namespace dpsort
