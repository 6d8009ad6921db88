// Stands in for Linux's xe driver inside one process, so that Intel's real user-mode driver finds a card. Preloaded,
// it takes over opening the first render node, and the requests on that file. No kernel is executed.
//
// NO_CARD names one of cards.hpp. NO_CARD_LOG names a file that gets a line for each launch.
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <cstdlib>
#include <mutex>
#include <span>

#include "batch.hpp"
#include "queries.hpp"

namespace {

std::atomic<int> device_file = -1;

class KernelDriver {
 public:
  KernelDriver() : card_(chosen_card()), log_(std::fopen(std::getenv("NO_CARD_LOG"), "a")) {
    device_file = memory_.file();
  }

  // Returns an errno, or 0.
  int serve(u32 request, void* argument) {
    const std::lock_guard lock(mutex_);
    switch (request) {
      case DRM_IOCTL_VERSION:
        return give_name(*static_cast<drm_version*>(argument));
      case DRM_IOCTL_XE_DEVICE_QUERY:
        return queries::serve(card_, *static_cast<drm_xe_device_query*>(argument));
      case DRM_IOCTL_XE_VM_CREATE:
        static_cast<drm_xe_vm_create*>(argument)->vm_id = ++last_id_;
        return 0;
      case DRM_IOCTL_XE_EXEC_QUEUE_CREATE:
        return create(*static_cast<drm_xe_exec_queue_create*>(argument));
      case DRM_IOCTL_XE_GEM_CREATE:
        return create(*static_cast<drm_xe_gem_create*>(argument));
      case DRM_IOCTL_XE_GEM_MMAP_OFFSET:
        return locate(*static_cast<drm_xe_gem_mmap_offset*>(argument));
      case DRM_IOCTL_GEM_CLOSE:
        memory_.destroy(static_cast<drm_gem_close*>(argument)->handle);
        return 0;
      case DRM_IOCTL_XE_VM_BIND:
        return bind(*static_cast<drm_xe_vm_bind*>(argument));
      case DRM_IOCTL_XE_EXEC:
        return execute(*static_cast<drm_xe_exec*>(argument));
      case DRM_IOCTL_XE_EXEC_QUEUE_GET_PROPERTY:  // Whether the queue was banned for hanging.
        static_cast<drm_xe_exec_queue_get_property*>(argument)->value = 0;
        return 0;
      case DRM_IOCTL_XE_WAIT_USER_FENCE:  // All work is done as it comes.
      case DRM_IOCTL_XE_VM_DESTROY:
      case DRM_IOCTL_XE_EXEC_QUEUE_DESTROY:
        return 0;
    }
    return EINVAL;
  }

 private:
  static const Card& chosen_card() {
    const Card* card = std::ranges::find(kCards, std::getenv("NO_CARD"), &Card::name);
    if (card == std::end(kCards)) std::abort();
    return *card;
  }

  template <class Request, class Visit>
  static void for_each_fence(const Request& request, Visit visit) {
    for (const auto& sync : std::span(reinterpret_cast<const drm_xe_sync*>(request.syncs), request.num_syncs)) {
      if (sync.type == DRM_XE_SYNC_TYPE_USER_FENCE) visit(sync.addr, sync.timeline_value);
    }
  }

  static int give_name(drm_version& version) {
    if (version.name) std::strncpy(version.name, "xe", version.name_len);
    version.name_len = 2;
    return 0;
  }

  int create(drm_xe_exec_queue_create& queue) {
    space_of_queue_[queue.exec_queue_id = ++last_id_] = queue.vm_id;
    return 0;
  }

  int create(drm_xe_gem_create& object) {
    memory_.create(object.handle = ++last_id_, object.size);
    return 0;
  }

  int locate(drm_xe_gem_mmap_offset& object) const {
    if (!object.handle) return EINVAL;  // It asks for a page of the PCI bus.
    object.offset = memory_.offset_of(object.handle);
    return 0;
  }

  int bind(const drm_xe_vm_bind& request) {
    const auto* changes =
        request.num_binds > 1 ? reinterpret_cast<const drm_xe_vm_bind_op*>(request.vector_of_binds) : &request.bind;
    for (const auto& change : std::span(changes, request.num_binds)) memory_.apply(request.vm_id, change);
    for_each_fence(request, [](u64 host_address, u64 value) { *reinterpret_cast<u64*>(host_address) = value; });
    return 0;
  }

  int execute(const drm_xe_exec& request) {
    Batch batch(card_, memory_.space(space_of_queue_[request.exec_queue_id]), log_);
    batch.run(request.address);
    std::fflush(log_);
    for_each_fence(request, [&](u64 gpu_address, u64 value) { batch.write(gpu_address, value); });
    return 0;
  }

  const Card& card_;
  std::FILE* log_;
  std::mutex mutex_;
  Memory memory_;
  std::map<u32, u32> space_of_queue_;
  u32 last_id_ = 0;
};

KernelDriver& kernel_driver() {
  static auto* driver = new KernelDriver;  // Never destroyed, since Intel's driver makes requests during exit.
  return *driver;
}

int open_file(const char* path, int flags, mode_t mode) {
  if (!std::string_view(path).starts_with("/dev/dri/")) return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  if (std::string_view(path) != "/dev/dri/renderD128") return errno = ENOENT, -1;
  kernel_driver();
  return device_file;
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return open_file(path, flags, mode);
}

// Names that the C library gives the same function.
[[gnu::alias("open")]] int open64(const char*, int, ...);
int __open_2(const char* path, int flags) { return open_file(path, flags, 0); }
[[gnu::alias("__open_2")]] int __open64_2(const char*, int);

int close(int file) { return file == device_file && file >= 0 ? 0 : syscall(SYS_close, file); }

int ioctl(int file, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (file != device_file || file < 0) return syscall(SYS_ioctl, file, request, argument);
  const int error = kernel_driver().serve(request, argument);
  return error ? errno = error, -1 : 0;
}

}  // extern "C"
