"""A pool of worker processes for one thread's wait. It takes no thread of its own, so it also works as Python exits."""

import contextlib
import fcntl
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from dpsort.backends.compiling import limits
from dpsort.backends.compiling.compiler import Job
from dpsort.backends.forks import holding_off_forks
from dpsort.backends.libraries import loaded_libraries

Outcome = list[bytes] | str | None
"""A job's binaries, or why it failed, or None if no worker could begin it."""

_STANDARD_STREAMS = 3
_SECONDS_TO_EXIT = 10


class _Worker:
    connection: socket.socket | None = None
    process: subprocess.Popen[bytes] | None = None
    has_begun = False
    """Whether it has said that it runs its job."""

    def start(self) -> None:
        # The worker must use the very compilers that the cache's keys name, whoever has loaded those here.
        compilers = loaded_libraries("libnvrtc", "libsycl.so")
        main = Path(__file__).with_name("worker_main.py")
        with holding_off_forks():  # A forked child would keep the worker's end open, and so hide its death.
            own_end, other_end = socket.socketpair()
            with own_end, other_end:
                # If the program has closed a standard stream, what it prints must not get here.
                self.connection = socket.socket(fileno=fcntl.fcntl(own_end, fcntl.F_DUPFD_CLOEXEC, _STANDARD_STREAMS))
                self.connection.setblocking(True)
                self.process = subprocess.Popen(
                    [*_python_command(), "-P", *map(str, (main, os.getpid(), *compilers))],
                    stdin=other_end.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                    start_new_session=True,  # Ctrl-C is for the user's program, which may choose to go on.
                )
        self.send([folder for folder in sys.path if isinstance(folder, str)])

    def fileno(self) -> int:
        return self.connection.fileno() if self.connection else -1

    def send(self, message: object) -> None:
        assert self.connection
        with contextlib.suppress(ConnectionError):  # `receive` will say how it ended.
            self.connection.sendall(pickle.dumps(message), socket.MSG_NOSIGNAL)

    def receive(self) -> list[Outcome]:
        """Reads its next message, and gives the outcome if the job is over."""
        assert self.connection
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            if self.has_begun:
                with self.connection.makefile("rb") as reply:
                    outcome, self.has_begun = pickle.load(reply), False
                return [outcome]
            if self.connection.recv(1):
                self.has_begun = True
                return []
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(_SECONDS_TO_EXIT)
        self.kill()
        status = self.wait()
        if status < 0:
            advice = "; if memory ran out, set DPSORT_COMPILE_JOBS=1" * (status == -signal.SIGKILL)
            return [f"the compiler's process ended by signal {-status} ({signal.strsignal(-status)}){advice}"]
        return [f"the compiler's process ended with status {status}" if self.has_begun else None]

    def is_alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def kill(self) -> None:
        if self.connection:
            self.connection.close()  # This alone ends one that Ctrl-C caught as it started.
        if self.process:
            self.process.kill()

    def wait(self, timeout: float | None = None) -> int:
        return self.process.wait(timeout) if self.process else 0


class Pool:
    def __init__(self, worker_bytes: int) -> None:
        self._cores, self._most = limits.usable_cores(worker_bytes), limits.most_workers()
        self._claims: dict[int, socket.socket] = {}
        self._workers: list[_Worker] = []
        self._labels: dict[_Worker, Any] = {}
        self._done: list[tuple[Any, Outcome]] = []

    @property
    def running_jobs(self) -> int:
        return len(self._labels) + len(self._done)

    def claim_cores(self, jobs: int) -> int:
        """For up to so many more jobs. Returns how many can start."""
        wanted = min(self.running_jobs + jobs, self._most)
        for core in self._cores:
            if len(self._claims) < wanted and core not in self._claims and (claim := limits.claim_core(core)):
                self._claims[core] = claim
        return max(min(len(self._claims), wanted) - self.running_jobs, 0)

    def release_idle_cores(self) -> None:
        while len(self._claims) > self.running_jobs:
            self._claims.popitem()[1].close()

    def start(self, job: Job, label: Any) -> None:
        """`finished` gives the label back."""
        worker = next((each for each in self._workers if each not in self._labels and each.is_alive()), None)
        if worker is None:
            self._workers.append(worker := _Worker())
            try:
                worker.start()
            except OSError:  # As in a frozen application, or at a limit on processes.
                self._done.append((label, None))
                return
        self._labels[worker] = label
        worker.send((job.function, job.arguments))

    def finished(self, timeout: float) -> list[tuple[Any, Outcome]]:
        """Waits up to `timeout` seconds for the first."""
        replies, workers = select.poll(), {worker.fileno(): worker for worker in self._labels}
        for descriptor in workers:
            replies.register(descriptor, select.POLLIN)
        for descriptor, _ in replies.poll(0 if self._done else 1000 * timeout):
            for outcome in workers[descriptor].receive():
                self._done.append((self._labels.pop(workers[descriptor]), outcome))
        done, self._done = self._done, []
        return done

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        for claim in self._claims.values():
            claim.close()
        for worker in self._workers:
            worker.wait()


def _python_command() -> list[str]:
    """Where Python is embedded, as in uWSGI, `sys.executable` may be the host program."""
    if Path(sys.executable or "").name.startswith("python"):
        return [sys.executable]
    return ["{}/bin/python{}.{}".format(sys.exec_prefix, *sys.version_info)]
