"""How many compilers may run at once: the limits of the machine and of a container, shared among processes."""

import contextlib
import math
import os
import re
import socket
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path

from dpsort import settings

_MOST_WORKERS = 32  # With more, their kernels' lock files could use up a process's 1,024 descriptors.
_PROC, _CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")
# The files of a limit and of its use, and the count of cached pages that can be dropped, in cgroup v2 and v1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)

_claims: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def most_workers() -> int:
    return min(settings.count("DPSORT_COMPILE_JOBS", default=0) or _MOST_WORKERS, _MOST_WORKERS)


def usable_cores(worker_bytes: int) -> list[int]:
    """Those that this process may run on, cut to its quota of CPU time and to the workers that its memory holds."""
    cores = sorted(os.sched_getaffinity(0))
    return cores[: max(min([len(cores), *_cpu_quotas(), *(free // worker_bytes for free in _free_memory())]), 1)]


def free_host_bytes() -> int:
    return max(min(_free_memory(), default=sys.maxsize), 0)


def claim_core(core: int) -> socket.socket | None:
    """Counts the core as busy for all processes, such as MPI ranks, until the result is closed. Nothing is pinned.

    The claim is a name in Linux's abstract socket namespace, which needs no file and ends with its process.
    """
    try:
        claim = socket.socket(socket.AF_UNIX)
    except OSError:
        return None
    try:
        claim.bind(f"\0dpsort compiler {os.getuid()} {core}")
    except OSError:
        claim.close()
        return None
    _claims.add(claim)
    return claim


def _drop_claims() -> None:
    for claim in list(_claims):
        claim.close()


os.register_at_fork(after_in_child=_drop_claims)


def _cpu_quotas() -> Iterator[int]:
    for folder in _control_groups("cpu"):
        for names in (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
            if match := re.fullmatch(r"(\d+)\s+(\d+)\s*", "".join(_text(folder / name) for name in names)):
                yield math.ceil(int(match[1]) / int(match[2]))


def _free_memory() -> Iterator[int]:
    if available := _count("MemAvailable:", _PROC / "meminfo"):
        yield available * 1024
    for folder in _control_groups("memory"):
        for limit, used, droppable in _MEMORY_FILES:
            if most := _count("", folder / limit):
                yield most - _count("", folder / used) + _count(droppable, folder / "memory.stat")


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's and all above it, since each may set a limit. A container sees its own as the topmost."""
    for line in _text(_PROC / "self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_CGROUPS / (controllers and controller) / each for each in (own, *own.parents))


def _count(name: str, path: Path) -> int:
    match = re.search(rf"^{name} *(\d+)", _text(path), re.MULTILINE)
    return int(match[1]) if match else 0


def _text(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text()
    return ""
