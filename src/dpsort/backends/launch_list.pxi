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
    """Addresses are listed from the lowest slot up: the scratch's parts, last to first, then the call's arrays."""

    cdef vector[Launch] launches
    cdef vector[uint64_t] part_sizes
    cdef size_t slots

    cdef int fill(self, plan, handles) except -1:
        cdef Launch launch
        self.part_sizes = plan.scratch_parts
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
                launch.words.push_back(self.word_for(value))
            self.launches.push_back(launch)
        return 0

    cdef Word word_for(self, value) except *:
        if not isinstance(value, Address):
            return Word(-1, value)
        self.slots = max(self.slots, <size_t>max(value.slot + 1, 0))
        # An offset is negative where a view's strides are.
        return Word(value.slot + <int64_t>self.part_sizes.size() - 1, <uint64_t><int64_t>value.offset)

    cdef int read_pointers(self, list pointers, vector[uint64_t]& addresses) except -1:
        cdef size_t parts = self.part_sizes.size(), part, slot
        cdef uint64_t start = 0, offset = 0
        if <size_t>len(pointers) < self.slots:
            raise ValueError(f"the plan uses {self.slots} arrays, got {len(pointers)}")
        addresses.resize(parts - 1 + len(pointers))
        scratch = pointers[0]
        for part in range(parts):
            start = <uint64_t>scratch[part] if type(scratch) is list else <uint64_t>scratch + offset
            if start == 0 and self.part_sizes[part] > 0:
                raise TypeError("the array library gave no memory for scratch; it may be tracing with fake arrays")
            addresses[parts - 1 - part] = (start + scratch_slack) & ~scratch_slack
            offset += self.part_sizes[part]
        for slot in range(1, <size_t>len(pointers)):
            addresses[parts - 1 + slot] = pointers[slot]
        return 0
