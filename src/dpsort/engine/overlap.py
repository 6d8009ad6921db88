"""Whether the arrays of a call share memory. Only addresses are looked at, never contents."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from dpsort.plans.layout import Operand
from dpsort.plans.plan import SCRATCH_SLOT

_MAX_SOLVER_WORK = 100_000


def overwritten_inputs(
    given: Sequence[Operand],
    reaches: Mapping[int, tuple[int, int]],
    may_overlap_out: frozenset[str],
    inputs: int,
    pointers: Sequence[int],
) -> frozenset[int]:
    """The slots of the inputs that outputs overwrite. Raises for any sharing that could spoil the result.

    `reaches` has the bytes around its first item that each array touches, by slot.
    """
    overwritten: set[int] = set()
    spans = [(each, pointers[slot], *reaches[slot]) for each in given if (slot := each.address.slot) in reaches]
    for position, (later, later_pointer, later_low, later_high) in enumerate(spans):
        for earlier, pointer, low, high in spans[:position]:
            if pointer + high <= later_pointer + later_low or later_pointer + later_high <= pointer + low:
                continue
            is_input = SCRATCH_SLOT < earlier.address.slot <= inputs
            if is_input and later.address.slot <= inputs:
                continue
            same_view = pointer == later_pointer and _footprint(earlier) == _footprint(later)
            if is_input and (same_view or earlier.name in may_overlap_out):
                overwritten.add(earlier.address.slot)
            elif _share_memory(_view(earlier, pointer), _view(later, later_pointer)):
                accepted = "be the very same view or lie apart" if is_input else "lie apart"
                raise ValueError(f"{later.name} overlaps {earlier.name}; they must {accepted}")
    return frozenset(overwritten)


def overlaps_itself(operand: Operand) -> bool:
    """Whether two items share memory. If so, two do that first differ along some axis, one of them at index 0."""
    if operand.size == 0 or _is_nested(operand):
        return False
    view = _view(operand, 1 << 60)
    while view.ndim:
        if _share_memory(view[:1], view[1:]):
            return True
        view = view[0, ...]
    return False


def _is_nested(operand: Operand) -> bool:
    """Whether each axis steps past all that the faster ones reach. Unlike the solver, this settles no size."""
    reach = operand.dtype.size
    dimensions = [(abs(stride), size) for size, stride in zip(operand.shape, operand.strides, strict=True) if size > 1]
    for stride, size in sorted(dimensions):
        if stride < reach:
            return False
        reach += stride * (size - 1)
    return True


def _footprint(operand: Operand) -> tuple[object, ...]:
    dimensions = zip(operand.shape, operand.strides, strict=True)
    return operand.dtype.size, operand.shape, [stride for size, stride in dimensions if size > 1]


def _view(operand: Operand, pointer: int) -> np.ndarray:
    """A NumPy array at a device address, to ask NumPy's overlap solver about. It must never be read."""
    interface = {
        "version": 3,
        "data": (pointer, True),
        "shape": tuple(map(int, operand.shape)),
        "strides": tuple(map(int, operand.strides)),
        "typestr": f"|V{operand.dtype.size}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _share_memory(first: np.ndarray, second: np.ndarray) -> bool:
    return np.may_share_memory(first, second, max_work=_MAX_SOLVER_WORK)  # type: ignore[arg-type]
