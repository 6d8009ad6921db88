"""How one call does the work of a batch of calls, for `vmap`.

A rule gets the arguments with a batch axis in front of every array that it doesn't share, and returns those of the one
call. It uses only what all libraries' arrays have: `shape`, `ndim`, indexing and `reshape`. That call's results,
reshaped, are the batch's.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from dpsort.engine.definition import Arguments, Definition, Role, parameter_of


class Batching(NamedTuple):
    merge: Callable[[Definition, Arguments], Arguments | None]
    """None means that each member needs a call of its own."""
    shared: tuple[str, ...] = ()
    """Arrays that serve all of a call's rows. If one differs within the batch, each member needs a call of its own."""
    unserved: tuple[str, ...] = ()
    """So does each member if one of these is given at all."""
    leading: str = ""
    """A parameter whose axes come before the batch's in the results."""

    def serves(self, are_batched: dict[str, bool]) -> bool:
        names = {parameter_of(name): is_batched for name, is_batched in are_batched.items()}
        return not any(names.get(name) for name in self.shared) and names.keys().isdisjoint(self.unserved)


def _merge_rows(definition: Definition, arguments: Arguments) -> Arguments:
    """The batch's axis is one more that runs over rows."""
    first = definition.parameters[0]
    if first.role == Role.ARRAY_OR_SEQUENCE and not isinstance(stack := arguments[first.name], tuple):
        arguments = {**arguments, first.name: tuple(stack[:, index] for index in range(stack.shape[1]))}
    model = next(iter(definition.arrays(arguments).values()))
    axis = None if model.ndim == 1 else arguments["axis"]

    def reshaped(name: str, array: Any) -> Any:
        if name == "lengths":
            return array.reshape(math.prod(array.shape))
        if axis is not None:
            return array
        return array.reshape(array.shape[0], math.prod(array.shape[1 : model.ndim]), *array.shape[model.ndim :])

    return {**definition.map_arrays(arguments, reshaped), "axis": -1 if axis is None else axis % (model.ndim - 1) + 1}


def _merge_reduced_axes(definition: Definition, arguments: Arguments) -> Arguments:
    axis, ndim = arguments["axis"], arguments["x"].ndim - 1
    axes = range(ndim) if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    return {**arguments, "axis": tuple(each % ndim + 1 for each in axes if ndim)}


def _merge_first_axes(definition: Definition, arguments: Arguments) -> Arguments:
    return definition.map_arrays(arguments, lambda _, x: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]))


def _merge_searched_rows(definition: Definition, arguments: Arguments) -> Arguments | None:
    """A 1-D `a` becomes a row, and all of its queries one too."""
    a, v = arguments["a"], arguments["v"]
    if not hasattr(v, "shape"):
        return None
    return arguments if a.ndim > 2 else {**arguments, "v": v.reshape(v.shape[0], math.prod(v.shape[1:]))}


ROWS = Batching(_merge_rows, unserved=("segments",))
"""For an operation along an `axis`."""
REDUCED_AXES = Batching(_merge_reduced_axes, shared=("q",), unserved=("segments",), leading="q")
"""For one that reduces `x` over any of its axes."""
FIRST_AXES = Batching(_merge_first_axes, unserved=("page_table",))
"""For one whose arrays all run over rows, or over runs of rows, along their first axis."""
TOKENS = Batching(lambda _, arguments: arguments, shared=("bias",))
"""For one that takes any number of leading axes."""
SEARCHED_ROWS = Batching(_merge_searched_rows)
ITEMS = Batching(lambda _, arguments: arguments, shared=("test",))
"""For one that takes each item of its first array on its own."""
SEEDED_ROWS = Batching(lambda _, arguments: arguments if hasattr(arguments["seed"], "shape") else None)
"""A seed that is a number would be mixed with the rows' numbers in the whole batch."""
