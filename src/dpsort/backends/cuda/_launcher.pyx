"""Replays a plan on a CUDA stream in one call."""

include "../launch_list.pxi"


cdef extern from "cuda/launcher.hpp" namespace "dpsort":
    cdef struct DriverFunctions:
        uintptr_t launch_kernel_ex
        uintptr_t get_current_context
        uintptr_t set_current_context

    int replay(const DriverFunctions&, void*, const vector[Launch]&, const uint64_t*, void*, bint) nogil


cdef class CudaProgram(LaunchList):
    cdef DriverFunctions driver
    cdef void* context
    cdef bint dependent_launch
    cdef object on_error

    def __init__(self, plan, functions, DriverFunctions driver, uintptr_t context, bint dependent_launch, on_error):
        self.fill(plan, functions)
        self.driver = driver
        self.context = <void*>context
        self.dependent_launch = dependent_launch
        self.on_error = on_error

    def launch(self, list pointers, uintptr_t order):
        cdef vector[uint64_t] addresses
        cdef int status
        self.read_pointers(pointers, addresses)
        with nogil:  # A launch blocks when the stream's queue is full.
            status = replay(
                self.driver, self.context, self.launches, addresses.data(), <void*>order, self.dependent_launch
            )
        if status != 0:
            self.on_error(status)
