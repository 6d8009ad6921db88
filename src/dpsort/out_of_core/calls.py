"""A call on NumPy's views of host arrays, and the smaller calls that are made of it."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dpsort.arrays.library import Library
from dpsort.engine.definition import Arguments
from dpsort.ops.operation import Operation

# These change only the speed, and what suits the whole may not serve a part.
_DROPPED = {"method": "auto", "hint": None, "out": None, "workspace": None}


@dataclass(frozen=True)
class Call:
    """An array may be `Pieces` if the call is known to fit. An output needs only its result's size and order."""

    operation: Operation
    arguments: Arguments
    outputs: list[Any]

    @classmethod
    def of(cls, operation: Operation, outputs: list[Any], /, *args: Any, **options: Any) -> Self:
        return cls(operation, operation.bind(args, options), outputs)

    @classmethod
    def of_views(cls, operation: Operation, given: Arguments, library: Library, outputs: list[Any]) -> Self:
        """`lexsort`'s keys become a tuple."""
        arguments = {name: _DROPPED.get(name, value) for name, value in given.items()}
        arguments = operation.map_arrays(arguments, lambda _, array: library.as_numpy(array))
        if operation.name == "lexsort" and isinstance(stack := arguments["keys"], np.ndarray):
            arguments["keys"] = tuple(stack[number, ...] for number in range(len(stack)))
        return cls(operation, arguments, [*map(library.as_numpy, outputs)])

    @property
    def arrays(self) -> dict[str, Any]:
        return self.operation.arrays(self.arguments)

    @property
    def keys(self) -> Any:
        return next(iter(self.arrays.values()))

    @property
    def columns(self) -> dict[str, Any]:
        """The arrays that have an item for each key."""
        return {name: array for name, array in self.arrays.items() if name not in ("q", "lengths", "segments")}

    @property
    def is_quantile(self) -> bool:
        return self.operation.name in ("quantile", "median")

    @property
    def gives_indices(self) -> bool:
        """As its last output."""
        return "index_dtype" in self.arguments

    @property
    def q_shape(self) -> tuple[int, ...]:
        """The axes that come first in a quantile's result."""
        return np.shape(self.arguments.get("q", 0.5))

    @property
    def row_length(self) -> int:
        """How many keys of its only row take part."""
        lengths, size = self.arguments.get("lengths"), math.prod(self.keys.shape)
        return size if lengths is None else min(max(int(lengths.item()), 0), size)

    def options(self, *names: str) -> Arguments:
        """Those of the named that its operation has."""
        return {name: self.arguments[name] for name in names if name in self.arguments}

    def changed(self, outputs: list[Any], arrays: dict[str, Any], **options: Any) -> Self:
        """With these outputs, and with the named arrays and options replaced."""
        arguments = self.operation.map_arrays(self.arguments, arrays.get)
        return replace(self, arguments=arguments | options, outputs=outputs)
