// A plan's launches in the form that both backends replay.
#pragma once

#include <cstdint>
#include <vector>

namespace dpsort {

// Keeps a launch's arguments within the 2 KB that every device takes.
inline constexpr size_t kMaxWords = 240;

struct Word {
  int64_t slot;  // Negative for a plain value; otherwise the array whose address `value` is an offset from.
  uint64_t value;
};

struct Launch {
  void* kernel;
  uint32_t groups;
  uint32_t threads;
  uint32_t local_bytes;
  std::vector<Word> words;

  void resolve(const uint64_t* pointers, uint64_t* resolved) const {
    for (const Word& word : words) *resolved++ = word.value + (word.slot < 0 ? 0 : pointers[word.slot]);
  }
};

}  // namespace dpsort
