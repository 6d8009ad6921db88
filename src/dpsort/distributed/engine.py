"""The three collectives that everything here is built on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpsort.distributed.memory import HOST, Memory


class Engine(ABC):
    """Buffers are contiguous bytes, in memory that it `takes` or on the host. It orders its work with the library's."""

    rank: int
    size: int

    @abstractmethod
    def takes(self, memory: Memory) -> bool: ...

    def staging(self) -> Memory:
        """Where it wants the copies of buffers that it doesn't take."""
        return HOST

    @abstractmethod
    def add_up(self, counts: np.ndarray) -> np.ndarray:
        """The sums over all ranks of int64 counts on the host."""

    @abstractmethod
    def gather(self, memory: Memory, sent: Any, received: Any) -> None:
        """Every rank gets all ranks' bytes, of which each sends equally many."""

    @abstractmethod
    def exchange(
        self, memory: Memory, sent: Any, to_each: Sequence[int], received: Any, from_each: Sequence[int], longest: int
    ) -> None:
        """Sizes are in bytes. `longest` is the same on all ranks, and no rank's buffer is longer."""
