"""Keeps Python's handlers of SIGINT and SIGTERM in place while NVRTC starts up.

In its first compilation in a process NVRTC installs its own, which end the process or crash it.
"""

import ctypes
import signal
import threading
from collections.abc import Callable

_SIGACTION_BYTES = 256  # More than any C library's.


def keep_handlers_during(work: Callable[[], object]) -> None:
    """Puts the handlers back again and again until `work`, which must be brief, is done."""
    sigaction = ctypes.CDLL(None).sigaction
    saved = {number: ctypes.create_string_buffer(_SIGACTION_BYTES) for number in (signal.SIGINT, signal.SIGTERM)}
    for number, action in saved.items():
        sigaction(number, None, action)

    def restore() -> None:
        for number, action in saved.items():
            sigaction(number, action, None)

    worker = threading.Thread(target=work)
    worker.start()
    try:
        while worker.is_alive():
            restore()
    finally:
        worker.join()
        restore()
