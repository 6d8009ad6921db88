// Makes Intel's OpenCL CPU pass for an NVIDIA GPU: to the SYCL runtime, whose adapter's table of functions it edits,
// and to dpsort's CUDA launcher, whose driver it plays. A stream is an in-order OpenCL queue.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <unified-runtime/ur_api.h>
#include <unified-runtime/ur_ddi.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "cuda/launcher.hpp"

namespace {

ur_dditable_t opencl;
thread_local ur_queue_handle_t lent_stream;

void check(int status) {
  if (status == 0) return;
  fprintf(stderr, "the stand-in for an NVIDIA GPU got status %d\n", status);
  abort();
}

ur_result_t platform_info(ur_platform_handle_t platform, ur_platform_info_t name, size_t size, void* value,
                          size_t* needed) {
  const ur_result_t result = opencl.Platform.pfnGetInfo(platform, name, size, value, needed);
  if (name == UR_PLATFORM_INFO_BACKEND && value) *static_cast<ur_backend_t*>(value) = UR_BACKEND_CUDA;
  return result;
}

ur_result_t devices(ur_platform_handle_t platform, ur_device_type_t type, uint32_t room, ur_device_handle_t* found,
                    uint32_t* count) {
  return opencl.Device.pfnGet(platform, type == UR_DEVICE_TYPE_GPU ? UR_DEVICE_TYPE_CPU : type, room, found, count);
}

ur_result_t device_info(ur_device_handle_t device, ur_device_info_t name, size_t size, void* value, size_t* needed) {
  const ur_result_t result = opencl.Device.pfnGetInfo(device, name, size, value, needed);
  if (name == UR_DEVICE_INFO_TYPE && value) *static_cast<ur_device_type_t*>(value) = UR_DEVICE_TYPE_GPU;
  if (name == UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP && value) *static_cast<ur_bool_t*>(value) = true;
  return result;
}

ur_result_t ordinal(ur_device_handle_t, ur_native_handle_t* native) {
  *native = 3;
  return UR_RESULT_SUCCESS;
}

ur_result_t stream_of(ur_queue_handle_t, ur_queue_native_desc_t* description, ur_native_handle_t* native) {
  return opencl.Queue.pfnGetNativeHandle(lent_stream, description, native);
}

template <class Value>
Value queue_info(ur_queue_handle_t queue, ur_queue_info_t name) {
  Value value;
  check(opencl.Queue.pfnGetInfo(queue, name, sizeof value, &value, nullptr));
  return value;
}

// As with the CUDA adapter, the stream of an out-of-order queue follows nothing but the given events.
ur_result_t native_command(ur_queue_handle_t queue, ur_exp_enqueue_native_command_function_t callback, void* data,
                           uint32_t, const ur_mem_handle_t*, const ur_exp_enqueue_native_command_properties_t*,
                           uint32_t count, const ur_event_handle_t* earlier, ur_event_handle_t* done) {
  lent_stream = queue;
  if (queue_info<ur_queue_flags_t>(queue, UR_QUEUE_INFO_FLAGS) & UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
    check(opencl.Queue.pfnCreate(queue_info<ur_context_handle_t>(queue, UR_QUEUE_INFO_CONTEXT),
                                 queue_info<ur_device_handle_t>(queue, UR_QUEUE_INFO_DEVICE), nullptr, &lent_stream));
  }
  if (count > 0) check(opencl.Enqueue.pfnEventsWaitWithBarrier(lent_stream, count, earlier, nullptr));
  callback(queue, data);
  ur_event_handle_t last;
  check(opencl.Enqueue.pfnEventsWait(lent_stream, 0, nullptr, &last));
  check(opencl.Queue.pfnFlush(lent_stream));
  return opencl.Enqueue.pfnEventsWait(queue, 1, &last, done);
}

struct Kernel {
  std::string machine_code, name;
  size_t words;
  cl_kernel built = nullptr;

  void build(cl_command_queue stream) {
    cl_context context;
    cl_device_id device;
    check(clGetCommandQueueInfo(stream, CL_QUEUE_CONTEXT, sizeof context, &context, nullptr));
    check(clGetCommandQueueInfo(stream, CL_QUEUE_DEVICE, sizeof device, &device, nullptr));
    const size_t size = machine_code.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(machine_code.data());
    const cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, nullptr);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    built = clCreateKernel(program, name.c_str(), nullptr);
  }
};

}  // namespace

// Must come before the SYCL runtime looks for devices. Every handle starts with its adapter's table.
extern "C" void disguise_the_cpu() {
  check(urLoaderInit(0, nullptr));
  ur_adapter_handle_t adapters[8];
  uint32_t count;
  check(urAdapterGet(8, adapters, &count));
  for (uint32_t each = 0; each < count; ++each) {
    ur_backend_t backend;
    check(urAdapterGetInfo(adapters[each], UR_ADAPTER_INFO_BACKEND, sizeof backend, &backend, nullptr));
    if (backend != UR_BACKEND_OPENCL) continue;
    ur_dditable_t& table = **reinterpret_cast<ur_dditable_t**>(adapters[each]);
    opencl = table;
    table.Platform.pfnGetInfo = platform_info;
    table.Device.pfnGet = devices;
    table.Device.pfnGetInfo = device_info;
    table.Device.pfnGetNativeHandle = ordinal;
    table.Queue.pfnGetNativeHandle = stream_of;
    table.EnqueueExp.pfnNativeCommandExp = native_command;
  }
}

extern "C" Kernel* load_kernel(const char* machine_code, size_t size, const char* name, size_t words) {
  return new Kernel{{machine_code, size}, name, words};
}

extern "C" int get_current_context(void** context) {
  *context = nullptr;
  return 0;
}

extern "C" int launch_kernel_ex(const dpsort::LaunchConfig* config, Kernel* kernel, void** arguments, void**) {
  const auto stream = static_cast<cl_command_queue>(config->stream);
  if (!kernel->built) kernel->build(stream);
  check(clSetKernelArg(kernel->built, 0, kernel->words * sizeof(uint64_t), arguments[0]));
  check(clSetKernelArg(kernel->built, 1, config->shared_bytes + 16, nullptr));
  const size_t threads = config->block[0], all = threads * config->grid[0];
  constexpr int kInvalidValue = 1;
  return clEnqueueNDRangeKernel(stream, kernel->built, 1, nullptr, &all, &threads, 0, nullptr, nullptr) ? kInvalidValue
                                                                                                        : 0;
}
