// Saves and loads an OpenCL program's machine code. The CPU driver, unlike Intel's GPU drivers, keeps no cache of its
// own, and takes seconds to compile SPIR-V.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <sycl/backend/opencl.hpp>
#include <sycl/sycl.hpp>

// The SYCL runtime has loaded the OpenCL library from a folder that the linker doesn't know.
#define DPSORT_OPENCL(name) dpsort::opencl::find<decltype(name)>(#name)

namespace dpsort::opencl {

inline constexpr sycl::backend kBackend = sycl::backend::opencl;

template <class Function>
Function* find(const char* name) {
  static void* const library = dlopen("libOpenCL.so.1", RTLD_NOW);
  void* function = library ? dlsym(library, name) : nullptr;
  if (!function) throw std::runtime_error(std::string("the OpenCL library has no ") + name);
  return reinterpret_cast<Function*>(function);
}

inline void check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error("OpenCL failed with status " + std::to_string(status));
}

// For a kernel built for one device.
inline std::string machine_code(const sycl::kernel& kernel) {
  const cl_kernel native = sycl::get_native<kBackend>(kernel);
  cl_program program;
  check(DPSORT_OPENCL(clGetKernelInfo)(native, CL_KERNEL_PROGRAM, sizeof program, &program, nullptr));
  size_t size;
  check(DPSORT_OPENCL(clGetProgramInfo)(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr));
  std::string code(size, '\0');
  char* target = code.data();
  check(DPSORT_OPENCL(clGetProgramInfo)(program, CL_PROGRAM_BINARIES, sizeof target, &target, nullptr));
  check(DPSORT_OPENCL(clReleaseKernel)(native));
  return code;
}

// The handles made here are never released, since kernels live as long as the process.
inline sycl::kernel load(const sycl::queue& queue, const std::string& code, const std::string& name) {
  const cl_context context = sycl::get_native<kBackend>(queue.get_context());
  const cl_device_id device = sycl::get_native<kBackend>(queue.get_device());
  const size_t size = code.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(code.data());
  cl_int status;
  const cl_program program =
      DPSORT_OPENCL(clCreateProgramWithBinary)(context, 1, &device, &size, &bytes, nullptr, &status);
  check(status);
  check(DPSORT_OPENCL(clBuildProgram)(program, 1, &device, "", nullptr, nullptr));
  const cl_kernel kernel = DPSORT_OPENCL(clCreateKernel)(program, name.c_str(), &status);
  check(status);
  return sycl::make_kernel<kBackend>(kernel, queue.get_context());
}

}  // namespace dpsort::opencl
