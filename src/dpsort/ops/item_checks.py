"""Checks of the items of host arrays, by the parameter's name. An item gets the error that a number would.

No call reads a device's memory, so there the kernels give each bad item a defined meaning instead.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dpsort.engine.definition import ItemCheck
from dpsort.ops import arguments


def _at_extremes(check: Callable[[str, Any], object], name: str, items: np.ndarray) -> None:
    if items.size:
        check(name, items.min().item()), check(name, items.max().item())


def _settings(check: Callable[[str, Any], object], name: str, items: np.ndarray) -> None:
    """A NaN turns the row's setting off, as None does for all rows."""
    _at_extremes(check, name, items[~np.isnan(items)])


def _offsets(name: str, items: np.ndarray) -> None:
    if (drops := np.flatnonzero(items[1:] < items[:-1])).size:
        at = drops[0] + 1
        raise ValueError(f"{name} must not decrease, but {name}[{at}] is {items[at]}, after {items[at - 1]}")


def _indices_into_rows(name: str, items: np.ndarray) -> None:
    _at_extremes(partial(arguments.within, low=0, high=items.shape[-1] - 1), name, items)


ITEM_CHECKS: dict[str, ItemCheck] = {
    "q": partial(_at_extremes, arguments.fraction),
    "segments": _offsets,
    "sorter": _indices_into_rows,
    "temperature": partial(_settings, arguments.setting),
    "top_p": partial(_settings, partial(arguments.setting, highest=1)),
    "min_p": partial(_settings, partial(arguments.setting, highest=1)),
    "step": partial(_at_extremes, partial(arguments.integer, low=0, high=2**64 - 1)),
    "total_tokens": partial(_at_extremes, partial(arguments.within, low=1)),
}
