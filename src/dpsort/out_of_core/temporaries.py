"""Host arrays for results on their way, and the moving of items on the host."""

import itertools
import math
import mmap
import os
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from dpsort.backends import host_copies
from dpsort.backends.compiling.limits import free_host_bytes
from dpsort.backends.parallel import for_each
from dpsort.plans.plan import divide_up

LEAST_FILE_BYTES = 16 << 20
_HEADROOM = 4  # A call has several at once, and memory that isn't yet written to still counts as free.


class Temporaries:
    """Large ones lie in unnamed files if the host's memory is short for a call whose arrays have `call_bytes`."""

    def __init__(self, call_bytes: int) -> None:
        self._call_bytes = call_bytes

    def empty(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        dtype = host_copies.native(np.dtype(dtype))
        size = math.prod(shape) * dtype.itemsize
        if size < LEAST_FILE_BYTES or _HEADROOM * max(size, self._call_bytes) <= free_host_bytes():
            return np.empty(shape, dtype)
        try:
            with tempfile.TemporaryFile() as file:
                os.posix_fallocate(file.fileno(), 0, size)  # A write to a sparse file on a full disk would be SIGBUS.
                return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), size))
        except OSError as error:
            folder = f"{tempfile.gettempdir()} ({error.strerror}); TMPDIR may name another folder"
            raise MemoryError(f"this call needs a file of {size} bytes, which can't be made in {folder}") from error

    def like(self, array: np.ndarray) -> np.ndarray:
        return self.empty(array.shape, array.dtype)

    def flat(self, array: np.ndarray, ndim: int) -> np.ndarray:
        """With its first `ndim` axes as one. It is a view if one stride reaches their items."""
        steps = [(size, stride) for size, stride in zip(array.shape[:ndim], array.strides, strict=False) if size > 1]
        if any(outer != size * inner for (_, outer), (size, inner) in itertools.pairwise(steps)):
            source, array = array, self.like(array)
            copy(array, source)
        return array.reshape(math.prod(array.shape[:ndim]), *array.shape[ndim:])


def in_blocks(array: np.ndarray, work: Callable[[slice], object]) -> None:
    """Calls `work` with slices of a 1-D array, on several threads."""
    step = host_copies.BLOCK_BYTES // array.itemsize
    for_each(
        divide_up(len(array), step), lambda number: work(slice(number * step, min((number + 1) * step, len(array))))
    )


def copy(target: np.ndarray, source: np.ndarray) -> None:
    host_copies.copy_arrays([(target, source)])


def gather(target: np.ndarray, source: np.ndarray, indices: np.ndarray) -> None:
    in_blocks(target, lambda rows: np.copyto(target[rows], source[indices[rows]]))


def add_to_indices(indices: np.ndarray, offset: int) -> None:
    """-1, which pads a selection's result, stays."""
    pieces = list(host_copies.blocks(indices, host_copies.BLOCK_BYTES)) if offset else []
    for_each(len(pieces), lambda number: np.add(own := pieces[number], offset, out=own, where=own >= 0))
