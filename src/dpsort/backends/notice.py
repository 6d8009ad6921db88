"""Tells a waiting user why a first call is slow."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dpsort.backends.cache import cache_folder

PATIENCE_SECONDS = 1.5

_told = threading.Event()


@contextmanager
def notice_if_slow() -> Iterator[None]:
    """Speaks once in a process, and only to a terminal."""
    if _told.is_set() or not (sys.stderr and sys.stderr.isatty() and threading.main_thread().is_alive()):
        yield
        return
    timer = threading.Timer(PATIENCE_SECONDS, _tell)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _tell() -> None:
    _told.set()
    print(f"dpsort: compiling kernels on their first use; they are kept in {cache_folder()}", file=sys.stderr)
