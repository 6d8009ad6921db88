// The card's memory: one sparse file, of which each object is a range, and the GPU addresses that they are bound to.
#pragma once

#include <drm/xe_drm.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "cards.hpp"

// One of the GPU's address spaces.
class AddressSpace {
 public:
  void bind(u64 address, u64 size, char* host) { ranges_[address & kSignificant] = {size, host}; }
  void unbind(u64 address) { ranges_.erase(address & kSignificant); }

  // Null where nothing is bound.
  char* find(u64 address) const {
    address &= kSignificant;
    auto after = ranges_.upper_bound(address);
    if (after == ranges_.begin()) return nullptr;
    const auto& [start, range] = *--after;
    return address - start < range.size ? range.host + (address - start) : nullptr;
  }

 private:
  static constexpr u64 kSignificant = (u64{1} << 48) - 1;  // Some commands have no room for more bits.

  struct Range {
    u64 size;
    char* host;
  };
  std::map<u64, Range> ranges_;
};

class Memory {
 public:
  Memory() : file_(memfd_create("no_card", MFD_CLOEXEC)) {
    if (ftruncate(file_, kBytes) != 0) std::abort();
    host_ = static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_, 0));
  }

  // It also serves as the device's file, so that the driver's own mmap calls reach the objects.
  int file() const { return file_; }
  u64 offset_of(u32 handle) const { return objects_.at(handle).offset; }
  AddressSpace& space(u32 id) { return spaces_[id]; }

  void create(u32 handle, u64 size) {
    objects_[handle] = {used_, size};
    used_ += (size + kPage - 1) / kPage * kPage;
  }

  void destroy(u32 handle) {
    if (const auto object = objects_.extract(handle)) {
      fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, object.mapped().offset, object.mapped().size);
    }
  }

  void apply(u32 space_id, const drm_xe_vm_bind_op& change) {
    AddressSpace& target = spaces_[space_id];
    if (change.op == DRM_XE_VM_BIND_OP_UNMAP) {
      target.unbind(change.addr);
    } else if (change.op == DRM_XE_VM_BIND_OP_MAP_USERPTR) {
      target.bind(change.addr, change.range, reinterpret_cast<char*>(change.userptr));
    } else if (change.op == DRM_XE_VM_BIND_OP_MAP && change.obj) {
      target.bind(change.addr, change.range, host_ + offset_of(change.obj) + change.obj_offset);
    }
  }

 private:
  static constexpr u64 kBytes = u64{1} << 40;
  static constexpr u64 kPage = 65536;

  struct Object {
    u64 offset;
    u64 size;
  };

  int file_;
  char* host_;
  u64 used_ = kPage;
  std::map<u32, Object> objects_;
  std::map<u32, AddressSpace> spaces_;
};
