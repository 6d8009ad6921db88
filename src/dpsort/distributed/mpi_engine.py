"""The collectives on an mpi4py communicator."""

import ctypes
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI

from dpsort.distributed.engine import Engine
from dpsort.distributed.memory import Memory

LONGEST_MESSAGE = 2**31 - 2**16
"""Libraries before MPI 4 count bytes and offsets in 32 bits."""
_MPICH_GPU_TYPES = {"cuda": 0, "xpu": 1}  # MPIX_GPU_SUPPORT_CUDA and MPIX_GPU_SUPPORT_ZE.
_QUERIES = {"cuda": "MPIX_Query_cuda_support", "xpu": "MPIX_Query_ze_support"}


class MpiEngine(Engine):
    def __init__(self, comm: Any) -> None:
        if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
            raise TypeError("comm must be an intracommunicator that this rank belongs to")
        self._comm, self.rank, self.size = comm, comm.Get_rank(), comm.Get_size()

    def takes(self, memory: Memory) -> bool:
        """Open MPI and MPICH can be asked. mpi4py doesn't wrap that, but its module is linked to the library."""
        if memory.kind == "host":
            return True
        library = ctypes.CDLL(MPI.__file__)
        if query := getattr(library, "MPIX_GPU_query_support", None):  # MPICH 3.4's other queries fail an assert.
            is_supported = ctypes.c_int(0)
            return query(_MPICH_GPU_TYPES[memory.kind], ctypes.byref(is_supported)) == 0 and bool(is_supported)
        return bool(getattr(library, _QUERIES[memory.kind], lambda: 0)())

    def add_up(self, counts: np.ndarray) -> np.ndarray:
        sums = np.empty_like(counts)
        self._comm.Allreduce(counts, sums)
        return sums

    def gather(self, memory: Memory, sent: Any, received: Any) -> None:
        memory.wait()
        source, target, sizes = _buffer(memory, sent), _buffer(memory, received), [len(sent)] * self.size
        if len(received) <= LONGEST_MESSAGE:
            self._comm.Allgather([source, MPI.BYTE], [target, MPI.BYTE])
        else:
            self._send_in_pieces([source] * self.size, _cut(target, sizes))

    def exchange(
        self, memory: Memory, sent: Any, to_each: Sequence[int], received: Any, from_each: Sequence[int], longest: int
    ) -> None:
        memory.wait()
        source, target = _buffer(memory, sent), _buffer(memory, received)
        if longest <= LONGEST_MESSAGE:
            self._comm.Alltoallv([source, list(to_each), MPI.BYTE], [target, list(from_each), MPI.BYTE])
        else:
            self._send_in_pieces(_cut(source, to_each), _cut(target, from_each))

    def _send_in_pieces(self, to_each: list[Any], from_each: list[Any]) -> None:
        """On a communicator of its own, where none of the caller's messages can match."""
        private = self._comm.Dup()
        requests = [private.Irecv([piece, MPI.BYTE], rank) for rank, piece in _pieces(from_each)]
        requests += [private.Isend([piece, MPI.BYTE], rank) for rank, piece in _pieces(to_each)]
        MPI.Request.Waitall(requests)
        private.Free()


def _buffer(memory: Memory, block: Any) -> Any:
    return MPI.buffer.fromaddress(memory.address(block), len(block))


def _cut(buffer: Any, sizes: Sequence[int]) -> list[Any]:
    return [buffer[end - size : end] for size, end in zip(sizes, itertools.accumulate(sizes), strict=True)]


def _pieces(messages: list[Any]) -> Iterator[tuple[int, Any]]:
    for rank, message in enumerate(messages):
        for start in range(0, len(message), LONGEST_MESSAGE):
            yield rank, message[start : start + LONGEST_MESSAGE]
