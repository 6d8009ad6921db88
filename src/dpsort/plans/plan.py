"""A plan is plain data: kernels, their arguments, and the scratch that they need."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from dpsort.plans.facts import Progress
from dpsort.plans.variables import PLACEHOLDER, settled

SCRATCH_ALIGNMENT = 256
SCRATCH_SLOT = 0

_TICKET = "schedule.ticket"


class Address(NamedTuple):
    """A place in one of a call's arrays. Slot 0 is the scratch; the inputs follow, then the outputs.

    Scratch that is too large for one allocation goes on in slots -1, -2 and so on.
    """

    slot: int
    offset: int = 0

    def plus(self, offset: int) -> "Address":
        return Address(self.slot, self.offset + offset)


class Constant(NamedTuple):
    """A field of `Params` whose word is compiled in."""

    field: str
    type_name: str
    word: int


@dataclass(frozen=True)
class Kernel:
    """An instance of a kernel template under sycl/: a struct with `Params`, `Local` and `run`."""

    header: str
    name: str
    parameters: tuple[Any, ...]
    """Numbers, bools, names of types, or policies whose text is C++."""
    threads: int
    _: KW_ONLY
    dynamic_bytes: int = 0
    """Local memory beyond `Local`: for a layout that only the launch knows, or to keep groups off a compute unit."""
    resident_groups: int = 1
    """How many groups should fit one compute unit; this caps the registers."""
    explicit_simd: bool = False
    """An ESIMD kernel, whose threads are hardware threads and whose `run` declares no local memory argument."""
    persistent: bool = False
    """Each of its groups takes tile after tile, and they wait for each other, so no more are launched than fit."""
    progress: Progress = "weakly_parallel"
    """The guarantee that its launches ask for."""
    cluster_size: int = 1
    """On an NVIDIA GPU, how many neighbouring groups run together, and share their local memory.

    A launch that is refused so many, as in a small green context, halves both this and its groups.
    """
    includes: tuple[str, ...] = ()
    """The headers that declare its parameters."""
    epilogue: "Kernel | None" = None
    """What the group that ends last goes on to: see sycl/core/epilogue.hpp."""

    # PlanBuilder fills in the rest.
    static_bytes: int = 0
    """`sizeof(Local)`, by plans/local_memory.py; 0 if it is empty."""
    field_types: tuple[str, ...] = ()
    """The types of its launch's `fields`: see plans/arguments.py."""
    constants: tuple[Constant, ...] = ()
    unused_fields: tuple[str, ...] = ()
    """They are compiled in as zeros. Each may be a whole struct or array."""
    double_registers: bool = False
    """On an Intel GPU, 256 registers for a hardware thread, at the cost of half the threads."""
    wide_registers: bool = False
    """For an Intel GPU whose registers have 64 bytes, so that inline assembly reaches all 32 lanes."""
    debug: bool = False
    """It counts events and checks assertions, and its launches' last word is its log: see plans/debug.py."""

    def __post_init__(self) -> None:
        """An instance is the same for a whole size class, so it settles any size that it is given."""
        if any(isinstance(each, str) and PLACEHOLDER in each for each in (self.name, *self.parameters)):
            raise RuntimeError(f"a size was formatted into the kernel {self.type_name}; format `int(size)` instead")
        object.__setattr__(self, "parameters", tuple(map(settled, self.parameters)))
        for name in ("threads", "dynamic_bytes", "resident_groups", "cluster_size"):
            object.__setattr__(self, name, settled(getattr(self, name)))

    @property
    def local_bytes(self) -> int:
        """What each group of a planned launch asks for."""
        return self.static_bytes + self.dynamic_bytes

    @property
    def type_name(self) -> str:
        spelled = (str(value).lower() if isinstance(value, bool) else str(value) for value in self.parameters)
        own = f"{self.name}<{', '.join(spelled)}>"
        return f"WithEpilogue<{own}, {self.epilogue.type_name}>" if self.epilogue else own

    @property
    def headers(self) -> tuple[str, ...]:
        own = (
            (self.header, self.epilogue.header, "core/epilogue.hpp") if self.epilogue else (self.header, *self.includes)
        )
        return (*own, "core/debug.hpp") if self.debug else own


class Choice(NamedTuple):
    """What a planner tells of the launches that it has added."""

    path: str
    reason: str


class Launch(NamedTuple):
    kernel: Kernel
    groups: int
    fields: tuple[str, ...]
    """The fields of the kernel's `Params` that get `words`. The others are compiled in."""
    words: tuple[int | Address, ...]
    group_limit: int = 2**32 - 1
    """Applied when `groups` is known, which in a size class's plan is after loading."""

    def striding(self, resident_groups: int) -> "Launch":
        """A persistent launch, once a driver has promised that so many groups run at once: it needs no tickets."""
        words = tuple(0 if field == _TICKET else word for field, word in zip(self.fields, self.words, strict=True))
        return self._replace(group_limit=resident_groups, words=words)

    def __str__(self) -> str:
        kernel = self.kernel
        groups = f"up to {self.groups} persistent" if kernel.persistent else self.groups
        return f"{kernel.type_name}: {groups} x {kernel.threads} threads, {kernel.local_bytes} local bytes"


@dataclass(frozen=True)
class Plan:
    """What a call does on the device. `dpsort.explain` returns one."""

    path: str
    reason: str
    device: str
    launches: tuple[Launch, ...]
    scratch_bytes: int
    copies: tuple[str, ...]
    """The arguments that pass through a layout copy."""
    scratch_parts: tuple[int, ...]
    """The sizes that the scratch may be cut into, on a device that can't allocate it in one piece."""
    trace: tuple[str, ...] = ()
    """The lines that `DPSORT_TRACE=1` prints."""

    def __repr__(self) -> str:
        size = f"launches: {len(self.launches)}, scratch: {self.scratch_bytes} bytes"
        return f"<Plan: {self.path} on {self.device}, {size}>"

    def __str__(self) -> str:
        lines = [f"{self.path} on {self.device}: {self.reason}", f"scratch: {self.scratch_bytes} bytes"]
        if self.copies:
            lines.append(f"layout copies: {', '.join(self.copies)}")
        return "\n".join([*lines, f"launches: {len(self.launches)}", *(f"  {launch}" for launch in self.launches)])


def divide_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def round_up(value: int, step: int) -> int:
    return divide_up(value, step) * step


def batch_starts(total: int, batch: int) -> range:
    """As `range(0, total, batch)`, but it settles only the number of batches."""
    return range(0, divide_up(total, batch) * batch, batch)


def bits_type(size: int) -> str:
    """The kernels' name for an item of `size` bytes."""
    return {0: "Nothing", 1: "u8", 2: "u16", 4: "u32", 8: "u64", 16: "Bytes16"}[size]
