"""What dpsort tells its user beside errors. A closed standard error never fails a call."""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterator

PATIENCE_SECONDS = 1.5

_logger = logging.getLogger("dpsort")
_warned: dict[str, object] = {}


def inform(message: str) -> None:
    _log(logging.INFO, message)


def warn_once(message: str) -> None:
    """Python shows warnings on standard error even where a program hasn't set up logging."""
    own = object()
    if _warned.setdefault(message, own) is own:
        _log(logging.WARNING, message)


def trace(message: str) -> None:
    with contextlib.suppress(ValueError):
        print(f"dpsort: {message}", file=sys.stderr)


@contextlib.contextmanager
def warning_if_slow(message: str) -> Iterator[None]:
    if message in _warned or not threading.main_thread().is_alive():  # No thread can start while Python exits.
        yield
        return
    timer = threading.Timer(PATIENCE_SECONDS, warn_once, [message])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _log(level: int, message: str) -> None:
    with contextlib.suppress(ValueError):
        _logger.log(level, "dpsort: %s", message)
