"""A call as its shapes alone, for front ends whose arrays have no memory."""

from collections.abc import Callable
from typing import Any

from dpsort import dtypes
from dpsort.engine.definition import Arguments, Result, parameter_of
from dpsort.engine.outputs import leaves
from dpsort.ops.operation import Operation
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Address


class Settings:
    """A call less its arrays, in one object that a library's transforms don't look into."""

    def __init__(self, operation: Operation, arguments: Arguments) -> None:
        self.operation, self.arguments = operation, operation.without_arrays(arguments)

    def with_arrays(self, given: Any) -> Arguments:
        return self.operation.with_arrays(self.arguments, given)

    def __repr__(self) -> str:
        return f"{self.operation.name}({', '.join(f'{name}={each!r}' for name, each in self.arguments.items())})"

    def __hash__(self) -> int:
        return hash(repr(self))

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)


def with_operands(operation: Operation, arguments: Arguments, axes: dict[str, int | None] | None = None) -> Arguments:
    """`axes` names the batch's axis in each array, to leave it out."""

    def operand(name: str, array: Any) -> Operand:
        shape = tuple(size for axis, size in enumerate(array.shape) if not axes or axis != axes[name])
        return Operand(name, Address(0), dtypes.describe(array.dtype), shape, (0,) * len(shape))

    return operation.map_arrays(arguments, operand)


def results_of(operation: Operation, arguments: Arguments, axes: dict[str, int | None] | None = None) -> list[Result]:
    return leaves(operation.results(**with_operands(operation, arguments, axes)))


def run_as_batch(
    operation: Operation,
    arguments: Arguments,
    axes: dict[str, int | None],
    size: Any,
    to_front: Callable[[Any, int | None], Any],
    run: Callable[[Arguments], list[Any]],
) -> list[Any] | None:
    """The results, with the batch's axis first, of one call. None if each member needs its own.

    `to_front` moves an array's batch axis to the front, or gives it one by broadcasting.
    """
    rule = operation.batching
    if rule is None or not rule.serves({name: axis is not None for name, axis in axes.items()}):
        return None
    batched = operation.map_arrays(
        arguments, lambda name, array: array if parameter_of(name) in rule.shared else to_front(array, axes[name])
    )
    if (merged := rule.merge(operation, batched)) is None:
        return None
    found, leading = run(merged), arguments.get(rule.leading)
    if before := 1 if isinstance(leading, tuple | list) else getattr(leading, "ndim", 0):
        found = [to_front(each, before) for each in found]
    pairs = zip(found, results_of(operation, arguments, axes), strict=True)
    return [array.reshape((size, *result.shape)) for array, result in pairs]
