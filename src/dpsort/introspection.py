"""`explain` and `warmup`: a call, short of running it."""

from collections.abc import Callable
from typing import Any

from dpsort.engine.blueprint import load_all
from dpsort.engine.ranges import blueprints
from dpsort.frontends.dispatch import operation_of
from dpsort.plans.plan import Plan


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Plan:
    """Returns what `function(*args, **kwargs)` would do: its `path`, `reason`, `launches` and `scratch_bytes`.

    >>> import dpsort, numpy as np
    >>> plan = dpsort.explain(dpsort.sort, np.zeros(100, np.float32))
    >>> plan.path, len(plan.launches)
    ('on_chip', 1)
    """
    return operation_of(function).caller.resolve(args, kwargs).plan


def warmup(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Compiles and loads what `function(*args, **kwargs)` needs, ahead of a graph capture or a first request.

    An `ArraySpec` may stand for each array, and a `range` for one of its sizes or for `k`. No size in it then compiles.

    >>> import dpsort
    >>> dpsort.warmup(dpsort.top_k, dpsort.ArraySpec((range(1, 65), 5000), "float32"), 50)
    """
    load_all(blueprints(operation_of(function).caller, args, kwargs))
