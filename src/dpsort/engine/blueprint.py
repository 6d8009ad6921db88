"""The plan of a whole size class, whose numbers are registers of its tape."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dpsort.backends.compiling.scheduler import OtherSizes
from dpsort.backends.device import Device, Program
from dpsort.backends.source import entries_of
from dpsort.engine import footprint
from dpsort.engine.esimd_check import prove_esimd
from dpsort.engine.outputs import leaves
from dpsort.plans.layout import memory_order
from dpsort.plans.plan import Plan
from dpsort.plans.variables import Tape


class Prepared(NamedTuple):
    plan: Plan
    results: Any
    """In the form that the call returns."""


class Allocation(NamedTuple):
    shape: tuple[int, ...]
    """Registers, from the outermost axis in memory to the innermost."""
    axes: tuple[int, ...] | None
    """What puts those in the result's order, if they aren't."""


class Blueprint:
    def __init__(self, device: Device, prepared: Prepared, tape: Tape) -> None:
        self.device = device
        self.program: Program | None = None
        self.plan, self.form = prepared
        self.results = leaves(self.form)
        self.scratch_bytes = tape.register_of(self.plan.scratch_bytes)
        self.is_flat = isinstance(self.form, tuple) and not any(isinstance(each, tuple) for each in self.form)
        self.has_launches = bool(self.plan.launches)
        self.allocations = []
        for result in self.results:
            order = memory_order(len(result.shape), result.innermost)
            axes = None if order == tuple(sorted(order)) else tuple(order.index(axis) for axis in range(len(order)))
            self.allocations.append(Allocation(tuple(tape.register_of(result.shape[axis]) for axis in order), axes))
        self.program_bytes = footprint.of_program(self.plan, len(tape))

    def load(self, others: OtherSizes | None = None) -> Program:
        """Not a `cached_property`, which on Python 3.11 would make all calls wait for any one's compilation."""
        if self.program is None:
            if any(launch.kernel.explicit_simd for launch in self.plan.launches):
                prove_esimd(self.device)
            self.program = self.device.load(self.plan, others)
        return self.program


def load_all(blueprints: Sequence[Blueprint]) -> None:
    """Those of one device, whose kernels are compiled side by side."""
    if missing := [each for each in blueprints if each.program is None]:
        missing[0].device.load_kernels(entries_of(*(each.plan for each in missing)))
        for each in missing:
            each.load()
