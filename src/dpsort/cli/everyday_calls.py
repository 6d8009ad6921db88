"""What `precompile` prepares for unless it is given calls: the common functions and types, with default options."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import dpsort
from dpsort.arrays.spec import ArraySpec
from dpsort.backends.device import Device
from dpsort.engine.blueprint import Blueprint
from dpsort.engine.ranges import blueprints
from dpsort.frontends.dispatch import operation_of

LOGIT_TYPES = ("float32", "float16", "bfloat16")
KEY_TYPES = (*LOGIT_TYPES, "float64", "int32", "int64")
MOST_ITEMS = 1 << 30

# Each kernel serves a wide range of sizes, so a grid of batches meets it.
_BATCHES = [
    (rows, length)
    for rows, length in itertools.product([1 << power for power in range(25)], [2 ** (step / 4) for step in range(121)])
    if rows * length <= MOST_ITEMS
]
_SOME_Q = (0.1, 0.3, 0.5, 0.7)


class EverydayCall(NamedTuple):
    function: Callable[..., Any]
    dtypes: tuple[str, ...]
    """Of its arrays, which have one shape."""
    options: dict[str, Any]

    def blueprints(self, device: Device) -> Iterator[Blueprint]:
        caller, least = operation_of(self.function).caller, self.options.get("k", 1)

        def of_shape(*shape: int | range, **options: Any) -> list[Blueprint]:
            arrays = tuple(ArraySpec(shape, dtype, device) for dtype in self.dtypes)
            with contextlib.suppress(TypeError):  # The device lacks the type.
                return blueprints(caller, arrays, self.options | options)
            return []

        for rows, length in _BATCHES:
            if least <= length:
                yield from of_shape(rows, round(length))
        # A sort changes kernels most often: that of one long row, and that of a selection's winners.
        if "k" not in self.options:
            yield from of_shape(1, range(1, MOST_ITEMS + 1))
        elif least == 1:
            for rows in (1, 4, 64, 1024):
                yield from of_shape(rows, MOST_ITEMS // rows, k=range(1, MOST_ITEMS // rows))


def everyday_calls() -> list[EverydayCall]:
    with_keys_alone: list[tuple[Callable[..., Any], dict[str, Any]]] = [
        *((function, {}) for function in (dpsort.sort, dpsort.argsort, dpsort.sort_with_indices, dpsort.unique)),
        *((dpsort.top_k, {"k": 1 << power}) for power in range(16)),
        (dpsort.median, {"axis": -1}),
        *((dpsort.quantile, {"q": _SOME_Q[start:], "axis": -1}) for start in range(len(_SOME_Q))),
    ]
    return [
        *(EverydayCall(function, (dtype,), options) for dtype in KEY_TYPES for function, options in with_keys_alone),
        *(EverydayCall(dpsort.sort_by_key, (dtype, "int32"), {}) for dtype in KEY_TYPES),
        *(EverydayCall(dpsort.sampling.sample, (dtype,), {"seed": 0}) for dtype in LOGIT_TYPES),
    ]
