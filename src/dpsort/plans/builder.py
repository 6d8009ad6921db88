"""Collects a plan's launches, scratch and layout copies."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from dpsort.plans.arguments import INTEGER_RANGES, UNUSED, Argument, flattened, u64
from dpsort.plans.copy import strided_copy
from dpsort.plans.debug import in_forced_build
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.layout import IndexRows, IntegerRows, Operand, Rows
from dpsort.plans.local_memory import local_bytes, static_bytes
from dpsort.plans.plan import (
    SCRATCH_ALIGNMENT,
    SCRATCH_SLOT,
    Address,
    Constant,
    Kernel,
    Launch,
    Plan,
    batch_starts,
    round_up,
)
from dpsort.plans.residency import groups_per_unit
from dpsort.plans.tuning.registers import WIDE_REGISTERS, doubles_registers
from dpsort.plans.variables import Float64Bits, Variable, float32_bits, settled

_MAX_THREADS_PER_LAUNCH = 2**31 - 1
"""SYCL counts a launch's threads in an int, and CUDA its groups."""


class PlanBuilder:
    def __init__(self, facts: DeviceFacts, overwritten: frozenset[int] = frozenset()) -> None:
        self.facts = facts
        self._overwritten = overwritten
        self._launches: list[Launch] = []
        self._next_scratch = Address(SCRATCH_SLOT)
        self._scratch_ends = {SCRATCH_SLOT: 0}
        self._copies: list[str] = []
        self._final_copies: list[tuple[Operand, Operand]] = []
        self._trace: list[str] = []
        self._checked: set[tuple[int, str]] = set()

    def is_overwritten(self, address: Address | int) -> bool:
        """Whether `address` lies in an input that shares memory with an output."""
        return isinstance(address, Address) and address.slot in self._overwritten

    def scratch(self, size: int) -> Address:
        """Sets aside `size` bytes, which hold junk when the plan starts."""
        address, size = self._next_scratch, round_up(size, SCRATCH_ALIGNMENT)
        if address.offset and not self.can_allocate(address.offset + size):
            address = Address(address.slot - 1)
        self._next_scratch = address.plus(size)
        self._scratch_ends[address.slot] = max(self._scratch_ends.get(address.slot, 0), address.offset + size)
        return address

    def can_allocate(self, size: int) -> bool:
        return size + SCRATCH_ALIGNMENT <= self.facts.allocation_bytes

    @contextmanager
    def passing_scratch(self) -> Iterator[None]:
        """Scratch set aside meanwhile is free again afterwards, so no output may be staged in it."""
        before = self._next_scratch
        yield
        self._next_scratch = before

    def scratch_rows(self, rows: int, row_bytes: int) -> Rows:
        return Rows(self.scratch(rows * row_bytes), row_bytes)

    def read_rows(self, operand: Operand, axis: int | None, *, preserve: bool = False) -> Rows:
        """The input as rows, copied if it must be. With `preserve`, no write to an output changes those rows."""
        rows = operand.as_rows(axis) if operand.size else Rows()
        if rows is not None and not (preserve and self.is_overwritten(operand.address)):
            return rows
        staged, rows = self._stage(operand, axis)
        self.copy(operand, staged)
        return rows

    def read_integers(self, operand: Operand, axis: int | None, *, preserve: bool, shared_by: int = 1) -> IntegerRows:
        rows = self.read_rows(operand, axis, preserve=preserve)
        return IntegerRows(rows, operand.dtype.size, operand.dtype.kind == "signed", shared_by)

    def write_rows(self, operand: Operand, axis: int | None) -> Rows:
        """Rows whose contents are in the output when the plan ends."""
        rows = operand.as_rows(axis)
        if rows is None:
            staged, rows = self._stage(operand, axis)
            self._final_copies.append((staged, operand))
        return rows

    def write_indices(self, operand: Operand, axis: int | None) -> IndexRows:
        return IndexRows(self.write_rows(operand, axis), wide=operand.dtype.size == 8)

    def with_axes_joined(
        self, operand: Operand, axes: Sequence[int], *, is_output: bool = False, dense: bool = False
    ) -> Operand:
        """The array with those axes as its last one, and if `dense`, reachable as rows. It may pass through a copy."""
        moved, first = operand.with_axes_last(axes), operand.ndim - len(axes)
        joined = moved.joined_from(first)
        if joined is not None and (not dense or joined.as_rows(first) is not None):
            return joined
        staged, _ = self._stage(moved, None)
        if is_output:
            self._final_copies.append((staged, moved))
        else:
            self.copy(moved, staged)
        return self.with_axes_joined(staged, range(first, operand.ndim))

    def launch(self, kernel: Kernel, groups: int, compiled_in: Collection[str] = (), /, **arguments: Any) -> None:
        """Arguments name the fields of the kernel's Params, all of them: see plans/arguments.py.

        The fields named in `compiled_in`, and those nested in them, become constants: each value costs a compilation.
        """
        facts = self.facts
        self._check_fit(kernel)
        if not (isinstance(groups, int) and 1 <= groups <= self._most_groups(kernel)):
            raise ValueError(
                f"this call would launch {groups} work-groups of {kernel.name}; "
                f"{facts.name} takes from 1 to {self._most_groups(kernel)}"
            )
        prefixes = tuple(f"{name}." for name in compiled_in)
        words, types, constants, unused = {}, [], [], []
        for field, argument in (pair for name, value in arguments.items() for pair in flattened(name, value)):
            if argument is UNUSED:
                unused.append(field)
            elif f"{field}.".startswith(prefixes):
                word = settled(self._word(kernel, field, argument)) % 2**64
                constants.append(Constant(field, argument.type_name, word))
            else:
                words[field] = self._word(kernel, field, argument)
                types.append(argument.type_name)
        kernel = replace(
            kernel,
            static_bytes=static_bytes(self.facts, kernel),
            # A bound for more groups than fit would take registers away for nothing.
            resident_groups=min(kernel.resident_groups, groups_per_unit(facts, kernel)),
            field_types=tuple(types),
            constants=tuple(constants),
            unused_fields=tuple(unused),
            double_registers=doubles_registers(facts, kernel),
            wide_registers=facts.family in WIDE_REGISTERS,
        )
        self._launches.append(Launch(kernel, groups, tuple(words), tuple(words.values())))

    def make_epilogue(self, counter: Address) -> None:
        """Leaves the last launch's work to the group that ends last in the one before.

        `counter` must be zero by then.
        """
        last, first = self._launches.pop(), self._launches.pop()
        has_extras = any(each.kernel.constants or each.kernel.dynamic_bytes for each in (first, last))
        if has_extras or first.kernel.epilogue or first.kernel.threads < last.kernel.threads:
            raise RuntimeError(f"{last.kernel.name} can't be an epilogue of {first.kernel.name}")

        def joined(of_first: Sequence[str], of_last: Sequence[str]) -> tuple[str, ...]:
            return (*(f"first.{each}" for each in of_first), *(f"last.{each}" for each in of_last))

        kernel = replace(first.kernel, epilogue=last.kernel)
        kernel = replace(
            kernel,
            static_bytes=static_bytes(self.facts, kernel),
            field_types=(*first.kernel.field_types, *last.kernel.field_types, "Address"),
            unused_fields=joined(first.kernel.unused_fields, last.kernel.unused_fields),
        )
        fields = (*joined(first.fields, last.fields), "ended_groups")
        self._launches.append(Launch(kernel, first.groups, fields, (*first.words, *last.words, counter)))

    def launch_striding(self, kernel: Kernel, tasks: int, **arguments: Any) -> None:
        """Launches a kernel whose groups stride over `tasks`, a number that may exceed the limit on groups."""
        self.launch(kernel, min(tasks, _MAX_THREADS_PER_LAUNCH // kernel.threads), **arguments)

    def launch_batches(
        self, kernel: Kernel, groups: int, compiled_in: Collection[str] = (), /, **arguments: Any
    ) -> None:
        """For a kernel that has no registers to spare for striding. It adds `first_group` to its group's id."""
        batch = self._most_groups(kernel)
        for first in batch_starts(groups, batch):
            self.launch(kernel, min(batch, groups - first), compiled_in, first_group=u64(first), **arguments)

    def copy(self, source: Operand, target: Operand) -> None:
        kernel, groups, arguments = strided_copy(self.facts, source, target)
        self.launch(kernel, groups, **arguments)

    def trace(self, line: str) -> None:
        self._trace.append(line)

    def finish(self, path: str, reason: str) -> Plan:
        for staged, operand in reversed(self._final_copies):  # A later one may fill an earlier one's source.
            self.copy(staged, operand)
        # The slack lets a workspace start at any address.
        parts = tuple(end and end + SCRATCH_ALIGNMENT - 1 for end in self._scratch_ends.values())
        launches, copies = in_forced_build(self._launches, self.facts), tuple(self._copies)
        return Plan(path, reason, self.facts.name, launches, sum(parts), copies, parts, tuple(self._trace))

    def _most_groups(self, kernel: Kernel) -> int:
        return _MAX_THREADS_PER_LAUNCH // (1 if self.facts.backend == "cuda" else kernel.threads)

    def _check_fit(self, kernel: Kernel) -> None:
        facts, needed = self.facts, local_bytes(self.facts, kernel)
        if needed > facts.local_bytes or kernel.threads > facts.max_threads:
            raise ValueError(
                f"{facts.name} can't run {kernel.name}, which needs {kernel.threads} threads and {needed} "
                f"bytes of local memory in a work-group; the device has {facts.max_threads} and {facts.local_bytes}"
            )

    def _word(self, kernel: Kernel, field: str, argument: Argument) -> Any:
        """A size's comparisons with its field's limits go on its tape, so a replay makes them too.

        They make no further size class, since a size with the other outcome comes back here and gets no plan.
        """
        type_name, value = argument
        if type_name == "float":
            return float32_bits(value)
        if isinstance(value, Float64Bits):
            return value
        if type_name not in INTEGER_RANGES:
            return value if isinstance(value, Address) else int(value)
        key = (value.register, type_name) if isinstance(value, Variable) else None
        low, high = INTEGER_RANGES[type_name]
        if key not in self._checked and not (isinstance(value, int) and low <= value <= high):
            raise ValueError(
                f"this call would pass {value} to {kernel.name} as {field}, which takes integers from {low} to {high}"
            )
        if key is None:
            return value % 2**64
        self._checked.add(key)
        return value

    def _stage(self, operand: Operand, axis: int | None) -> tuple[Operand, Rows]:
        self._copies.append(operand.name)
        address = self.scratch(operand.size * operand.dtype.size)
        return operand.packed(address, axis), Rows(address, operand.length(axis) * operand.dtype.size)
