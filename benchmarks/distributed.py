"""What one device can show of a distributed sort: a rank's own work, beside one local sort of its part.

`mpiexec -n 2 python -m benchmarks.distributed` times real ranks instead, on dpnp's default device.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import dpsort
from benchmarks.distributions import generate
from benchmarks.inputs import rotated
from benchmarks.report import Case, Row
from benchmarks.timing import busy_time, wall_time
from dpsort import distributed
from dpsort.distributed.engine import Engine
from dpsort.distributed.memory import HOST, Memory, memory_of

_WORLDS = (4, 64, 1024)


class Mirror(Engine):
    """The middle rank of a world in which all ranks hold the same keys. Its own time counts as the network's.

    It receives `arrivals`, since copies of its own run would bring each key `size` times, which real ranks don't.
    """

    def __init__(self, size: int, arrivals: Any) -> None:
        self._arrivals = arrivals
        self.rank, self.size, self.seconds, self.control_bytes = size // 2, size, 0.0, 0

    def takes(self, memory: Memory) -> bool:
        return True

    def add_up(self, counts: np.ndarray) -> np.ndarray:
        start = time.perf_counter()
        sums = counts * self.size
        self._note(start, counts.nbytes)
        return sums

    def gather(self, memory: Memory, sent: Any, received: Any) -> None:
        received.reshape(self.size, -1)[:] = sent

    def exchange(
        self, memory: Memory, sent: Any, to_each: Sequence[int], received: Any, from_each: Sequence[int], longest: int
    ) -> None:
        memory.wait()
        start = time.perf_counter()
        if memory is HOST:  # They are counts.
            received.reshape(self.size, -1)[:] = sent.reshape(self.size, -1)[self.rank]
        else:
            received[:] = memory.bytes_of(self._arrivals)
        memory.wait()
        self._note(start, len(sent) * (memory is HOST))

    def _note(self, start: float, control_bytes: int) -> None:
        self.seconds += time.perf_counter() - start
        self.control_bytes += control_bytes


def cuda_cases() -> Iterator[Case]:
    return _cases(27, lambda dtype: rotated("uniform", (1 << 27,), dtype, most=1)[0])


def sycl_cases() -> Iterator[Case]:
    import dpnp

    return _cases(24, lambda dtype: dpnp.asarray(generate("uniform", 1 << 24, dtype)))


def _cases(power: int, make: Callable[[str], Any]) -> Iterator[Case]:
    for dtype, size in itertools.product(("int32", "int64"), _WORLDS):
        yield Case(f"a rank of {size:,}, 2^{power} {dtype}", lambda d=dtype, s=size: _one_rank(make(d), s))


def _waiting(function: Callable[..., Any], x: Any, *args: Any) -> None:
    function(x, *args)
    memory_of(x, "x").wait()


def _one_rank(x: Any, size: int) -> Row:
    arrivals = dpsort.sort((x >> size.bit_length() - 1).reshape(size, -1)).reshape(-1)  # A run from each rank.
    worlds = [Mirror(size, arrivals) for _ in range(6)]
    times = [
        wall_time(partial(_waiting, distributed.sort, x, each), repeats=1, warm=False) - 1e6 * each.seconds
        for each in worlds
    ]
    note = f"{worlds[0].control_bytes / 1e6:.2f} MB of counts"
    own, local = float(np.median(times[1:])), wall_time(partial(_waiting, dpsort.sort, x))
    if memory_of(x, "x").kind == "cuda":
        note += f"; {own:,.0f} with the host's work, beside {local:,.0f}"
        own = busy_time(partial(distributed.sort, x, Mirror(size, arrivals)), "DtoD")
        local = busy_time(partial(dpsort.sort, x))
    return Row(own, {"one local sort": local}, note=note)


def main() -> None:
    import dpnp
    from mpi4py import MPI

    comm, length = MPI.COMM_WORLD, 1 << 24
    part = dpnp.asarray(generate("uniform", length // comm.size, "uint32", comm.rank))
    run = partial(_waiting, distributed.sort, part, comm) if comm.size > 1 else partial(_waiting, dpsort.sort, part)
    slowest = comm.allreduce(wall_time(run), MPI.MAX)
    if comm.rank == 0:
        print(f"2^24 uint32 on {comm.size} of {part.sycl_device.name.strip()}: {slowest / 1e3:.0f} ms")


if __name__ == "__main__":
    main()
