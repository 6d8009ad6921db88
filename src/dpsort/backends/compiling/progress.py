"""Tells of a long wait for kernels: with a bar on a terminal or in a notebook, and with a line in the log elsewhere."""

import contextlib
import functools
import sys
import threading
import time
from typing import Any

from dpsort import messages
from dpsort.backends.cache import cache_folder
from dpsort.backends.forks import holding_off_forks

PATIENCE_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(self, total: int) -> None:
        self._total, self._next_report = total, time.monotonic() + PATIENCE_SECONDS
        self._bar: Any = None

    def update(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + _SECONDS_BETWEEN_LINES
            if messages.are_warnings_on() and _is_watched(sys.stderr):
                self._bar = _bar_class()(
                    desc="dpsort: compiling", total=self._total, initial=done, unit="kernel", leave=False, miniters=0
                )
            else:
                messages.warn(f"compiling kernels, {done} of {self._total} done; they are kept in {cache_folder()}")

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
