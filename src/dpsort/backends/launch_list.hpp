// A plan's launches in the form that both backends replay.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace dpsort {

// Keeps a launch's arguments within the 2 KB that every device takes.
inline constexpr size_t kMaxWords = 240;

// Mirrors SCRATCH_ALIGNMENT of plans/plan.py.
inline constexpr uint64_t kScratchAlignment = 256;

struct Word {
  int64_t slot;  // Negative for a plain value; otherwise the array whose address `value` is an offset from.
  uint64_t value;
};

struct Launch {
  void* kernel;
  uint32_t groups;
  uint32_t threads;
  uint32_t local_bytes;
  uint32_t cluster_size;
  std::vector<Word> words;

  void resolve(const uint64_t* pointers, uint64_t* resolved) const {
    for (const Word& word : words) *resolved++ = word.value + (word.slot < 0 ? 0 : pointers[word.slot]);
  }
};

// Addresses are listed from the lowest slot up: the scratch's parts, last to first, then the call's arrays.
struct Launches {
  std::vector<Launch> launches;
  std::vector<uint64_t> part_sizes;
  size_t slots;

  // `starts` has an address for each part, or one for the whole. Returns false if one that is needed is null.
  bool place_scratch(const uint64_t* starts, bool is_whole, uint64_t* addresses) const {
    uint64_t offset = 0;
    for (size_t part = 0; part < part_sizes.size(); offset += part_sizes[part++]) {
      const uint64_t start = is_whole ? starts[0] + offset : starts[part];
      if (start == 0 && part_sizes[part] > 0) return false;
      addresses[part_sizes.size() - 1 - part] = (start + kScratchAlignment - 1) & ~(kScratchAlignment - 1);
    }
    return true;
  }
};

// Enqueues a call's launches on a CUDA stream, and returns the driver's status. It owns all that it reads.
using StreamCommand = std::function<int(void* stream)>;

}  // namespace dpsort
