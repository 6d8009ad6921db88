"""The ranks of one call, which fail together.

A rank whose step fails goes on to the next collective with zeros, and a flag that travels with them. All ranks see the
flag there, so all leave at the same point, and the communicator is fit for the next call.
"""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, ParamSpec, get_args

import numpy as np

from dpsort.distributed.engine import Engine
from dpsort.distributed.memory import HOST, Memory
from dpsort.engine.foreign_keywords import refuse_foreign_keywords
from dpsort.plans.plan import divide_up

Parameters = ParamSpec("Parameters")

Transport = Literal["auto", "direct", "host"]
TRANSPORTS: tuple[Transport, ...] = get_args(Transport)
_ERRORS = (RuntimeError, TypeError, ValueError, MemoryError)
_TEXT_BYTES = 1024


class _Step(AbstractContextManager[None]):
    """Not a generator: from Python 3.12 on, an error thrown into one holds its callers' arrays in a cycle."""

    def __init__(self, note: Callable[[Exception], None]) -> None:
        self._note = note

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception):
            self._note(error)
        return isinstance(error, Exception)


class World:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.rank, self.size = engine, engine.rank, engine.size
        self._failure: Exception | None = None

    def step(self) -> AbstractContextManager[None]:
        """For work of this rank's own, with no collective in it. An error waits for the next collective."""
        return _Step(self._note)

    def _note(self, failure: Exception) -> None:
        self._failure = self._failure or failure

    @property
    def has_failed(self) -> bool:
        return self._failure is not None

    def start(self, description: str, length: int) -> np.ndarray:
        """Checks that all ranks describe their calls alike, and returns the lengths of their parts."""
        digest = int.from_bytes(hashlib.sha256(description.encode()).digest()[:7])
        digests, lengths = self.gather(np.array([digest, length])).T
        if (digests != digests[0]).any():
            texts, odd = self._gather_texts(description), int((digests != digests[0]).argmax())
            raise ValueError(f"rank {odd} calls {texts[odd]}, but rank 0 calls {texts[0]}")
        return np.asarray(lengths)

    def add_up(self, counts: np.ndarray) -> np.ndarray:
        """The sums must fit the counts' signed type. Narrow ones then share a word, and never carry into each other."""
        words = np.zeros(1 + divide_up(counts.nbytes, 8), np.int64)
        words[0], words[1:].view(counts.dtype)[: counts.size] = self.has_failed, counts.ravel()
        sums = self.engine.add_up(words)
        self._raise_if(sums[0])
        return sums[1:].view(counts.dtype)[: counts.size].reshape(counts.shape)

    def gather(self, counts: np.ndarray) -> np.ndarray:
        sent = np.append(counts, self.has_failed).astype(np.int64)
        received = np.empty((self.size, sent.size), np.int64)
        self.engine.gather(HOST, HOST.bytes_of(sent), HOST.bytes_of(received))
        self._raise_if(received[:, -1].any())
        return received[:, :-1].reshape(self.size, *counts.shape)

    def swap(self, items: np.ndarray) -> np.ndarray:
        """Item r goes to rank r, and is replaced by that rank's item for this one."""
        sent = np.empty(self.size, [("item", items.dtype), ("has_failed", bool)])
        sent["item"], sent["has_failed"] = items, self.has_failed
        received, sizes = np.empty_like(sent), [sent.itemsize] * self.size
        self.engine.exchange(HOST, HOST.bytes_of(sent), sizes, HOST.bytes_of(received), sizes, sent.nbytes)
        self._raise_if(received["has_failed"].any())
        return received["item"]

    def agree(self) -> None:
        """Raises on all ranks if any has failed."""
        self.add_up(np.zeros(0, np.int64))

    def _raise_if(self, any_failed: object) -> None:
        if not any_failed:
            return
        failure, self._failure = self._failure, None  # If kept, its frames and this would hold the arrays in a cycle.
        texts = self._gather_texts("" if failure is None else f"{_ERRORS.index(_kind_of(failure))}{failure}")
        rank = next(rank for rank, text in enumerate(texts) if text)
        raise _ERRORS[int(texts[rank][0])](f"on rank {rank}: {texts[rank][1:]}") from failure

    def _gather_texts(self, text: str) -> list[str]:
        sent: np.ndarray = np.array([text.encode(errors="replace")], f"S{_TEXT_BYTES}")
        received = np.empty(self.size, sent.dtype)
        self.engine.gather(HOST, HOST.bytes_of(sent), HOST.bytes_of(received))
        return [each.decode(errors="replace") for each in received]


class Passage:
    """The buffers of one collective: the arrays' own, or copies by way of the host, made while failing is safe."""

    def __init__(self, world: World, memory: Memory, transport: str, sent: Any, received: Any) -> None:
        is_direct = transport == "direct" or (transport == "auto" and world.engine.takes(memory))
        self._own_memory, self._own_received = memory, received
        self.memory = memory if is_direct else world.engine.staging()
        self.sent: Any = sent if is_direct else memory.download(sent)
        self.received: Any = received if is_direct else self.memory.empty(len(received))
        if not is_direct and self.memory is not HOST:
            self.sent = self.memory.upload(self.sent, "uint8", self.sent.shape)

    def finish(self) -> None:
        if self.received is not self._own_received:
            self._own_memory.copy_in(self._own_received, self.memory.download(self.received))


def on_all_ranks(function: Callable[Parameters, Any]) -> Callable[Parameters, Any]:
    """Gives the function a `World` for its `comm`. Even a call that Python can't bind then raises on all ranks."""
    position = function.__code__.co_varnames.index("comm")

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if len(args) <= position:
            raise TypeError(f"{function.__name__} takes comm as its positional argument {position + 1}")
        world, given = World(_engine_of(args[position], args[0])), list(args)
        given[position] = world
        with world.step():
            signature = inspect.signature(function)
            refuse_foreign_keywords(function.__name__, signature.parameters, kwargs)
            signature.bind(*given, **kwargs)
        if world.has_failed:
            world.start("", 0)
        # CuPy's own operations run on its current device, wherever their arrays are.
        is_cupy = isinstance(args[0], getattr(sys.modules.get("cupy"), "ndarray", ()))
        with args[0].device if is_cupy else nullcontext():
            return function(*given, **kwargs)

    return run


def _engine_of(comm: Any, part: Any = None) -> Engine:
    if isinstance(comm, Engine):
        return comm
    if isinstance(comm, getattr(sys.modules.get("mpi4py.MPI"), "Comm", ())):
        from dpsort.distributed.mpi_engine import MpiEngine

        return MpiEngine(comm)
    if isinstance(comm, getattr(sys.modules.get("torch.distributed"), "ProcessGroup", ())):
        from dpsort.distributed.torch_engine import TorchEngine

        return TorchEngine(comm, part)
    accepted = "an mpi4py communicator or a process group, such as torch.distributed.group.WORLD"
    raise TypeError(f"comm must be {accepted}, got {comm!r}")


def _kind_of(error: Exception) -> type[Exception]:
    if "OutOfMemory" in type(error).__name__:  # PyTorch's is a RuntimeError.
        return MemoryError
    return next((kind for kind in _ERRORS[1:] if isinstance(error, kind)), RuntimeError)
