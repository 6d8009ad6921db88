// Answers DRM_IOCTL_XE_DEVICE_QUERY: what the card has.
#pragma once

#include <drm/xe_drm.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <vector>

#include "cards.hpp"

namespace queries {

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Most answers are a count, padded to 8 bytes, and then so many items.
template <class T>
std::string counted(const std::vector<T>& items) {
  std::string answer = bytes_of(u64{items.size()});
  for (const T& item : items) answer += bytes_of(item);
  return answer;
}

inline std::string configuration(const Card& card) {
  const u64 flags = card.memory_gb ? DRM_XE_QUERY_CONFIG_FLAG_HAS_VRAM : 0, page_bytes = card.memory_gb ? 65536 : 4096;
  const u64 highest_priority = 2;
  return counted<u64>(
      {card.pci_device | card.pci_revision << 16, flags, page_bytes, card.address_bits, highest_priority});
}

inline std::string engines(const Card& card) {
  std::vector<drm_xe_engine> all;
  if (card.renders) all.push_back({{DRM_XE_ENGINE_CLASS_RENDER}});
  all.push_back({{DRM_XE_ENGINE_CLASS_COPY}});
  for (uint16_t queue = 0; queue < card.compute_queues; ++queue) all.push_back({{DRM_XE_ENGINE_CLASS_COMPUTE, queue}});
  return counted(all);
}

inline std::string memory_regions(const Card& card) {
  std::vector<drm_xe_mem_region> all{{DRM_XE_MEM_REGION_CLASS_SYSMEM, 0, 4096, u64{32} << 30}};
  const u64 bytes = u64{card.memory_gb} << 30;
  if (bytes) all.push_back({DRM_XE_MEM_REGION_CLASS_VRAM, 1, 65536, bytes, 0, bytes});
  return counted(all);
}

inline std::string tiles(const Card& card) {
  return counted<drm_xe_gt>({{.reference_clock = 19'200'000,
                              .near_mem_regions = card.memory_gb ? 2u : 1u,
                              .ip_ver_major = card.ip_version[0],
                              .ip_ver_minor = card.ip_version[1],
                              .ip_ver_rev = card.ip_version[2]}});
}

inline std::string topology(const Card& card) {
  const auto mask = [](uint16_t type, u32 count) {
    const unsigned __int128 bits = (static_cast<unsigned __int128>(1) << count) - 1;
    return bytes_of(uint16_t{0}) + bytes_of(type) + bytes_of(u32{sizeof bits}) + bytes_of(bits);
  };
  return mask(DRM_XE_TOPO_DSS_COMPUTE, card.cores) + mask(DRM_XE_TOPO_EU_PER_DSS, card.engines_per_core);
}

// The firmware's table of keys, each with a length and so many values.
inline std::string hardware_table(const Card& card) {
  enum Key : u32 { kSlices = 1, kCores = 2, kEnginesPerCore = 3, kThreadsPerEngine = 15, kBankKilobytes = 64 };
  const auto entry = [](Key key, u32 value) { return bytes_of(key) + bytes_of(u32{1}) + bytes_of(value); };
  return entry(kSlices, card.slices) + entry(kCores, card.most_cores) + entry(kEnginesPerCore, card.engines_per_core) +
         entry(kThreadsPerEngine, card.threads_per_engine) + entry(kBankKilobytes, 512);
}

inline std::string answer_to(const Card& card, u32 question) {
  switch (question) {
    case DRM_XE_DEVICE_QUERY_CONFIG:
      return configuration(card);
    case DRM_XE_DEVICE_QUERY_ENGINES:
      return engines(card);
    case DRM_XE_DEVICE_QUERY_MEM_REGIONS:
      return memory_regions(card);
    case DRM_XE_DEVICE_QUERY_GT_LIST:
      return tiles(card);
    case DRM_XE_DEVICE_QUERY_GT_TOPOLOGY:
      return topology(card);
    case DRM_XE_DEVICE_QUERY_HWCONFIG:
      return hardware_table(card);
    case DRM_XE_DEVICE_QUERY_ENGINE_CYCLES:
      return bytes_of(drm_xe_query_engine_cycles{.width = 36});
  }
  return {};
}

// A caller asks twice: for the answer's size, and then with room for it. Returns an errno, or 0.
inline int serve(const Card& card, drm_xe_device_query& query) {
  const std::string answer = answer_to(card, query.query);
  if (query.size && query.data) std::memcpy(reinterpret_cast<void*>(query.data), answer.data(), answer.size());
  query.size = answer.size();
  return answer.empty() ? EINVAL : 0;
}

}  // namespace queries
