"""Compares the replay of a size class's plan with a plan made afresh for the same sizes."""

from collections.abc import Iterator
from typing import Any

from dpsort.engine.blueprint import Blueprint, Prepared
from dpsort.engine.outputs import leaves
from dpsort.plans.plan import Address
from dpsort.plans.variables import Float64Bits, Variable, float64_bits

REPORT = "please report this with the call and the output of `python -m dpsort info`"


def check_replay(blueprint: Blueprint, registers: bytes, fresh: Prepared) -> None:
    values = memoryview(registers).cast("d")

    def replayed(value: Any) -> Any:
        if isinstance(value, Variable):
            return int(values[value.register]) % 2**64
        if isinstance(value, Float64Bits):
            return float64_bits(values[value.variable.register])
        if isinstance(value, Address):
            return Address(value.slot, replayed(value.offset))
        return value % 2**64 if isinstance(value, int) else value

    # A count comes before what it counts, so the two differ before either ends.
    for (name, own), (_, wanted) in zip(_parts(Prepared(blueprint.plan, blueprint.form)), _parts(fresh), strict=True):
        if replayed(own) != replayed(wanted):
            raise RuntimeError(
                f"a size class gives {replayed(own)} for {name}, where a plan for these sizes has {wanted}; {REPORT}"
            )


def _parts(prepared: Prepared) -> Iterator[tuple[str, Any]]:
    """All that decides what a call does."""
    plan = prepared.plan
    yield "the path", plan.path
    yield "the kernels", [launch.kernel.type_name for launch in plan.launches]
    for kernel, groups, fields, words, _ in plan.launches:
        yield "a kernel", (kernel, fields)
        yield f"the groups of {kernel.name}", groups
        yield from zip(fields, words, strict=True)
    yield "the number of scratch parts", len(plan.scratch_parts)
    for size in (plan.scratch_bytes, *plan.scratch_parts):
        yield "the scratch", size
    for result in leaves(prepared.results):
        yield "a result's type and axes", (result.dtype, len(result.shape))
        for size in result.shape:
            yield "a result's size", size
