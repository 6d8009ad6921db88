// The thin layer over the SYCL runtime: compile, load, replay launches. Queues and events are dpctl's.
#pragma once

#include <chrono>
#include <stdexcept>
#include <string>
#include <sycl/sycl.hpp>
#include <thread>

#include "launch_list.hpp"
#include "sycl/opencl_binaries.hpp"

namespace dpsort {

namespace experimental = sycl::ext::oneapi::experimental;

using Guarantee = experimental::forward_progress_guarantee;

// What `Launch::kernel` points to.
struct LoadedKernel {
  sycl::kernel kernel;
  bool explicit_simd;  // It declares its local memory itself.
  Guarantee progress;
};

inline Guarantee guarantee_named(const std::string& name) {
  if (name == "concurrent") return Guarantee::concurrent;
  return name == "parallel" ? Guarantee::parallel : Guarantee::weakly_parallel;
}

inline std::string kernel_name(const std::string& symbol) { return "__sycl_kernel_" + symbol; }

// Stops short of the driver's own compiler, which is slow, and crashes on some modules that must be refused first.
inline std::vector<std::string> compile_to_spirv(const sycl::queue& queue, const std::string& source,
                                                 const std::vector<std::string>& options) {
  auto input =
      experimental::create_kernel_bundle_from_source(queue.get_context(), experimental::source_language::sycl, source);
  const auto compiled = experimental::compile(input, std::vector<sycl::device>{queue.get_device()},
                                              experimental::properties{experimental::build_options{options}});
  std::vector<std::string> modules;
  for (const auto& image : compiled) {
    const std::vector<std::byte> bytes = image.ext_oneapi_get_backend_content<sycl::bundle_state::executable>();
    modules.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return modules;
}

inline sycl::kernel build(const sycl::queue& queue, const std::string& spirv, const std::string& symbol,
                          const std::vector<std::string>& driver_options) {
  const auto* first = reinterpret_cast<const std::byte*>(spirv.data());
  auto input = experimental::create_kernel_bundle_from_source(queue.get_context(), experimental::source_language::spirv,
                                                              std::vector<std::byte>(first, first + spirv.size()));
  auto built = experimental::build(input, std::vector<sycl::device>{queue.get_device()},
                                   experimental::properties{experimental::build_options{driver_options}});
  return built.ext_oneapi_get_kernel(kernel_name(symbol));
}

inline std::string build_machine_code(const sycl::queue& queue, const std::string& spirv, const std::string& symbol) {
  return opencl::machine_code(build(queue, spirv, symbol, {}));
}

inline LoadedKernel* load(const sycl::queue& queue, const std::string& binary, const std::string& symbol,
                          bool is_machine_code, const std::vector<std::string>& driver_options, bool explicit_simd,
                          const std::string& progress) {
  return new LoadedKernel{
      is_machine_code ? opencl::load(queue, binary, kernel_name(symbol)) : build(queue, binary, symbol, driver_options),
      explicit_simd, guarantee_named(progress)};
}

// The same kernel, for launches that ask for another guarantee.
inline LoadedKernel* with_progress(const LoadedKernel& loaded, const std::string& progress) {
  return new LoadedKernel{loaded.kernel, loaded.explicit_simd, guarantee_named(progress)};
}

template <Guarantee Wanted>
void launch_with(sycl::handler& handler, const sycl::nd_range<1>& range, const sycl::kernel& kernel) {
  const experimental::properties request{
      experimental::work_group_progress<Wanted, experimental::execution_scope::root_group>};
  experimental::nd_launch(handler, experimental::launch_config{range, request}, kernel);
}

inline void enqueue(sycl::handler& handler, const Launch& launch, const uint64_t* words) {
  const auto& [kernel, explicit_simd, progress] = *static_cast<const LoadedKernel*>(launch.kernel);
  handler.set_arg(0, experimental::raw_kernel_arg(words, launch.words.size() * sizeof(uint64_t)));
  if (!explicit_simd) {
    handler.set_arg(1, sycl::local_accessor<sycl::uint4>(std::max(1u, (launch.local_bytes + 15) / 16), handler));
  }
  const sycl::nd_range<1> range(size_t{launch.groups} * launch.threads, launch.threads);
  if (progress == Guarantee::concurrent) return launch_with<Guarantee::concurrent>(handler, range, kernel);
  if (progress == Guarantee::parallel) return launch_with<Guarantee::parallel>(handler, range, kernel);
  handler.parallel_for(range, kernel);
}

// Chains the launches after `events`, and returns the last one's event.
inline sycl::event* replay(sycl::queue& queue, const std::vector<Launch>& launches, const uint64_t* pointers,
                           std::vector<sycl::event> events) {
  try {
    for (const Launch& launch : launches) {
      uint64_t words[kMaxWords];
      launch.resolve(pointers, words);
      events = {queue.submit([&](sycl::handler& handler) {
        handler.depends_on(events);
        enqueue(handler, launch, words);
      })};
    }
  } catch (...) {
    sycl::event::wait(events);  // The caller is about to free memory that the launches so far still use.
    throw;
  }
  return new sycl::event(events.at(0));
}

inline void submit_copy(sycl::queue& queue, uintptr_t target, uintptr_t source, size_t size) {
  queue.memcpy(reinterpret_cast<void*>(target), reinterpret_cast<const void*>(source), size);
}

inline bool is_usm_pointer(const sycl::queue& queue, uintptr_t address) {
  return sycl::get_pointer_type(reinterpret_cast<const void*>(address), queue.get_context()) !=
         sycl::usm::alloc::unknown;
}

// `SyclDevice.must_poll` says where a plain wait won't do.
inline void wait_for(sycl::event& done, bool polls) {
  if (!polls) return done.wait();
  constexpr int kPollsPerDoubling = 32;
  const auto start = std::chrono::steady_clock::now();
  using Status = sycl::info::event::command_execution_status;
  while (done.get_info<Status>() != sycl::info::event_command_status::complete) {
    std::this_thread::sleep_for((std::chrono::steady_clock::now() - start) / kPollsPerDoubling);
  }
}

}  // namespace dpsort
