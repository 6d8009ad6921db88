# Turns a plan into the launches of launch_list.hpp. Both backends' modules include this.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy
from libcpp.string cimport string
from libcpp.vector cimport vector

from dpsort.plans.plan import Address
from dpsort.plans.variables import Float64Bits, Variable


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
        uint32_t cluster_size
        vector[Word] words

    cdef cppclass Launches:
        vector[Launch] launches
        vector[uint64_t] part_sizes
        size_t slots
        bint place_scratch(const uint64_t* starts, bint is_whole, uint64_t* addresses)

    cdef cppclass StreamCommand:
        pass


cdef struct Patch:  # Where a register of a size class's tape goes.
    size_t source
    size_t launch
    size_t item
    bint takes_bits  # Of the register's double, and not the integer that it holds.


cdef class LaunchList:
    cdef Launches own
    cdef vector[Patch] word_patches, group_patches, part_patches
    cdef bint has_variables

    @property
    def scratch_parts(self):
        return self.own.part_sizes

    def sized(self, bytes registers):
        cdef const double* values = <const double*><const char*>registers
        cdef LaunchList copy = self.without_launches()
        cdef Patch patch
        cdef uint32_t* groups
        cdef uint64_t* word
        copy.own = self.own
        for patch in self.word_patches:
            word = &copy.own.launches[patch.launch].words[patch.item].value
            if patch.takes_bits:
                memcpy(word, values + patch.source, sizeof(double))
            else:
                word[0] = <uint64_t><int64_t>values[patch.source]
        for patch in self.group_patches:
            groups = &copy.own.launches[patch.launch].groups
            groups[0] = <uint32_t>min(<double>groups[0], values[patch.source])
        for patch in self.part_patches:
            copy.own.part_sizes[patch.item] = <uint64_t>values[patch.source]
        return copy

    cdef LaunchList without_launches(self):
        return type(self).__new__(type(self))

    cdef int fill(self, plan, handles) except -1:
        self.own.slots = 1
        for size in plan.scratch_parts:
            self.own.part_sizes.push_back(self.number(size, self.part_patches, self.own.part_sizes.size()))
        for planned, handle in zip(plan.launches, handles, strict=True):
            self.add(planned, handle)
        return 0

    cdef int add(self, planned, uintptr_t handle) except -1:
        cdef Launch launch
        cdef int64_t slot
        if <size_t>len(planned.words) > kMaxWords:
            raise ValueError(f"{planned.kernel.name} got {len(planned.words)} arguments; {kMaxWords} is the most")
        launch.kernel = <void*>handle
        launch.groups = min(self.number(planned.groups, self.group_patches, 0), <uint64_t>planned.group_limit)
        launch.threads = planned.kernel.threads
        launch.local_bytes = planned.kernel.local_bytes
        launch.cluster_size = planned.kernel.cluster_size
        for value in planned.words:
            slot = -1
            if isinstance(value, Address):
                self.own.slots = max(self.own.slots, <size_t>max(value.slot + 1, 0))
                slot, value = value.slot + <int64_t>self.own.part_sizes.size() - 1, value.offset
            launch.words.push_back(Word(slot, self.number(value, self.word_patches, launch.words.size())))
        self.own.launches.push_back(launch)
        return 0

    cdef uint64_t number(self, value, vector[Patch]& patches, size_t item) except? 0:
        """A variable has the highest value until it is patched."""
        cdef bint takes_bits = isinstance(value, Float64Bits)
        if takes_bits:
            value = value.variable
        if isinstance(value, Variable):
            patches.push_back(Patch(value.register, self.own.launches.size(), item, takes_bits))
            self.has_variables, value = True, -1
        return value % 2**64  # An offset is negative where a view's strides are.

    cdef int read_pointers(self, list pointers, vector[uint64_t]& addresses) except -1:
        cdef size_t parts = self.own.part_sizes.size(), slot
        cdef vector[uint64_t] starts
        cdef bint is_whole = type(pointers[0]) is not list
        if self.has_variables:
            raise ValueError("a size class's program needs sizes")
        if <size_t>len(pointers) < self.own.slots:
            raise ValueError(f"the plan uses {self.own.slots} arrays, got {len(pointers)}")
        addresses.resize(parts - 1 + len(pointers))
        for slot in range(1 if is_whole else parts):
            starts.push_back(pointers[0] if is_whole else pointers[0][slot])
        if not self.own.place_scratch(starts.data(), is_whole, addresses.data()):
            raise TypeError("the array library gave no memory for scratch; it may be tracing with fake arrays")
        for slot in range(1, <size_t>len(pointers)):
            addresses[parts - 1 + slot] = pointers[slot]
        return 0
