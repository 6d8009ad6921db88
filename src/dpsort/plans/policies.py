"""Structs that are template parameters of kernels, with the names of their fields in sight."""

from typing import Any


def as_initializer(policy: Any) -> str:
    """A named tuple as C++. Its class has the struct's name."""
    fields = (
        f".{name} = {str(value).lower() if isinstance(value, bool) else value}"
        for name, value in policy._asdict().items()
    )
    return f"{type(policy).__name__}{{{', '.join(fields)}}}"
