// Threads that share a caller's loop with it. They sleep between loops, and last as long as the process.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <functional>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace dpsort {

class ThreadPool {
 public:
  // A forked child has none of its parent's threads, and their lock may be taken, so it gets a new pool.
  // The caller must hold the GIL.
  static ThreadPool* of_this_process() {
    static ThreadPool* pool = nullptr;
    if (!pool || pool->process_ != getpid()) pool = new ThreadPool;
    return pool;
  }

  // Calls `work` with each number below `count`, on up to `threads` with the caller's. It never waits for a busy thread
  // to come, so callers may share the pool.
  void run(size_t count, size_t threads, const std::function<void(size_t)>& work) {
    if (count == 0) return;
    Loop loop{work, count, 0, count};
    const size_t helpers = std::min(threads, count) - 1;
    std::unique_lock lock(mutex_);
    start_helpers(helpers);
    loops_.push_back(&loop);
    const bool wakes_all = helpers >= started_;
    lock.unlock();
    if (wakes_all) has_work_.notify_all();
    for (size_t woken = 0; !wakes_all && woken < helpers; ++woken) has_work_.notify_one();
    lock.lock();
    while (loop.next < count) run_next(loop, lock);
    has_ended_.wait(lock, [&] { return loop.unfinished == 0; });
  }

 private:
  struct Loop {
    const std::function<void(size_t)>& work;
    size_t count, next, unfinished;
  };

  void start_helpers(size_t count) {
    try {
      for (; started_ < count; ++started_) std::thread(&ThreadPool::help, this).detach();
    } catch (const std::system_error&) {  // The process may have no more threads. The caller then does more itself.
    }
  }

  void help() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [&] { return !loops_.empty(); });
      run_next(*loops_.front(), lock);
    }
  }

  void run_next(Loop& loop, std::unique_lock<std::mutex>& lock) {
    const size_t number = loop.next++;
    if (loop.next == loop.count) loops_.remove(&loop);
    lock.unlock();
    loop.work(number);
    lock.lock();
    if (--loop.unfinished == 0) has_ended_.notify_all();
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable has_work_, has_ended_;
  std::list<Loop*> loops_;  // Those that have numbers left to hand out.
  size_t started_ = 0;
};

struct Copy {
  uintptr_t target, source;
  size_t size;
};

// Pieces end at the target's multiples of their size. With the largest, no two threads fault in the same huge page.
inline void copy_in_pieces(ThreadPool& pool, const std::vector<Copy>& copies, size_t threads) {
  constexpr size_t kLeastPiece = 256 << 10, kHugePage = 2 << 20;
  size_t total = 0, piece = kLeastPiece;
  for (const Copy& copy : copies) total += copy.size;
  while (piece < kHugePage && piece * threads < total) piece *= 2;

  std::vector<Copy> pieces;
  for (const auto& [target, source, size] : copies) {
    for (size_t start = 0; start < size; start += pieces.back().size) {
      pieces.push_back({target + start, source + start, std::min(size - start, piece - (target + start) % piece)});
    }
  }
  const auto copy_piece = [&](size_t number) {
    const auto& [target, source, size] = pieces[number];
    std::memcpy(reinterpret_cast<void*>(target), reinterpret_cast<const void*>(source), size);
  };
  pool.run(pieces.size(), std::clamp<size_t>(total / kLeastPiece, 1, threads), copy_piece);
}

inline void for_each_number(ThreadPool& pool, size_t count, size_t threads, void (*work)(void*, size_t),
                            void* context) {
  pool.run(count, threads, [=](size_t number) { work(context, number); });
}

}  // namespace dpsort
