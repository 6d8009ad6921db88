// The thin layer over the SYCL runtime: compile, load, replay launches. Queues and events are dpctl's.
#pragma once

#include <stdexcept>
#include <string>
#include <sycl/sycl.hpp>

#include "launch_list.hpp"
#include "sycl/opencl_binaries.hpp"

namespace dpsort {

namespace experimental = sycl::ext::oneapi::experimental;

inline std::string kernel_name(const std::string& symbol) { return "__sycl_kernel_" + symbol; }

// Returns SPIR-V, or an OpenCL device's machine code.
inline std::string compile(const sycl::queue& queue, const std::string& source, const std::vector<std::string>& options,
                           const std::string& symbol, bool to_machine_code) {
  auto input =
      experimental::create_kernel_bundle_from_source(queue.get_context(), experimental::source_language::sycl, source);
  auto built =
      experimental::build(input, {queue.get_device()}, experimental::properties{experimental::build_options{options}});
  if (to_machine_code) return opencl::machine_code(built.ext_oneapi_get_kernel(symbol));
  if (std::distance(built.begin(), built.end()) != 1) throw std::runtime_error("DPC++ gave no single device image");
  const std::vector<std::byte> image = built.begin()->ext_oneapi_get_backend_content();
  return {reinterpret_cast<const char*>(image.data()), image.size()};
}

inline sycl::kernel* load(const sycl::queue& queue, const std::string& binary, const std::string& symbol,
                          bool is_machine_code) {
  if (is_machine_code) return new sycl::kernel(opencl::load(queue, binary, kernel_name(symbol)));
  const auto* first = reinterpret_cast<const std::byte*>(binary.data());
  auto input = experimental::create_kernel_bundle_from_source(queue.get_context(), experimental::source_language::spirv,
                                                              std::vector<std::byte>(first, first + binary.size()));
  auto built = experimental::build(input, std::vector<sycl::device>{queue.get_device()});
  return new sycl::kernel(built.ext_oneapi_get_kernel(kernel_name(symbol)));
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
        handler.set_arg(0, experimental::raw_kernel_arg(words, launch.words.size() * sizeof(uint64_t)));
        handler.set_arg(1, sycl::local_accessor<sycl::uint4>(std::max(1u, (launch.local_bytes + 15) / 16), handler));
        handler.parallel_for(sycl::nd_range<1>(size_t{launch.groups} * launch.threads, launch.threads),
                             *static_cast<const sycl::kernel*>(launch.kernel));
      })};
    }
  } catch (...) {
    sycl::event::wait(events);  // The caller is about to free memory that the launches so far still use.
    throw;
  }
  return new sycl::event(events.at(0));
}

}  // namespace dpsort
