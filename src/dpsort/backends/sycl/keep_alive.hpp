// Keeps Python objects alive until the kernels that use their memory are done.
//
// The runtime may wait for a host task while it holds the lock that a submission needs. So a task that took the GIL, as
// dpctl's own does, would deadlock with any thread that submits while holding it. This one only hands the object over.
#pragma once

#include <Python.h>

#include <mutex>
#include <sycl/sycl.hpp>
#include <vector>

namespace dpsort {

struct FinishedWith {
  std::mutex mutex;
  std::vector<PyObject*> objects;
  bool release_is_pending = false;
};

inline FinishedWith& finished_with() {
  static FinishedWith& list = *new FinishedWith;  // Host tasks may outlast static objects.
  return list;
}

// Needs the GIL.
inline int release_finished(void* is_pending_call = nullptr) {
  std::vector<PyObject*> objects;
  {
    const std::lock_guard lock(finished_with().mutex);
    objects.swap(finished_with().objects);
    if (is_pending_call) finished_with().release_is_pending = false;
  }
  for (PyObject* object : objects) Py_DECREF(object);
  return 0;
}

// Takes over a reference. Python's main thread drops it soon after `done`, or else any thread's next call does.
inline sycl::event* keep_alive(sycl::queue& queue, PyObject* object, const sycl::event& done) {
  return new sycl::event(queue.submit([&](sycl::handler& handler) {
    handler.depends_on(done);
    handler.host_task([object] {
      FinishedWith& list = finished_with();
      const std::lock_guard lock(list.mutex);
      list.objects.push_back(object);
      if (!list.release_is_pending && Py_IsInitialized()) {
        list.release_is_pending = Py_AddPendingCall(release_finished, &list) == 0;
      }
    });
  }));
}

}  // namespace dpsort
