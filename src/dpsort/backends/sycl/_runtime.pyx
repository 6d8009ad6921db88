"""Compiles, loads and replays kernels on dpctl's queues. dpctl must be imported first: it loads the SYCL runtime.

Ctrl-C raises its exception in Python code, and never in compiled code. If that came between a submission and its
follow-up, memory would be freed under running work. So `submit_and_wait` and `launch_in_order` each do both.
"""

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

    vector[string] compile_to_spirv(const queue&, const string&, const vector[string]&) except + nogil
    string build_machine_code(const queue&, const string&, const string&) except + nogil
    LoadedKernel* load(
        const queue&, const string&, const string&, bint, const vector[string]&, bint, const string&
    ) except + nogil
    LoadedKernel* with_progress(const LoadedKernel&, const string&) except +
    event* replay(queue&, const vector[Launch]&, const uint64_t*, vector[event]) except + nogil
    void wait_for(event&, bint) except + nogil
    void submit_copy(queue&, uintptr_t, uintptr_t, size_t) except + nogil
    bint is_usm_pointer(const queue&, uintptr_t) except +


cdef extern from "sycl/cuda_stream.hpp" namespace "dpsort":
    int cuda_ordinal_of(const queue&) except +
    event* run_on_stream(queue&, const StreamCommand&, const vector[event]&, int&) except + nogil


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


cdef event* native_event(dpctl_event) except NULL:
    return <event*><uintptr_t>dpctl_event.addressof_ref()


cdef vector[event] native_events(dpctl_events) except *:
    cdef vector[event] events
    for each in dpctl_events:
        events.push_back(dereference(native_event(each)))
    return events


cdef int wait(done, bint polls) except -1:
    cdef event* awaited = native_event(done)
    with nogil:
        wait_for(dereference(awaited), polls)
    return 0


cdef keep_alive(dpctl_queue, objects, done):
    cdef queue* target = native_queue(dpctl_queue)
    cdef event* awaited = native_event(done)
    cdef PyObject* reference = <PyObject*>objects
    cdef event* released
    Py_INCREF(objects)
    with nogil:
        released = submit_keep_alive(dereference(target), reference, dereference(awaited))
    release_finished()
    return python_event(released)


cdef launch_on_stream(cuda_program, list pointers, dpctl_queue, earlier):
    capsule = cuda_program.command(pointers)
    cdef StreamCommand* command = <StreamCommand*>PyCapsule_GetPointer(capsule, "StreamCommand")
    cdef queue* target = native_queue(dpctl_queue)
    cdef vector[event] events = native_events(earlier)
    cdef event* submitted
    cdef int status = 0
    with nogil:
        submitted = run_on_stream(dereference(target), dereference(command), events, status)
    done = python_event(submitted)
    if status != 0:
        cuda_program.on_error(status)
    return done


def submit_and_wait(submit, tuple arguments, bint polls):
    """`submit` returns an event. It must be compiled code."""
    wait(submit(*arguments), polls)


def launch_in_order(program, list pointers, dpctl_queue, order, order_lock, used, bint polls):
    """Launches as one of dpnp's operations: in the sequence that `order` manages, and keeping `used` alive meanwhile."""
    with order_lock:
        earlier = order.submitted_events
    if isinstance(program, SyclProgram):
        done = program.launch(pointers, (dpctl_queue, earlier))
    else:
        done = launch_on_stream(program, pointers, dpctl_queue, earlier)
    try:
        released = keep_alive(dpctl_queue, used, done)
        with order_lock:
            order.add_event_pair(released, done)  # This is Python code.
    except BaseException:
        wait(done, polls)
        raise


def copy(dpctl_queue, uintptr_t target, uintptr_t source, size_t size):
    """Submits one to an in-order queue. dpctl's own takes no addresses, and no read-only source."""
    cdef queue* native = native_queue(dpctl_queue)
    with nogil:
        submit_copy(dereference(native), target, source, size)


def is_usm(dpctl_queue, uintptr_t address):
    return is_usm_pointer(dereference(native_queue(dpctl_queue)), address)


def cuda_ordinal(dpctl_queue):
    return cuda_ordinal_of(dereference(native_queue(dpctl_queue)))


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


def spirv_of(dpctl_queue, str source, options):
    """The modules that the queue's device can run."""
    cdef queue* target = native_queue(dpctl_queue)
    cdef string text = source.encode()
    cdef vector[string] flags = [option.encode() for option in options], modules
    with nogil:
        modules = compile_to_spirv(dereference(target), text, flags)
    return modules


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
        cdef vector[event] events = native_events(dependencies)
        cdef event* done
        self.read_pointers(pointers, addresses)
        with nogil:
            done = replay(dereference(target), self.own.launches, addresses.data(), events)
        return python_event(done)
