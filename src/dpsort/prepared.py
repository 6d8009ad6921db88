"""Everything about a call that doesn't depend on addresses or data. It is worked out once and cached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dpsort import dtypes
from dpsort.backends.device import Device, Program
from dpsort.overlap import overlaps_itself
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand, dense_strides, memory_order
from dpsort.plans.plan import Address, Plan
from dpsort.plans.problem import Result

if TYPE_CHECKING:
    from dpsort.arrays.library import ArrayFacts, Library


@dataclass
class PreparedCall:
    library: "Library"
    place: Any
    device: Device
    plan: Plan
    allocators: tuple[Callable[[], Any], ...]
    given: tuple[tuple[Operand, int, int], ...]
    """The arrays that the caller gave, each with its span."""
    may_overlap_out: frozenset[str]
    operands: tuple[Operand, ...]
    """Those, and the results that the call allocates."""
    _program: Program | None = None

    def load(self) -> Program:
        """Not a `cached_property`, which on Python 3.11 would make all calls wait for any one's compilation."""
        if self._program is None:
            self._program = self.device.load(self.plan)
        return self._program

    def refuse_null_pointers(self, pointers: Sequence[int]) -> None:
        for operand in self.operands:
            if operand.size and not pointers[operand.address.slot]:
                raise TypeError(
                    f"{operand.name} has no memory: its storage was freed, or it stands for an array while tracing. "
                    "Pass an array with contents, or trace with torch.compile or torch.export"
                )


def slot_name(slot: int, input_names: Sequence[str], outputs: int = 1) -> str:
    names = ("workspace", *input_names)
    return names[slot] if slot < len(names) else "out" if outputs == 1 else f"out[{slot - len(names)}]"


def prepare(key: tuple[Any, ...], overwritten: frozenset[int], *options: Any) -> PreparedCall:
    state, library, names, signatures, _ = key
    first_output = 1 + len(names)
    facts = {slot: library.describe(signature) for slot, signature in enumerate(signatures) if signature is not None}
    given = {
        slot: _operand(slot_name(slot, names, len(signatures) - first_output), slot, facts[slot]) for slot in facts
    }
    place = facts[1].place
    for slot, array in facts.items():
        if array.place != place:
            raise ValueError(f"{given[slot].name} is on {array.place}, but must be with {names[0]} on {place}")

    # Host arrays reach the device as dense copies, which overlap nothing.
    is_on_host = library.is_on_host(place)
    seen = {slot: each.packed(each.address) if is_on_host else each for slot, each in given.items()}
    inputs = [seen[slot] for slot in range(1, first_output)]
    problem = state(inputs, *options)
    if len(signatures) > first_output:
        for slot, result in enumerate(problem.results, first_output):
            _check_output(given[slot], facts[slot], result)
        outputs = [seen[slot] for slot in range(first_output, len(signatures))]
    else:
        outputs = [_new_output(slot, result) for slot, result in enumerate(problem.results, first_output)]

    device = library.device(place)
    builder = PlanBuilder(device.facts, frozenset() if is_on_host else overwritten)
    has_work = any(output.size for output in outputs)
    plan = problem.plan(builder, outputs) if has_work else builder.finish("none", "the result is empty")
    if 0 in given:
        _check_workspace(given[0], facts[0], plan)

    input_facts = [facts[slot] for slot in range(1, first_output)]
    allocators = tuple(_allocator(library, input_facts, result) for result in problem.results)
    spans = tuple((operand, *operand.span) for operand in given.values())
    operands = (*given.values(), *(each for each in outputs if each.address.slot not in given))
    return PreparedCall(library, place, device, plan, allocators, spans, problem.may_overlap_out, operands)


def _operand(name: str, slot: int, array: "ArrayFacts") -> Operand:
    if array.objection:
        raise TypeError(f"{name} {array.objection}")
    return Operand(name, Address(slot), dtypes.describe(array.dtype), array.shape, array.strides, array.misalignment)


def _new_output(slot: int, result: Result) -> Operand:
    strides = dense_strides(result.shape, result.dtype, result.innermost)
    return Operand("out", Address(slot), result.dtype, result.shape, strides)


def _allocator(library: "Library", inputs: Sequence["ArrayFacts"], result: Result) -> Callable[[], Any]:
    alike = [array.dtype for array in inputs if dtypes.describe(array.dtype) == result.dtype]
    dtype = alike[0] if alike else library.dtype_named(result.dtype.name)
    order = memory_order(len(result.shape), result.innermost)
    allocate = library.allocator(inputs[0], tuple(result.shape[axis] for axis in order), dtype)
    if order == tuple(sorted(order)):
        return allocate
    axes = tuple(order.index(axis) for axis in range(len(order)))
    return lambda: library.permute(allocate(), axes)


def _check_output(output: Operand, array: "ArrayFacts", result: Result) -> None:
    if output.shape != result.shape:
        raise ValueError(f"{output.name} has shape {output.shape}; the result has shape {result.shape}")
    if output.dtype != result.dtype:
        raise TypeError(f"{output.name} has dtype {output.dtype.name}; the result has dtype {result.dtype.name}")
    _check_writable(output, array)


def _check_workspace(workspace: Operand, array: "ArrayFacts", plan: Plan) -> None:
    if workspace.dtype.name not in ("uint8", "int8"):
        raise TypeError(f"workspace has dtype {workspace.dtype.name}; it must be uint8 or int8")
    if workspace.size and not workspace.has_unit_stride(None):
        raise ValueError(f"workspace has strides {workspace.strides}; it must be contiguous")
    if workspace.size < plan.scratch_bytes:
        raise ValueError(f"workspace has {workspace.size} bytes; this call needs {plan.scratch_bytes}")
    _check_writable(workspace, array)


def _check_writable(operand: Operand, array: "ArrayFacts") -> None:
    if not array.writable:
        raise ValueError(f"{operand.name} is read-only, immutable or requires gradients; it must be writable")
    if overlaps_itself(operand):
        raise ValueError(f"{operand.name} has strides {operand.strides}, by which its items share memory")
