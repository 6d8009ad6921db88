// A handler for XLA's foreign function interface, which replays a registered plan with no Python.
// The few structs needed are declared here, from version 0.1 of its C API, so this builds with no jaxlib.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <string>

#include "launch_list.hpp"

namespace dpsort::xla {

struct Extension {
  size_t size;
  int type;
  Extension* next;
};

struct Header {
  size_t size;
  Extension* extensions;
};

struct Version : Header {
  int major, minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension : Extension {
  Metadata* metadata;
};

struct Buffer : Header {
  int dtype;
  void* data;
};

struct Text {
  const char* data;
  size_t size;
};

struct Buffers : Header {
  int64_t count;
  int* types;
  Buffer** items;
};

struct Attributes : Header {
  int64_t count;
  int* types;
  Text** names;
  Text** texts;
};

struct ErrorArguments : Header {
  const char* message;
  int code;
};

struct StreamArguments : Header {
  void* context;
  void* stream;
};

struct Api : Header {
  Version version;
  const void* internal;
  void* (*create_error)(ErrorArguments*);
  void* unused[3];
  void* (*get_stream)(StreamArguments*);
};

struct CallFrame : Header {
  const Api* api;
  void* context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

inline constexpr int kMetadataExtension = 1, kStringAttribute = 4, kInternalError = 13;
inline constexpr uint32_t kFitsCommandBuffers = 1;

// `Device` has `kHasStreams`, `is_current()`, and `run(launches, addresses, stream)`, which may throw.
template <class Device>
class Handler {
 public:
  // A plan stays for good, since XLA doesn't say when it drops an executable.
  static void add(const std::string& name, const Device& device, const Launches& launches) {
    const std::unique_lock lock(mutex_);
    programs_.insert({name, {device, launches}});
  }

  // The results are the call's, then its scratch. The one attribute names the plan.
  static void* handle(CallFrame* frame) {
    if (frame->extensions && frame->extensions->type == kMetadataExtension) return describe(*frame);
    StreamArguments stream{{sizeof(StreamArguments), nullptr}, frame->context, nullptr};
    if (void* error = Device::kHasStreams ? frame->api->get_stream(&stream) : nullptr) return error;
    try {
      const Program& program = find(frame->attributes);
      program.device.run(program.launches.launches, addresses_of(*frame, program.launches).data(), stream.stream);
      return nullptr;
    } catch (const std::exception& error) {
      ErrorArguments arguments{{sizeof(ErrorArguments), nullptr}, error.what(), kInternalError};
      return frame->api->create_error(&arguments);
    }
  }

 private:
  struct Program {
    Device device;
    Launches launches;
  };

  static void* describe(const CallFrame& frame) {
    Metadata& metadata = *static_cast<MetadataExtension*>(frame.extensions)->metadata;
    metadata.version = {{sizeof(Version), nullptr}, 0, 1};
    metadata.traits = Device::kHasStreams ? kFitsCommandBuffers : 0;
    return nullptr;
  }

  static const Program& find(const Attributes& attributes) {
    if (attributes.count != 1 || attributes.types[0] != kStringAttribute) throw std::runtime_error("no plan is named");
    const std::shared_lock lock(mutex_);
    const auto [first, end] = programs_.equal_range({attributes.texts[0]->data, attributes.texts[0]->size});
    for (auto each = first; each != end; ++each) {
      if (each->second.device.is_current()) return each->second;
    }
    throw std::runtime_error("dpsort has no such plan on this device; trace the function in the process that runs it");
  }

  static std::vector<uint64_t> addresses_of(const CallFrame& frame, const Launches& launches) {
    std::vector<uint64_t> addresses(launches.part_sizes.size());
    for (const Buffers& buffers : {frame.arguments, frame.results}) {
      for (int64_t i = 0; i < buffers.count; ++i)
        addresses.push_back(reinterpret_cast<uint64_t>(buffers.items[i]->data));
    }
    const uint64_t scratch = addresses.back();
    if (addresses.size() < launches.part_sizes.size() + launches.slots ||
        !launches.place_scratch(&scratch, true, addresses.data())) {
      throw std::runtime_error("the buffers don't fit dpsort's plan");
    }
    return addresses;
  }

  static inline std::shared_mutex mutex_;
  static inline std::multimap<std::string, Program> programs_;
};

}  // namespace dpsort::xla
