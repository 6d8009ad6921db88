"""Replays a plan on a CUDA stream in one call."""

include "../launch_list.pxi"


cdef extern from "cuda/launcher.hpp" namespace "dpsort":
    cdef struct Target:
        uintptr_t launch_kernel_ex
        uintptr_t get_current_context
        uintptr_t set_current_context
        uintptr_t get_current_device
        uintptr_t stream_is_capturing
        uintptr_t largest_cluster
        uintptr_t primary_context
        int device
        bint dependent_launch

    int replay(const Target&, const vector[Launch]&, const uint64_t*, void*) nogil
    StreamCommand* replay_later(const Target&, const vector[Launch]&, const vector[uint64_t]&) except +


cdef extern from "cuda/xla_device.hpp" namespace "dpsort":
    void add_for_xla(const string&, const Target&, const Launches&) except +
    void* xla_handler()


cdef void free_command(capsule) noexcept:
    cdef StreamCommand* command = <StreamCommand*>PyCapsule_GetPointer(capsule, "StreamCommand")
    del command


cdef class CudaProgram(LaunchList):
    cdef Target target
    cdef readonly object on_error

    def __init__(self, plan, kernels, Target target, on_error):
        self.fill(plan, kernels)
        self.target = target
        self.on_error = on_error

    cdef LaunchList without_launches(self):
        cdef CudaProgram copy = CudaProgram.__new__(CudaProgram)
        copy.target, copy.on_error = self.target, self.on_error
        return copy

    def offer_to_xla(self, str name):
        add_for_xla(name.encode(), self.target, self.own)
        return PyCapsule_New(xla_handler(), NULL, NULL)

    def command(self, list pointers):
        """What `launch` does, in a capsule, for C++ that learns the stream later."""
        cdef vector[uint64_t] addresses
        self.read_pointers(pointers, addresses)
        return PyCapsule_New(replay_later(self.target, self.own.launches, addresses), "StreamCommand", free_command)

    def launch(self, list pointers, uintptr_t order):
        cdef vector[uint64_t] addresses
        cdef int status
        self.read_pointers(pointers, addresses)
        with nogil:  # A launch blocks when the stream's queue is full.
            status = replay(self.target, self.own.launches, addresses.data(), <void*>order)
        if status != 0:
            self.on_error(status)
