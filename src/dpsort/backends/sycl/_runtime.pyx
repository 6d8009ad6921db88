"""Compiles, loads and replays kernels on dpctl's queues. dpctl must be imported first: it loads the SYCL runtime."""

from cpython.ref cimport Py_INCREF, PyObject
from cython.operator cimport dereference

import dpctl

include "../launch_list.pxi"


cdef extern from "sycl/sycl.hpp" namespace "sycl":
    cdef cppclass queue:
        pass

    cdef cppclass event:
        pass

    cdef cppclass kernel:
        pass


cdef extern from "sycl/runtime.hpp" namespace "dpsort":
    cdef cppclass LoadedKernel:
        kernel kernel

    string compile_to_spirv(const queue&, const string&, const vector[string]&, const string&) except + nogil
    string build_machine_code(const queue&, const string&, const string&) except + nogil
    LoadedKernel* load(
        const queue&, const string&, const string&, bint, const vector[string]&, bint, const string&
    ) except + nogil
    LoadedKernel* with_progress(const LoadedKernel&, const string&) except +
    event* replay(queue&, const vector[Launch]&, const uint64_t*, vector[event]) except + nogil


cdef extern from "sycl/queries.hpp" namespace "dpsort":
    string intel_gpu_architecture(const queue&) except +
    string strongest_progress(const queue&) except +
    size_t most_resident_groups(const queue&, const kernel&, size_t, size_t) except +


cdef extern from "sycl/xla_device.hpp" namespace "dpsort":
    void add_for_xla(const string&, const queue&, const Launches&) except +
    void* xla_cpu_handler()


cdef extern from "sycl/keep_alive.hpp" namespace "dpsort":
    int release_finished()
    event* submit_keep_alive "dpsort::keep_alive"(queue&, PyObject*, const event&) except + nogil


cdef queue* native_queue(dpctl_queue) except NULL:
    return <queue*><uintptr_t>dpctl_queue.addressof_ref()


cdef python_event(event* owned):
    try:
        return dpctl.SyclEvent(PyCapsule_New(owned, "SyclEventRef", NULL))  # It keeps a copy.
    finally:
        del owned


def keep_alive(dpctl_queue, objects, done):
    cdef queue* target = native_queue(dpctl_queue)
    cdef event* awaited = <event*><uintptr_t>done.addressof_ref()
    cdef PyObject* reference = <PyObject*>objects
    cdef event* released
    Py_INCREF(objects)
    with nogil:
        released = submit_keep_alive(dereference(target), reference, dereference(awaited))
    release_finished()
    return python_event(released)


def queue_at(uintptr_t address):
    """dpctl's copy of another library's `sycl::queue`, which is the same queue."""
    return dpctl.SyclQueue(PyCapsule_New(<void*>address, "SyclQueueRef", NULL))


def architecture(dpctl_queue):
    return intel_gpu_architecture(dereference(native_queue(dpctl_queue))).decode()


def progress_guarantee(dpctl_queue):
    return strongest_progress(dereference(native_queue(dpctl_queue))).decode()


def resident_groups(dpctl_queue, uintptr_t handle, size_t threads, size_t local_bytes):
    cdef queue* target = native_queue(dpctl_queue)
    return most_resident_groups(dereference(target), (<LoadedKernel*>handle).kernel, threads, local_bytes)


def spirv_of(dpctl_queue, str source, options, str symbol):
    cdef queue* target = native_queue(dpctl_queue)
    cdef string text = source.encode(), name = symbol.encode(), spirv
    cdef vector[string] flags = [option.encode() for option in options]
    with nogil:
        spirv = compile_to_spirv(dereference(target), text, flags, name)
    return <bytes>spirv


def machine_code_of(dpctl_queue, string spirv, str symbol):
    """For an OpenCL device."""
    cdef queue* target = native_queue(dpctl_queue)
    cdef string name = symbol.encode(), code
    with nogil:
        code = build_machine_code(dereference(target), spirv, name)
    return <bytes>code


def load_kernel(dpctl_queue, string binary, str symbol, bint is_machine_code, options, bint explicit_simd, str progress):
    """Returns a handle that lives as long as the process."""
    cdef queue* target = native_queue(dpctl_queue)
    cdef string name = symbol.encode(), guarantee = progress.encode()
    cdef vector[string] flags = [option.encode() for option in options]
    cdef LoadedKernel* loaded
    with nogil:
        loaded = load(dereference(target), binary, name, is_machine_code, flags, explicit_simd, guarantee)
    return <uintptr_t>loaded


def asking_for(uintptr_t handle, str progress):
    return <uintptr_t>with_progress(dereference(<LoadedKernel*>handle), progress.encode())


cdef class SyclProgram(LaunchList):
    def __init__(self, plan, kernels):
        self.fill(plan, kernels)

    def offer_to_xla(self, str name, dpctl_queue):
        add_for_xla(name.encode(), dereference(native_queue(dpctl_queue)), self.own)
        return PyCapsule_New(xla_cpu_handler(), NULL, NULL)

    def launch(self, list pointers, tuple order):
        dpctl_queue, dependencies = order
        cdef queue* target = native_queue(dpctl_queue)
        cdef vector[uint64_t] addresses
        cdef vector[event] events
        cdef event* done
        self.read_pointers(pointers, addresses)
        for dependency in dependencies:
            events.push_back(dereference(<event*><uintptr_t>dependency.addressof_ref()))
        with nogil:
            done = replay(dereference(target), self.own.launches, addresses.data(), events)
        return python_event(done)
