"""What both backends have in common: a device turns a plan into a program, compiling each kernel once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from typing import Any, Protocol

import numpy as np

from dpsort.backends.compiling.compiler import Compiler
from dpsort.backends.compiling.scheduler import OtherSizes, compile_kernels
from dpsort.backends.forks import holding_off_forks
from dpsort.backends.link import Link
from dpsort.backends.progress import COMPILING, HOST_ARRAYS, Progress
from dpsort.backends.source import Entry, entries_of
from dpsort.backends.staging import run_staged
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Plan


class Program(Protocol):
    @property
    def scratch_parts(self) -> list[int]: ...

    def sized(self, registers: bytes) -> "Program":
        """A copy in which a size class's variables have these values. Its own program can't be launched."""

    def launch(self, pointers: list[Any], order: Any) -> Any:
        """Enqueues the plan's launches. `order` is a CUDA stream, or a SYCL queue and the events to wait for.

        The first pointer is the scratch's, or a list with one for each of its parts.
        """


class Device(ABC):
    facts: DeviceFacts
    compiler: Compiler
    link: Link

    def __init__(self) -> None:
        self._loaded: dict[Entry, Any] = {}

    def load(self, plan: Plan, others: OtherSizes | None = None) -> Program:
        self.load_kernels(entries_of(plan), others)
        return self._make_program(plan, [self._loaded[Entry(each.kernel, each.fields)] for each in plan.launches])

    def load_kernels(self, entries: Sequence[Entry], others: OtherSizes | None = None) -> None:
        """Takes no lock, so a call whose kernels are loaded never waits. The cache prevents compiling twice."""
        if missing := [entry for entry in entries if entry not in self._loaded]:
            binaries = self._compile_all(missing, others)
            with closing(
                Progress(len(missing), COMPILING)
            ) as progress:  # A driver may have compiling of its own to do.
                for done, (entry, binary) in enumerate(zip(missing, binaries, strict=True), 1):
                    if entry not in self._loaded:
                        with holding_off_forks():
                            self._loaded[entry] = self._load_kernel(entry, binary)
                    progress.update(done)

    def run_on_host_arrays(
        self, program: Program, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], in_place: bool = False
    ) -> None:
        """The program sees C-contiguous copies. `in_place` says that an output overwrites an input."""
        progress = Progress(100, HOST_ARRAYS)
        try:
            with self.link.stream() as stream:
                run_staged(self.link, stream, program, inputs, outputs, progress.update_fraction, in_place)
        finally:
            progress.close()

    def offer_to_xla(self, program: Any, name: str) -> object:
        """Lets XLA run the program under that name, and returns the handler that does it, in a capsule."""
        return program.offer_to_xla(name)

    @abstractmethod
    def _load_kernel(self, entry: Entry, binary: bytes) -> Any: ...

    @abstractmethod
    def _make_program(self, plan: Plan, kernels: list[Any]) -> Program: ...

    def _compile_all(self, entries: list[Entry], others: OtherSizes | None) -> list[bytes]:
        return compile_kernels(self.compiler, entries, others)
