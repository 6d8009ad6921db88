"""Finds the plan for new sizes without running a planner.

A size class is all the sizes for which a planner takes the same decisions, and has one tape. Two tapes are the same up
to the first decision that differs, so they form a tree, and a search replays just one tape's worth of steps.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t
from libcpp cimport bool as boolean
from libcpp.vector cimport vector


cdef extern from "tape.hpp" namespace "dpsort":
    cdef struct Step:
        uint8_t which
        boolean is_integer
        boolean is_decision
        uint32_t left
        uint32_t right
        double value

    cdef enum class Stop:
        kEnd
        kOtherOutcome
        kInexact

    bint are_same(const Step&, const Step&)
    Stop replay_tape(const vector[Step]&, double*, size_t&)


cdef class _SizeClass:
    cdef vector[Step] steps
    cdef object blueprint
    cdef dict branches  # By a decision's step and its other outcome.


cdef class SizeClasses:
    cdef _SizeClass first

    def find(self, list sizes):
        cdef vector[double] registers = sizes  # Its own, since any allocation may let another thread in.
        cdef size_t number = 0
        cdef _SizeClass found = self.first
        while found is not None:
            registers.resize(max(registers.size(), found.steps.size()))
            stop = replay_tape(found.steps, registers.data(), number)
            if stop == Stop.kEnd:
                return found.blueprint, PyBytes_FromStringAndSize(<char*>registers.data(), registers.size() * sizeof(double))
            if stop == Stop.kInexact:
                return None
            found = found.branches.get((number, registers[number]))
            number += 1
        return None

    def add(self, list steps, blueprint):
        cdef _SizeClass new = _SizeClass(), known
        cdef size_t number = 0
        for which, left, right, is_integer, is_decision, value in steps:
            new.steps.push_back(Step(which, is_integer, is_decision, left, right, value))
        new.blueprint, new.branches = blueprint, {}
        if self.first is None:
            self.first = new
        known = self.first
        while known is not new:
            while number < min(new.steps.size(), known.steps.size()) and are_same(new.steps[number], known.steps[number]):
                number += 1
            if not differ_in_outcome(new, known, number):  # Another thread has added it.
                return
            known = known.branches.setdefault((number, new.steps[number].value), new)
            number += 1


cdef bint differ_in_outcome(_SizeClass one, _SizeClass other, size_t number):
    if number == min(one.steps.size(), other.steps.size()):
        return False
    cdef Step step = one.steps[number]
    step.value = other.steps[number].value
    return step.is_decision and are_same(step, other.steps[number])
