"""`explain` and `warmup`: a call, short of running it."""

from collections.abc import Callable
from typing import Any

from dpsort.calls import resolve
from dpsort.plans.plan import Plan
from dpsort.prepared import PreparedCall


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Plan:
    """Returns what `function(*args, **kwargs)` would do: its `path`, `reason`, `launches` and `scratch_bytes`.

    >>> import dpsort, numpy as np
    >>> plan = dpsort.explain(dpsort.sort, np.zeros(100, np.float32))
    >>> plan.path, len(plan.launches)
    ('on_chip', 1)
    """
    return _prepared(function, args, kwargs).plan


def warmup(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Compiles and loads what `function(*args, **kwargs)` needs, ahead of a graph capture or a first request."""
    _prepared(function, args, kwargs).load()


def _prepared(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> PreparedCall:
    describe = getattr(function, "describe", None)
    if describe is None:
        raise TypeError(f"function must be one of dpsort's, such as dpsort.sort, got {function!r}")
    return resolve(describe(*args, **kwargs))
