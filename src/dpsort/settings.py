"""Reads the environment variables. A bad value raises an error that names the variable."""

import os

READ_BY_PLANNERS = ("DPSORT_TRACE", "DPSORT_GVR_MIN_N")
"""A plan made under one setting of these serves no other."""


def switch(name: str, *, default: bool) -> bool:
    value = os.environ.get(name, "")
    if value not in ("", "0", "1"):
        raise ValueError(f"{name} must be 0 or 1, got {value!r}")
    return value == "1" if value else default


def count(name: str, *, default: int) -> int:
    value = os.environ.get(name, "")
    if value and not (value.isascii() and value.isdigit()):
        raise ValueError(f"{name} must be a whole number, 0 or more, got {value!r}")
    return int(value) if value else default


def is_tracing() -> bool:
    return os.environ.get("DPSORT_TRACE") == "1"
