"""What the scheduler needs to know of a compiler."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from dpsort.backends.source import Entry


class Job(NamedTuple):
    function: Callable[..., list[bytes]]
    """Runs in a worker, which imports its module, and gives a binary for each of the job's kernels."""
    arguments: tuple[Any, ...]
    then: "Callable[[Entry, bytes], Job] | None" = None
    """If those binaries are not final, the job that takes one of them further."""
    cost: int = 0
    """Of such further jobs, the costliest start first."""


class Compiler(ABC):
    worker_bytes: int
    """The memory that one worker may take."""
    largest_batch = 1
    """The most kernels in one job."""

    @abstractmethod
    def key(self, entry: Entry) -> Sequence[str]:
        """All that the kernel's binary depends on."""

    @abstractmethod
    def job(self, entries: Sequence[Entry]) -> Job: ...

    def batch_key(self, entry: Entry) -> Hashable:
        """Kernels can share a job if they agree in this."""
        return None
