"""A pool of worker processes for one thread's wait. It takes no thread of its own, so it also works as Python exits."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from multiprocessing import connection
from pathlib import Path
from typing import Any

from dpsort import messages
from dpsort.backends.compiling import limits
from dpsort.backends.compiling.compiler import Job
from dpsort.backends.forks import holding_off_forks
from dpsort.backends.libraries import loaded_libraries

Outcome = list[bytes] | str
"""A job's binaries, or why it failed."""


class _Worker:
    def __init__(self, until: contextlib.ExitStack) -> None:
        """It is killed when `until` closes."""
        # The worker must use the very compilers that the cache's keys name, whoever has loaded those here.
        compilers = loaded_libraries("libnvrtc", "libsycl.so")
        main = Path(__file__).with_name("worker_main.py")
        command = [str(each) for each in (*_python(), "-P", main, os.getpid(), *compilers)]
        with holding_off_forks():
            self.connection, other_end = connection.Pipe()
            until.enter_context(self.connection)  # This alone ends it, if Ctrl-C comes just as it starts.
            with other_end:
                self.process = subprocess.Popen(
                    command,
                    stdin=other_end.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                    process_group=0,  # Ctrl-C is for the user's program, which may choose to go on.
                )
                until.callback(self.process.wait)
                until.callback(self.process.kill)
        self.send([os.fspath(folder) for folder in sys.path])

    def send(self, message: object) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` will say how it ended.
            self.connection.send(message)

    def receive(self) -> Outcome:
        try:
            outcome: Outcome = self.connection.recv()
        except (EOFError, OSError):
            status = self.process.wait()
            how = f"by signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"with status {status}"
            advice = "; if memory ran out, set DPSORT_COMPILE_JOBS=1" * (status == -signal.SIGKILL)
            return f"the compiler's process ended {how}{advice}"
        return outcome


class Pool:
    def __init__(self, worker_bytes: int, until: contextlib.ExitStack) -> None:
        """Its processes and its claims to cores end when `until` closes."""
        self._until = until
        self._cores, self._most = limits.usable_cores(worker_bytes), limits.most_workers()
        self._claims: dict[int, socket.socket] = {}
        self._workers: list[_Worker] = []
        self._busy: dict[_Worker, Any] = {}
        self._done: list[tuple[Any, Outcome]] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._busy or self._done)

    def make_room(self, jobs: int) -> int:
        """Claims cores for up to so many more jobs, and returns how many can start."""
        wanted = min(len(self._busy) + jobs, self._most)
        for core in self._cores:
            if len(self._claims) < wanted and core not in self._claims and (claim := limits.claim_core(core)):
                self._claims[core] = self._until.enter_context(claim)
        return max(min(len(self._claims), wanted) - len(self._busy), 0)

    def start(self, job: Job, label: Any) -> None:
        """`finished` gives the label back."""
        worker = next((each for each in self._workers if each not in self._busy), None)
        try:
            if worker is None:
                self._workers.append(worker := _Worker(self._until))
        except OSError as error:  # As in a frozen application, or at a limit on processes.
            messages.warn_once(f"kernels are compiled in this process, since no other can be started ({error})")
            self._done.append((label, _run_here(job)))
            return
        self._busy[worker] = label
        worker.send((job.function, job.arguments))

    def finished(self, timeout: float) -> Iterator[tuple[Any, Outcome]]:
        """Waits up to `timeout` seconds for the first."""
        while len(self._claims) > len(self._workers):
            self._claims.popitem()[1].close()
        ready = connection.wait([each.connection for each in self._busy], 0 if self._done else timeout)
        for worker in [each for each in self._busy if each.connection in ready]:
            self._done.append((self._busy.pop(worker), worker.receive()))
            if worker.process.returncode is not None:
                self._workers.remove(worker)
        while self._done:
            yield self._done.pop()


def _run_here(job: Job) -> Outcome:
    try:
        with holding_off_forks():
            return job.function(*job.arguments)
    except RuntimeError as error:
        return str(error)


def _python() -> list[Path]:
    """Where Python is embedded, as in uWSGI, `sys.executable` may be the host program."""
    if Path(sys.executable or "").name.startswith("python"):
        return [Path(sys.executable)]
    return [Path(sys.exec_prefix, "bin", "python{}.{}".format(*sys.version_info))]
