"""The record of an operation, and the list of them all."""

import inspect
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, get_origin

from dpsort.engine.calls import Caller
from dpsort.engine.definition import Arguments, Definition, Planner, Role
from dpsort.ops.batching import Batching
from dpsort.ops.gradients import Gradient
from dpsort.ops.item_checks import ITEM_CHECKS

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

OPERATIONS: dict[str, "Operation"] = {}
"""By name. `import dpsort` fills it."""


class Operation(Definition, Generic[Parameters, Returned]):
    def __init__(
        self,
        function: Callable[Parameters, Planner],
        results: Callable[..., Returned],
        batching: Batching | None,
        gradient: Gradient | None,
        may_overlap_out: tuple[str, ...],
    ) -> None:
        super().__init__(function, results, gradient.inputs if gradient else (), may_overlap_out, ITEM_CHECKS)
        self.batching, self.gradient = batching, gradient
        self.caller = Caller(self)
        self.returns = inspect.signature(results).return_annotation
        self._returns_several = hasattr(self.returns, "_fields")
        self.returns_any_number = get_origin(self.returns) is tuple

    def pack(self, arguments: Arguments, results: list[Any]) -> Any:
        """What the public function returns. A tuple among the inputs has one for its results."""
        if not self._returns_several:
            return tuple(results) if self.returns_any_number else results[0]
        if any(
            each.role == Role.ARRAY_OR_TUPLE and isinstance(arguments[each.name], tuple) for each in self.parameters
        ):
            return self.returns(results[0], tuple(results[1:]))
        return self.returns(*results)

    def __repr__(self) -> str:
        return self.name


def operation(
    results: Callable[..., Returned],
    *,
    batching: Batching | None,
    gradient: Gradient | None = None,
    may_overlap_out: tuple[str, ...] = (),
) -> Callable[[Callable[Parameters, Planner]], Operation[Parameters, Returned]]:
    """Makes a record of a function that has the public signature and docstring; `Definition` says what it does."""

    def record(function: Callable[Parameters, Planner]) -> Operation[Parameters, Returned]:
        OPERATIONS[function.__name__] = made = Operation(function, results, batching, gradient, may_overlap_out)
        return made

    return record
