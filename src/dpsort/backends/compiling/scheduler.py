"""Decides which kernel each worker compiles next.

The kernels that the caller needs go first. Cores that those leave idle compile speculatively: the kernels of the same
call at other sizes, which go to the disk cache alone. A call's first wait ends as soon as its own kernels are there,
and cuts that work off. A second wait shows that its sizes vary, so that one also sees a few kernels for each core
through, which spares many later waits.

Whoever holds a kernel's lock compiles it. So processes and threads that miss the same kernels share the work, and read
each other's results from the cache.
"""

import contextlib
import itertools
import sys
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dpsort import messages
from dpsort.backends import cache
from dpsort.backends.cache import CacheFile
from dpsort.backends.compiling.compiler import Compiler, Job
from dpsort.backends.compiling.workers import Outcome, Pool
from dpsort.backends.forks import holding_off_forks
from dpsort.backends.progress import COMPILING, Progress
from dpsort.backends.source import Entry
from dpsort.plans.plan import divide_up

_POLL_SECONDS = 0.05
_AWAITED_PER_CORE = 3
_SPECULATIVE_BATCH = 3
_LEAST_CACHE_BYTES = 64 << 20  # In less, speculative kernels would push out those in use.
_MOST_FOLLOW_UPS = 64  # Each keeps a lock file open.


class OtherSizes(NamedTuple):
    family: object
    """The same for all calls that differ only in their sizes."""
    kernels: Iterable[Entry]
    """The likeliest first. It is read only while a core is idle."""


_have_waited: weakref.WeakSet[object] = weakref.WeakSet()


def compile_kernels(compiler: Compiler, entries: Sequence[Entry], others: OtherSizes | None = None) -> list[bytes]:
    """Each one's binary, from the cache if it is there."""
    files = [CacheFile(compiler.key(entry)) for entry in entries]
    binaries = {file: file.read() for file in files}
    if missing := {file: entry for file, entry in zip(files, entries, strict=True) if not binaries[file]}:
        with contextlib.ExitStack() as stack:
            stack.callback(cache.trim, cache.limit())
            binaries |= _Schedule(compiler, missing, stack).run(others)
    return [binaries[file] for file in files]


@dataclass(eq=False)
class _Task:
    entry: Entry
    file: CacheFile
    is_needed: bool
    started: float = 0


class _Work(NamedTuple):
    job: Job
    tasks: list[_Task]

    @property
    def urgency(self) -> tuple[bool, int]:
        return self.tasks[0].is_needed, self.job.cost


