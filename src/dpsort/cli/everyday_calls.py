"""What `precompile` prepares for unless it is given calls: the common functions and types, with default options."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from dpsort.arrays.spec import ArraySpec
from dpsort.backends.source import Entry, entries_of
from dpsort.engine.blueprint import Blueprint
from dpsort.engine.ranges import blueprints
from dpsort.ops.operation import OPERATIONS
from dpsort.plans.facts import DeviceFacts

# bfloat16 takes the kernels of float16, unsigned integers those of signed ones, and sort_with_indices those of argsort.
_LOGIT_TYPES = ("float32", "float16")
_KEY_TYPES = (*_LOGIT_TYPES, "float64", "int32", "int64")
_SOME_Q = (0.1, 0.3, 0.5, 0.7)
_LENGTHS_PER_DOUBLING = 4


class EverydayCalls(NamedTuple):
    function: str
    dtypes: tuple[str, ...]
    """Of its arrays, which have one shape."""
    option_sets: tuple[dict[str, Any], ...] = ({},)
    most_items: int = 1 << 30

    def kernels(self, facts: DeviceFacts) -> list[Entry]:
        found: dict[Blueprint, None] = {}
        for shape, options in self._sizes():
            arrays = tuple(ArraySpec(shape, dtype, facts) for dtype in self.dtypes)
            with contextlib.suppress(TypeError):  # The device lacks the type.
                found |= dict.fromkeys(blueprints(OPERATIONS[self.function].caller, arrays, options))
        return entries_of(*(each.plan for each in found))

    def _sizes(self) -> Iterator[tuple[tuple[int | range, ...], dict[str, Any]]]:
        """Most kernels serve a wide range of sizes, so a grid meets them. A sort's change often, and get all sizes."""
        powers, most = range(self.most_items.bit_length()), self.most_items
        lengths = {round(2 ** (step / _LENGTHS_PER_DOUBLING)) for step in range(_LENGTHS_PER_DOUBLING * len(powers))}
        for options in self.option_sets:
            for rows in (1 << power for power in powers):
                fitting = (each for each in sorted(lengths) if options.get("k", 1) <= each <= most // rows)
                yield from (((rows, length), options) for length in fitting)
            if "k" not in options:
                yield (1, range(1, most + 1)), options
        if self.function == "top_k":  # Its winners are sorted.
            yield from (((rows, most // rows), {"k": range(1, most // rows)}) for rows in (1, 4, 64, 1024))


def everyday_calls() -> list[EverydayCalls]:
    of_keys_alone: dict[str, tuple[dict[str, Any], ...]] = {
        "top_k": ({"k": 2, "sorted": False}, {"k": 3}, *({"k": 1 << power} for power in range(16))),
        "quantile": tuple({"q": _SOME_Q[start:], "axis": -1} for start in range(len(_SOME_Q))),
        "median": ({"axis": -1},),
        **dict.fromkeys(("sort", "argsort", "unique"), ({},)),
    }
    return [
        *(EverydayCalls(name, (dtype,), options) for name, options in of_keys_alone.items() for dtype in _KEY_TYPES),
        *(EverydayCalls("sort_by_key", (dtype, "int32")) for dtype in _KEY_TYPES),
        *(EverydayCalls("sample", (dtype,), ({"seed": 0},)) for dtype in _LOGIT_TYPES),
    ]
