"""A call returns an array, or a named tuple of arrays and tuples. `out` must have the same form."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dpsort.plans.layout import Operand


def leaves(form: Any) -> list[Any]:
    return [leaf for each in form for leaf in leaves(each)] if isinstance(form, tuple | list) else [form]


def map_leaves(replace: Callable[[Any], Any], form: Any) -> Any:
    if not isinstance(form, tuple | list):
        return replace(form)
    items = [map_leaves(replace, each) for each in form]
    return type(form)(*items) if hasattr(form, "_fields") else tuple(items)


def in_form(form: Any, arrays: Sequence[Any]) -> Any:
    remaining: Iterator[Any] = iter(arrays)
    return map_leaves(lambda _: next(remaining), form)


def output_names(count: int) -> list[str]:
    return ["out"] if count == 1 else [f"out[{index}]" for index in range(count)]


def check_form(out: Any, results: Any, name: str = "out", meaning: str = "") -> None:
    """`out` has the type of each array in its place."""
    is_several = isinstance(out, tuple | list)
    if not isinstance(results, tuple):
        if is_several:
            raise TypeError(f"{name} must be one array, got {len(out)}")
        return
    fields = getattr(results, "_fields", ())
    if fields:
        meaning = f"{'a pair' if len(fields) == 2 else 'a tuple'} ({', '.join(fields)})"
    meaning = meaning or f"a tuple of {len(results)} arrays"
    if not is_several:
        raise TypeError(f"{name} must be {meaning}, got {out.__name__}")
    if len(out) != len(results):
        raise ValueError(f"{name} must be {meaning}, got {len(out)} items")
    for index, (each, result) in enumerate(zip(out, results, strict=True)):
        inner = f"a tuple of {len(leaves(result))} arrays, as {fields[index]} is" if fields else ""
        check_form(each, result, f"{name}[{index}]", inner)


def check_output(output: Operand, result: Any) -> None:
    if output.shape != result.shape:
        raise ValueError(f"{output.name} has shape {output.shape}; the result has shape {result.shape}")
    if output.dtype != result.dtype:
        raise TypeError(f"{output.name} has dtype {output.dtype.name}; the result has dtype {result.dtype.name}")
