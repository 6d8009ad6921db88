// The cards that the stand-in can be, as the xe kernel driver describes them.
#pragma once

#include <cstdint>
#include <string_view>

using u32 = uint32_t;
using u64 = uint64_t;

struct Card {
  std::string_view name;
  u32 pci_device;
  u32 pci_revision;
  uint16_t ip_version[3];  // Zeros for chips from before the hardware told it.
  u32 slices;
  u32 most_cores;
  u32 cores;
  u32 engines_per_core;
  u32 threads_per_engine;
  u32 memory_gb;  // 0 for an integrated GPU.
  u32 compute_queues;
  bool renders;
  u32 address_bits;
};

inline constexpr Card kCards[] = {
    {"pvc", 0x0bda, 0x2f, {12, 60, 7}, 4, 64, 56, 8, 8, 48, 4, false, 57},  // Data Center GPU Max 1100
    {"dg2", 0x56a0, 8, {12, 55, 8}, 8, 32, 32, 16, 8, 16, 4, true, 48},     // Arc A770
    {"bmg", 0xe20b, 0, {20, 1, 0}, 5, 20, 20, 8, 8, 12, 1, true, 48},       // Arc B580
    {"tgllp", 0x9a49, 1, {0, 0, 0}, 1, 6, 6, 16, 7, 0, 0, true, 48},        // Iris Xe
    {"mtl", 0x7d55, 8, {12, 71, 4}, 2, 8, 8, 16, 8, 0, 1, true, 48},        // Meteor Lake
    {"lnl", 0x64a0, 4, {20, 4, 4}, 2, 8, 8, 8, 8, 0, 1, true, 48},          // Lunar Lake
    {"ptl", 0xb080, 4, {30, 0, 4}, 3, 12, 12, 8, 10, 0, 1, true, 48},       // Panther Lake
};
