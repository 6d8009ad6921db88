# Turns a plan into the launches of launch_list.hpp. Both backends' modules include this.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t
from libcpp.vector cimport vector

from dpsort.plans.plan import SCRATCH_ALIGNMENT, Address


cdef extern from "launch_list.hpp" namespace "dpsort":
    const size_t kMaxWords

    cdef struct Word:
        int64_t slot
        uint64_t value

    cdef cppclass Launch:
        void* kernel
        uint32_t groups
        uint32_t threads
        uint32_t local_bytes
        vector[Word] words


cdef uint64_t scratch_slack = SCRATCH_ALIGNMENT - 1


cdef class LaunchList:
    cdef vector[Launch] launches
    cdef size_t slots

    cdef int fill(self, plan, handles) except -1:
        cdef Launch launch
        cdef Word word
        self.slots = 1
        for planned, handle in zip(plan.launches, handles, strict=True):
            if <size_t>len(planned.words) > kMaxWords:
                raise ValueError(f"{planned.kernel.name} got {len(planned.words)} arguments; {kMaxWords} is the most")
            launch.kernel = <void*><uintptr_t>handle
            launch.groups = planned.groups
            launch.threads = planned.kernel.threads
            launch.local_bytes = planned.kernel.local_bytes
            launch.words.clear()
            for value in planned.words:
                word.slot, word.value = value if isinstance(value, Address) else (-1, value)
                self.slots = max(self.slots, <size_t>(word.slot + 1))
                launch.words.push_back(word)
            self.launches.push_back(launch)
        return 0

    cdef int read_pointers(self, list pointers, vector[uint64_t]& addresses) except -1:
        if <size_t>len(pointers) < self.slots:
            raise ValueError(f"the plan uses {self.slots} arrays, got {len(pointers)}")
        addresses.reserve(len(pointers))
        for pointer in pointers:
            addresses.push_back(pointer)
        addresses[0] = (addresses[0] + scratch_slack) & ~scratch_slack
        return 0
