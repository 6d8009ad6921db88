"""Checks of a rank's part, and the words in which the ranks compare their calls."""

from typing import Any

from dpsort import dtypes
from dpsort.distributed.team import TRANSPORTS
from dpsort.ops import arguments


def check_transport(transport: object) -> None:
    arguments.one_of("transport", transport, TRANSPORTS)


def check_rows(x: Any) -> None:
    if x.ndim == 0:
        raise ValueError("x has shape (); it needs a last axis, along which the parts are joined")


def describe(function: str, given: list[Any], along: int, options: dict[str, Any]) -> str:
    """All that must be the same on every rank. `along` is the axis in which the parts' lengths may differ."""

    def spelled(array: Any) -> str:
        sizes = ["n" if axis == along % array.ndim else str(size) for axis, size in enumerate(array.shape)]
        return f"{dtypes.describe(array.dtype).name}[{', '.join(sizes)}]"

    return f"{function}({', '.join([*map(spelled, given), *(f'{name}={each}' for name, each in options.items())])})"
