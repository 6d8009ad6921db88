"""Keeps `os.fork` apart from drivers and imports. A child would inherit their locks, but no thread to release them."""

import contextlib
import os
import threading
from collections.abc import Iterator

_LONGEST_WAIT_SECONDS = 120

_entrance = threading.Lock()
_importing_process = os.getpid()
_under_way: dict[threading.Event, int] = {}


def is_forked() -> bool:
    return os.getpid() != _importing_process


@contextlib.contextmanager
def holding_off_forks() -> Iterator[None]:
    """Any number of threads may be inside. A fork waits for those, and lets no other in."""
    done = threading.Event()
    try:
        with _entrance:
            _under_way[done] = threading.get_ident()
        yield
    finally:
        _under_way.pop(done, None)
        done.set()


def _before_fork() -> None:
    _entrance.acquire()
    for done, thread in _under_way.copy().items():
        if thread != threading.get_ident():  # Under gevent, starting a worker forks.
            done.wait(_LONGEST_WAIT_SECONDS)


os.register_at_fork(before=_before_fork, after_in_parent=_entrance.release, after_in_child=_entrance.release)
