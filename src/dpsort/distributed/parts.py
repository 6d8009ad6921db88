"""Checks of a rank's part, and the words in which the ranks compare their calls."""

from typing import Any

import numpy as np

from dpsort import dtypes
from dpsort.distributed.memory import Memory, memory_of
from dpsort.distributed.world import TRANSPORTS, World
from dpsort.ops import arguments


def check_transport(transport: object) -> None:
    arguments.one_of("transport", transport, TRANSPORTS)


def check_rows(x: Any) -> None:
    if x.ndim == 0:
        raise ValueError("x has shape (); it needs a last axis, along which the parts are joined")


def describe(function: str, memory: Memory, given: list[Any], along: int, options: dict[str, Any]) -> str:
    """All that must be the same on every rank. `along` is the axis in which the parts' lengths may differ."""

    def spelled(array: Any) -> str:
        sizes = ["n" if axis == along % array.ndim else str(size) for axis, size in enumerate(array.shape)]
        return f"{dtypes.describe(array.dtype).name}[{', '.join(sizes)}]"

    listed = ", ".join([*map(spelled, given), *(f"{name}={each}" for name, each in options.items())])
    return f"{function}({listed}) in {memory.kind} memory"


def start(world: World, function: str, x: Any, options: dict[str, Any]) -> tuple[Memory, Any, np.ndarray]:
    """A selection's first collective. Also returns the part as `Memory` takes it, and all ranks' lengths."""
    description, length = "", 0
    with world.step():
        memory = memory_of(x, "x")
        check_rows(x)
        x, description, length = memory.plain(x), describe(function, memory, [x], -1, options), x.shape[-1]
    lengths = world.start(description, length)
    return memory, x, lengths
