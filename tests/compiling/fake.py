"""A compiler whose kernels are scripts of a few words, which real worker processes act out."""

import os
import signal
import time
from pathlib import Path

from dpsort.backends.compiling.compiler import Compiler, Job
from dpsort.backends.source import Entry
from dpsort.plans.plan import Kernel

PATIENCE_SECONDS = 60


def kernels(*scripts, local_bytes=0):
    """A script is a name, then steps: see `act`. `after:NAME` waits until that one has begun."""
    return [Entry(Kernel("", script, (), 1, static_bytes=local_bytes), ()) for script in scripts]


class FakeCompiler(Compiler):
    worker_bytes = 1

    def __init__(self, folder, largest_batch=1, has_two_steps=False):
        self.folder, self.largest_batch, self._has_two_steps = Path(folder), largest_batch, has_two_steps

    def key(self, entry):
        return [entry.kernel.name]

    def batch_key(self, entry):
        return entry.kernel.name.isupper()

    def job(self, entries):
        return Job(act, (self.folder, [each.kernel.name for each in entries]), self._has_two_steps and self._further)

    def _further(self, entry, binary):
        return Job(act, (self.folder, [f"{binary.decode()}!"]), cost=len(binary))

    def jobs(self):
        """The process and the names of each job that has begun."""
        lines = (self.folder / "jobs").read_text().splitlines() if (self.folder / "jobs").exists() else []
        return [(int(process), names) for process, *names in map(str.split, lines)]

    def names(self):
        return [name for _, names in self.jobs() for name in names]

    def processes(self):
        return {process for process, _ in self.jobs()}


def act(folder, scripts):
    names = [script.split()[0] for script in scripts]
    with open(folder / "jobs", "a") as jobs:
        jobs.write(f"{os.getpid()} {' '.join(names)}\n")
    for word, _, value in (step.partition(":") for script in scripts for step in script.split()[1:]):
        if word == "after":
            wait_until(lambda: value in FakeCompiler(folder).names())  # noqa: B023
        elif word == "sleep":
            time.sleep(float(value))
        elif word == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        elif word == "exit":
            os._exit(1)
        elif word == "needs":
            {int(value): None}[os.getpid()]
        else:
            raise RuntimeError("a syntax error")
    return [name.encode() for name in names]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(process):
    """One that has ended, but that nobody has waited for, counts."""
    return Path(f"/proc/{process}").exists()
