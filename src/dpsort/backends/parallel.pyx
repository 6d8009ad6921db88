"""Copies and loops on several of the host's threads.

It is compiled so that a copy's threads need no GIL, and because Ctrl-C raises its exception only in Python code.
`concurrent.futures` could be interrupted before its wait, and leave a thread writing to memory that is being freed.
"""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t
from libcpp.vector cimport vector

from dpsort.backends.compiling.limits import usable_cores


cdef extern from "thread_pool.hpp" namespace "dpsort":
    cdef cppclass ThreadPool:
        @staticmethod
        ThreadPool* of_this_process() except +

    cdef struct Copy:
        uintptr_t target
        uintptr_t source
        size_t size

    void copy_in_pieces(ThreadPool&, const vector[Copy]&, size_t) except + nogil
    void for_each_number(ThreadPool&, size_t, size_t, void (*)(void*, size_t) noexcept nogil, void*) except + nogil


cdef enum:
    MOST_THREADS = 16  # So many fault in new pages as fast as PCIe 5 fills them.

cdef size_t threads = 0


cdef size_t thread_count() except 0:
    global threads
    if not threads:
        threads = min(len(usable_cores(worker_bytes=1)), MOST_THREADS)
    return threads


def address_of(array):
    """Of its first item. NumPy's `ctypes` takes ten times as long."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    address = <uintptr_t>view.buf
    PyBuffer_Release(&view)
    return address


def copy_bytes(copies):
    """Each has the addresses of its target and its source, and a size."""
    cdef vector[Copy] listed
    cdef size_t count = thread_count()
    cdef ThreadPool* pool = ThreadPool.of_this_process()
    for target, source, size in copies:
        listed.push_back(Copy(target, source, size))
    with nogil:
        copy_in_pieces(pool[0], listed, count)


def for_each(size_t count, work):
    """Calls `work` with each number below `count`. After an error or Ctrl-C, no further call starts."""
    cdef list errors = []
    cdef tuple context = (work, errors)
    cdef size_t most = thread_count()
    cdef ThreadPool* pool = ThreadPool.of_this_process()
    with nogil:
        for_each_number(pool[0], count, most, call_work, <void*>context)
    if errors:
        del errors[1:]
        raise errors.pop()  # If kept, it would hold its frames' arrays in a cycle.


cdef void call_work(void* context, size_t number) noexcept with gil:
    work, errors = <tuple>context
    try:
        if not errors:
            work(number)
    except BaseException as error:
        errors.append(error)
