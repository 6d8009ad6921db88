// The debug build's form of core/debug.hpp. Kernels note events and failed assertions in a log that the host can read.
//
// A launch's last word is the log's address. The entry point leaves it in a variable, so that no function needs it as
// an argument. SYCL kernels that are compiled at run time have no global variables, so theirs is in local memory.
#pragma once

#include "core/group.hpp"
#include "debug/events.hpp"

#define DPSORT_ASSERT(...) ::dpsort::debug::check<::dpsort::debug::crc32(__FILE__), __LINE__>(bool(__VA_ARGS__))
#define DPSORT_COUNT(event) DPSORT_COUNT_IF(true, event)
#define DPSORT_COUNT_IF(condition, event) \
  ::dpsort::debug::count(::dpsort::debug::is_first_thread() && (condition), ::dpsort::Event::event)
#define DPSORT_COUNT_THREADS(event) ::dpsort::debug::count(true, ::dpsort::Event::event)

namespace dpsort::debug {

inline constexpr u32 kFailureSlots = 1024;

// Mirrored by tests/support/debug.py.
struct Log {
  // A hash table of (CRC-32 of the file's name) << 32 | line. A plain store is far less code than an atomic append.
  u64 failures[kFailureSlots];
  u32 counts[u32(Event::kCount)];
};

#ifdef DPSORT_CUDA
static __device__ struct {
  u64 address;
} the_log;
#else
static struct [[__sycl_detail__::wg_scope]] {
  u64 address;
} the_log;
#endif

// Every thread stores the same address, so none has to wait for another.
inline void open_log(u64 address) { the_log.address = address; }

inline bool is_first_thread() {
  u32 block_in_cluster = 0;
#if defined(DPSORT_CUDA) && __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(block_in_cluster));
#endif
  return thread_id() == 0 && block_in_cluster == 0;
}

inline void count(bool happened, Event event) {
  if (happened) global_add(&global_pointer<Log>(the_log.address)->counts[u32(event)], 1u);
}

template <u32 File, u32 Line>
void check(bool holds) {
  if (!holds) global_pointer<Log>(the_log.address)->failures[(File + Line) % kFailureSlots] = u64(File) << 32 | Line;
}

constexpr u32 crc32(const char* text) {
  u32 crc = ~0u;
  for (; *text; ++text) {
    crc ^= u8(*text);
    for (u32 bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
  }
  return ~crc;
}

}  // namespace dpsort::debug
