"""Runs a program on host arrays, which pass through pinned memory.

A pinned buffer has two halves: the host fills or empties one while the device copies the other. One thread can't keep
up with the link, least of all where it touches a new result's pages first, so several share each half. The same copy
packs a strided array and swaps its bytes, so no array is ever copied whole on the host. Pinned arrays need no buffer.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpsort.backends.host_copies import all_or_nothing, blocks, copy_arrays, native
from dpsort.backends.link import ALIGNMENT, DeviceMemoryError, Link, PinnedBuffer, Stream
from dpsort.backends.parallel import address_of, copy_bytes

LEAST_ASKED_BYTES = 256 << 10
"""Staging a smaller array is about as quick as asking whether it is pinned."""

Report = Callable[[float], None]
"""Takes the fraction of the work that is done."""


@dataclass(frozen=True)
class Pieces:
    """One array on the device, whose items lie in several on the host. An output's may end early, and drop the rest."""

    shape: tuple[int, ...]
    dtype: np.dtype
    arrays: Sequence[np.ndarray] = ()

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


HostArray = np.ndarray | Pieces


class _Batch:
    """What passes through one half of the buffer at a time."""

    def __init__(self) -> None:
        self.transfers: list[tuple[int, int, int]] = []
        """Each has an address on the device, one in pinned memory, and a size."""
        self.dense: list[tuple[int, int, int]] = []
        """Each has an address in the buffer, one in an array, and a size."""
        self.strided: list[tuple[np.ndarray, np.ndarray]] = []
        """Each has a view of the buffer, and one of an array."""


def run_staged(
    link: Link,
    stream: Stream,
    program: Any,
    inputs: Sequence[HostArray],
    outputs: Sequence[HostArray],
    report: Report,
    in_place: bool = False,
) -> None:
    """Waits for the outputs. If they are `in_place`, Ctrl-C leaves them either untouched or complete."""
    scratch, sizes = program.scratch_parts, [array.nbytes for array in (*inputs, *outputs)]
    try:
        addresses = stream.allocate(scratch + sizes)
    except MemoryError:
        raise DeviceMemoryError(link.shortage(sum(scratch + sizes))) from None
    on_device, buffer = addresses[len(scratch) :], link.borrow_buffer(sum(sizes))
    try:
        uploads = _batches(link, buffer, inputs, on_device[: len(inputs)])
        downloads = _batches(link, buffer, outputs, on_device[len(inputs) :])
        step = 1 / (len(uploads) + len(downloads))
        _upload(stream, uploads, report, step)
        stream.launch(program, [addresses[: len(scratch)], *on_device])
        if in_place:
            all_or_nothing(lambda: _download(stream, downloads, report, step))
        else:
            _download(stream, downloads, report, step)
    except BaseException:
        stream.wait()
        link.give_back(buffer)  # A traceback that is kept would keep it from later calls.
        raise
    link.give_back(buffer)


def _batches(link: Link, buffer: PinnedBuffer, arrays: Sequence[HostArray], addresses: Sequence[int]) -> list[_Batch]:
    """At least one. They take the buffer's halves by turns."""
    batches, half, filled = [_Batch()], len(buffer.items) // 2, 0
    for whole, on_device in zip(arrays, addresses, strict=True):
        for array in whole.arrays if isinstance(whole, Pieces) else (whole,):
            is_dense = array.flags.c_contiguous and array.dtype.isnative
            is_pinned = (
                is_dense and array.nbytes >= LEAST_ASKED_BYTES and link.is_pinned(address_of(array), array.nbytes)
            )
            for block in blocks(array, half) if array.nbytes else ():
                size = block.nbytes
                if filled + size > half:
                    batches.append(_Batch())
                    filled = 0
                batch, offset = batches[-1], (len(batches) - 1) % 2 * half + filled
                batch.transfers.append((on_device, address_of(block) if is_pinned else buffer.address + offset, size))
                if not is_dense:
                    batch.strided.append((np.ndarray(block.shape, native(block.dtype), buffer.items, offset), block))
                elif not is_pinned:
                    batch.dense.append((buffer.address + offset, address_of(block), size))
                on_device += size
                filled += size + -size % ALIGNMENT
    return batches


def _upload(stream: Stream, batches: Sequence[_Batch], report: Report, step: float) -> None:
    """The last batch is still on its way when this ends."""
    for number, batch in enumerate(batches):
        copy_bytes(batch.dense)
        if batch.strided:
            copy_arrays(batch.strided)
        if number:
            stream.wait()  # For the other half, which is filled next.
            report(number * step)
        for on_device, pinned, size in batch.transfers:
            stream.copy(on_device, pinned, size)


def _download(stream: Stream, batches: Sequence[_Batch], report: Report, step: float) -> None:
    for on_device, pinned, size in batches[0].transfers:
        stream.copy(pinned, on_device, size)
    for number, batch in enumerate(batches, 1):
        stream.wait()
        if number < len(batches):
            for on_device, pinned, size in batches[number].transfers:
                stream.copy(pinned, on_device, size)
            report(1 - (len(batches) - number) * step)
        copy_bytes([(in_array, in_buffer, size) for in_buffer, in_array, size in batch.dense])
        if batch.strided:
            copy_arrays([(block, staged) for staged, block in batch.strided])
