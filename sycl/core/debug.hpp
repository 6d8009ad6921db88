// Assertions and event counters. Here they make no code; the debug build replaces this header with debug/log.hpp.
#pragma once

// The kernel goes on after a failure, and the host reports the file and line.
#define DPSORT_ASSERT(...) static_cast<void>(sizeof(bool(__VA_ARGS__)))

// Events are named in debug/events.hpp. These two count once for a work-group or a cluster, in its first thread.
#define DPSORT_COUNT(event) static_cast<void>(0)
#define DPSORT_COUNT_IF(condition, event) static_cast<void>(sizeof(bool(condition)))
// This one counts each thread that reaches it.
#define DPSORT_COUNT_THREADS(event) static_cast<void>(0)
