"""What dpsort tells its user beside errors. A closed standard error never fails a call."""

import contextlib
import logging
import sys

_logger = logging.getLogger("dpsort")
_warned: dict[str, object] = {}


def inform(message: str) -> None:
    _log(logging.INFO, message)


def warn(message: str) -> None:
    """Python shows warnings on standard error even where a program hasn't set up logging."""
    _log(logging.WARNING, message)


def are_warnings_on() -> bool:
    return _logger.isEnabledFor(logging.WARNING)


def warn_once(message: str) -> None:
    own = object()
    if _warned.setdefault(message, own) is own:
        warn(message)


def trace(message: str) -> None:
    with contextlib.suppress(ValueError):
        print(f"dpsort: {message}", file=sys.stderr)


def _log(level: int, message: str) -> None:
    with contextlib.suppress(ValueError):
        _logger.log(level, "dpsort: %s", message)
