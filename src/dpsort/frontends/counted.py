"""`unique` and `group_by` with no `size`: the calls that wait for the device, to cut their results to their length."""

import functools
from collections.abc import Callable
from typing import Any

from dpsort import arrays
from dpsort.frontends.dispatch import public
from dpsort.ops import unique as operations
from dpsort.ops.operation import Operation

Cut = Callable[[list[Any], int, dict[str, Any]], Any]
"""Takes the results but for the count, that count, and the call's options."""


def public_unique(module: str) -> Callable[..., Any]:
    return _public(operations.unique, module, _cut_unique)


def public_group_by(module: str) -> Callable[..., Any]:
    return _public(operations.group_by, module, lambda results, count, _: (results[0], _first(results[1], count + 1)))


def _public(operation: Operation[..., Any], module: str, cut: Cut) -> Callable[..., Any]:
    padded, counted = public(operation, module), public(operation, module, reads_count=True)

    @functools.wraps(padded)
    def run(*args: Any, **options: Any) -> Any:
        if options.get("size") is not None:
            return padded(*args, **options)
        if options.get("out") is not None:
            raise ValueError("out needs size, since the number of distinct keys isn't known ahead")
        *results, total = counted(*args, **options)
        try:
            count = int(total)
        except TypeError as error:
            message = f"{operation.name} needs size while it is traced, since its results' shape depends on the keys"
            raise TypeError(message) from error
        return cut(results, count, options)

    return run


def _cut_unique(results: list[Any], count: int, options: dict[str, Any]) -> Any:
    values, *others = results
    inverse = int(bool(options.get("return_index"))) if options.get("return_inverse") else None
    values = _first(values, count, int(options["axis"]) % values.ndim if values.ndim > 1 else 0)
    others = [each if place == inverse else _first(each, count) for place, each in enumerate(others)]
    return (values, *others) if others else values


def _first(array: Any, count: int, axis: int = 0) -> Any:
    library: Any = arrays.library_of(array)
    if axis == 0:
        return library.first_items(array, count)
    swapped = (axis, *range(1, axis), 0, *range(axis + 1, array.ndim))
    return library.permute(library.first_items(library.permute(array, swapped), count), swapped)