class _Schedule:
    def __init__(self, compiler: Compiler, missing: dict[CacheFile, Entry], stack: contextlib.ExitStack) -> None:
        self._compiler, self._stack = compiler, stack
        self._pool = stack.enter_context(contextlib.closing(Pool(compiler.worker_bytes)))
        self._needed = [_Task(entry, file, is_needed=True) for file, entry in missing.items()]
        self._speculative: list[_Task] = []
        self._follow_ups: list[_Work] = []
        self._likely: Iterator[_Task] = iter(())
        self._awaited = set(self._needed)
        self._binaries = dict.fromkeys(missing, b"")

    def run(self, others: OtherSizes | None) -> dict[CacheFile, bytes]:
        if others:
            self._speculate(others)
        total = len(self._awaited)
        progress = self._stack.enter_context(contextlib.closing(Progress(total, COMPILING)))
        while self._awaited:
            while work := self._next_work():
                self._pool.start(work.job, work)
            self._pool.release_idle_cores()
            for work, outcome in self._pool.finished(_POLL_SECONDS):
                self._finish(work, outcome)
            progress.update(total - len(self._awaited))
        return self._binaries

    def _speculate(self, others: OtherSizes) -> None:
        self._likely = self._not_cached(others.kernels)
        if others.family in _have_waited:
            other_cores = max(self._pool.claim_cores(sys.maxsize) - 1, 0)
            nearest = itertools.islice(self._likely, _AWAITED_PER_CORE * other_cores)
            # Large tiles take longest, so they must not start last.
            self._speculative = sorted(nearest, key=lambda task: -task.entry.kernel.local_bytes)
            self._awaited.update(self._speculative)
        _have_waited.add(others.family)

    def _next_work(self) -> _Work | None:
        pool, largest = self._pool, self._compiler.largest_batch
        # With every core claimed by other processes, this one still gets a worker.
        room = pool.claim_cores(max(len(self._needed) + len(self._speculative), 1)) or int(not pool.running_jobs)
        if not (room and self._awaited):
            return None
        # First steps come first, since only they show which second step is the longest.
        size = min(divide_up(len(self._needed), room), largest)
        if len(self._follow_ups) < _MOST_FOLLOW_UPS and (work := self._batch(self._needed, size)):
            return work
        if self._follow_ups:
            return self._follow_ups.pop()
        # Any needed kernel that is left has been locked by another process, which may want this core for it.
        if self._needed or not (self._speculative or pool.claim_cores(1)):
            return None
        size = min(_SPECULATIVE_BATCH, largest)
        if not self._speculative:
            self._speculative = list(itertools.islice(self._likely, size))
        return self._batch(self._speculative, size)

    def _batch(self, queue: list[_Task], size: int) -> _Work | None:
        """Takes out the first tasks that can share a job. A needed one that another process has locked stays."""
        tasks: list[_Task] = []
        for task in list(queue):
            if len(tasks) == size or not self._can_join(task.entry, tasks):
                continue
            if not (is_own := task.file.may_compile(self._stack)) and task.is_needed:
                continue
            queue.remove(task)
            if (binary := task.file.read()) or not is_own:
                self._settle(task, binary)
            else:
                task.started = time.monotonic()
                tasks.append(task)
        return _Work(self._compiler.job([task.entry for task in tasks]), tasks) if tasks else None

    def _can_join(self, entry: Entry, batch: Sequence[_Task]) -> bool:
        key = self._compiler.batch_key
        return all(key(entry) == key(each.entry) and entry.symbol != each.entry.symbol for each in batch)

    def _finish(self, work: _Work, outcome: Outcome) -> None:
        job, tasks = work
        if outcome is None:
            self._likely = iter(())
            outcome = _run_here(job) if tasks[0].is_needed else ""
        if isinstance(outcome, str):
            if tasks[0].is_needed:
                names = ", ".join(task.entry.kernel.type_name for task in tasks)
                raise RuntimeError(f"could not compile {names}: {outcome}")
            for task in tasks:  # A call that needs one of these will meet the error.
                self._settle(task, b"")
        elif job.then:
            pairs = zip(tasks, outcome, strict=True)
            self._follow_ups += [_Work(job.then(task.entry, binary), [task]) for task, binary in pairs]
            self._follow_ups.sort(key=lambda each: each.urgency)
        else:
            for task, binary in zip(tasks, outcome, strict=True):
                messages.inform(f"compiled {task.entry.kernel.type_name} in {time.monotonic() - task.started:.1f} s")
                task.file.write(binary)
                self._settle(task, binary)

    def _settle(self, task: _Task, binary: bytes) -> None:
        task.file.unlock()
        self._awaited.discard(task)
        if task.is_needed:
            self._binaries[task.file] = binary

    def _not_cached(self, entries: Iterable[Entry]) -> Iterator[_Task]:
        if cache.why_unwritable() or cache.limit() < _LEAST_CACHE_BYTES:
            return
        seen = set(self._binaries)
        for entry in entries:
            file = CacheFile(self._compiler.key(entry))
            if file not in seen and not file.path.exists():
                seen.add(file)
                yield _Task(entry, file, is_needed=False)


def _run_here(job: Job) -> list[bytes] | str:
    messages.warn_once("kernels are compiled in this process, one at a time, since no worker process can do it")
    try:
        with holding_off_forks():
            return job.function(*job.arguments)
    except RuntimeError as error:
        return str(error)
