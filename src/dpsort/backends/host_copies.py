"""Copies between host arrays of any layout and byte order, on several threads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from dpsort.backends.parallel import for_each

BLOCK_BYTES = 2 << 20
"""What one thread takes at a time."""


def native(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def blocks(array: np.ndarray, most_bytes: int) -> Iterator[np.ndarray]:
    """Views that follow each other in C order."""
    if array.nbytes <= most_bytes:
        yield array
    elif rows := most_bytes // (array.nbytes // len(array)):
        yield from (array[start : start + rows] for start in range(0, len(array), rows))
    else:
        for row in array:
            yield from blocks(row, most_bytes)


def copy_arrays(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
    """Each pair is a target and a source of one shape, whose types differ in their byte order at most."""
    targets: list[np.ndarray] = []
    sources: list[np.ndarray] = []
    for target, source in pairs:
        if target.dtype.names and target.dtype == source.dtype:  # NumPy would leave out the bytes between fields.
            target, source = target.view(f"V{target.itemsize}"), source.view(f"V{target.itemsize}")
        targets += blocks(target, BLOCK_BYTES)
        sources += blocks(source, BLOCK_BYTES)
    for_each(len(targets), lambda number: np.copyto(targets[number], sources[number]))


def all_or_nothing(write: Callable[[], None]) -> None:
    """Once `write` has begun, Ctrl-C is raised only after a whole run of it. It must be safe to start it again."""
    try:
        write()
    except BaseException:
        while True:
            with suppress(KeyboardInterrupt):
                write()
                break
        raise
