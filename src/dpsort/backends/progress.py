"""Tells of a long wait: with a bar on a terminal or in a notebook, and with a line in the log elsewhere."""

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from dpsort import messages
from dpsort.backends.cache import cache_folder
from dpsort.backends.forks import holding_off_forks

PATIENCE_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 30


class Wording(NamedTuple):
    bar: dict[str, str]
    """Arguments of tqdm."""
    line: Callable[[int, int], str]
    """Takes the count that is done, and the total."""
    unlogged_seconds: float = 0
    """Calls that are made again and again would fill a log with their shorter waits."""


COMPILING = Wording(
    {"desc": "dpsort: compiling", "unit": "kernel"},
    lambda done, total: f"compiling kernels, {done} of {total} done; they are kept in {cache_folder()}",
)
HOST_ARRAYS = Wording(
    {"desc": "dpsort: host arrays", "bar_format": "{l_bar}{bar}| {elapsed}<{remaining}"},
    lambda done, total: f"working on host arrays, {100 * done // total}% done",
    unlogged_seconds=_SECONDS_BETWEEN_LINES,
)


class Progress:
    def __init__(self, total: int, wording: Wording) -> None:
        self._total, self._wording, self._start = total, wording, time.monotonic()
        self._next_report = self._start + PATIENCE_SECONDS
        self._bar: Any = None

    def update_fraction(self, fraction: float) -> None:
        self.update(int(fraction * self._total))

    def update(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + _SECONDS_BETWEEN_LINES
            if messages.are_warnings_on() and _is_watched(sys.stderr):
                self._bar = _bar_class()(total=self._total, initial=done, leave=False, miniters=0, **self._wording.bar)
            elif time.monotonic() >= self._start + self._wording.unlogged_seconds:
                messages.warn(self._wording.line(done, self._total))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_watched(stream: Any) -> bool:
    with contextlib.suppress(AttributeError, ValueError):  # It may be None, or closed.
        return type(stream).__module__.startswith("ipykernel") or bool(stream.isatty())
    return False


@functools.cache
def _bar_class() -> Any:
    """tqdm's own starts a thread, and may start a process for its lock."""
    with holding_off_forks():
        from tqdm import tqdm

    return type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
