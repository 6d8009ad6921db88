"""Finds the plans of a call at every size of a range."""

from dataclasses import replace
from typing import Any

from dpsort.arrays.spec import ArraySpec
from dpsort.engine.blueprint import Blueprint
from dpsort.engine.calls import Caller
from dpsort.engine.definition import Axes, Counts, NumbersOrArray, plain

_STEPS_PER_SIZE = 1024
_SEQUENCES = (Axes, Counts, NumbersOrArray)


def blueprints(caller: Caller, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Blueprint]:
    """Ranges may stand for sizes in an `ArraySpec` and for counts. All must be equal, and they vary together.

    It tries sizes a thousandth apart, and halves each step over which the size class changes. A class that it misses
    would have to lie within one step, with the same class on both sides.
    """
    args, kwargs = _with_lists(caller, args, kwargs)
    given = (args, tuple(kwargs.values()))
    ranges = _ranges_in(given)
    if not ranges:
        return [caller.resolve(args, kwargs).bind()]
    if len(set(ranges)) > 1 or not ranges[0]:
        raise ValueError(f"a call takes one range of sizes, which can't be empty, got {', '.join(map(str, ranges))}")
    sizes = ranges[0] if ranges[0].step > 0 else ranges[0][::-1]
    found: dict[Blueprint, None] = {}

    def blueprint_at(number: int) -> Blueprint:
        own_args, values = _with_size(given, sizes[number], {})
        blueprint = caller.resolve(own_args, dict(zip(kwargs, values, strict=True))).bind()
        found[blueprint] = None
        return blueprint

    def search(low: int, at_low: Blueprint, high: int, at_high: Blueprint) -> None:
        if at_low is not at_high and high - low > 1:
            middle = (low + high) // 2
            at_middle = blueprint_at(middle)
            search(low, at_low, middle, at_middle)
            search(middle, at_middle, high, at_high)

    number, here = 0, blueprint_at(0)
    while number < len(sizes) - 1:
        # An odd step meets every remainder, by which some plans choose their loads.
        following = min(number + (sizes[number] // sizes.step // _STEPS_PER_SIZE | 1), len(sizes) - 1)
        there = blueprint_at(following)
        search(number, here, following, there)
        number, here = following, there
    return list(found)


def _with_lists(caller: Caller, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Where the call itself takes a sequence, a range is one."""
    takers = {each.name: each for each in caller.definition.parameters if each.annotation in _SEQUENCES}

    def listed(name: str, value: Any) -> Any:
        return plain(takers[name], value, None) if name in takers and isinstance(value, range) else value

    names = caller.definition.positional
    return (*map(listed, names, args), *args[len(names) :]), {name: listed(name, kwargs[name]) for name in kwargs}


def _ranges_in(value: Any) -> list[range]:
    if isinstance(value, tuple | list | ArraySpec):
        return [
            found for each in (value.shape if isinstance(value, ArraySpec) else value) for found in _ranges_in(each)
        ]
    return [value] if isinstance(value, range) else []


def _with_size(value: Any, size: int, specs: dict[int, ArraySpec]) -> Any:
    """`specs` keeps a description that is given twice one object, as in a sort in place."""
    if isinstance(value, tuple | list):
        return tuple(_with_size(each, size, specs) for each in value)
    if isinstance(value, ArraySpec):
        return specs.setdefault(id(value), replace(value, shape=_with_size(value.shape, size, specs)))
    return size if isinstance(value, range) else value
