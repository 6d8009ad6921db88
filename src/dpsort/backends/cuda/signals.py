"""In a process's first compilation, NVRTC 13.0 puts the handlers of SIGINT and SIGTERM back with other flags.

With those, Ctrl-C would no longer interrupt a blocking read.
"""

import ctypes
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_SIGACTION_BYTES = 256  # More than any C library's.


@contextmanager
def restoring_handlers() -> Iterator[None]:
    """Python's `signal.signal` can do this on the main thread alone."""
    sigaction = ctypes.CDLL(None).sigaction
    saved = {number: ctypes.create_string_buffer(_SIGACTION_BYTES) for number in (signal.SIGINT, signal.SIGTERM)}
    for number, action in saved.items():
        sigaction(number, None, action)
    try:
        yield
    finally:
        for number, action in saved.items():
            sigaction(number, action, None)
