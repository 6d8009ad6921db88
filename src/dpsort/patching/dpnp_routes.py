"""dpnp's sorts all end in `dpnp.tensor`'s two. It has no lexsort, argpartition or quantile."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dpsort import sorting, statistics
from dpsort.patching import routes
from dpsort.patching.routes import require


def _sort(
    function: Callable[..., Any],
    dpnp: Any,
    x: Any,
    /,
    *,
    axis: Any = -1,
    descending: Any = False,
    stable: Any = True,
    kind: Any = None,
) -> Any:
    require(isinstance(x, dpnp.tensor.usm_ndarray) and axis is not None, "a usm_ndarray with an axis")
    require(kind in (None, "stable", "mergesort") or (kind == "radixsort" and x.dtype.kind != "c"), "dpnp's own kinds")
    return function(x, axis=axis, descending=descending, nan="largest")


def _partition(dpnp: Any, a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None) -> Any:
    require(isinstance(a, dpnp.ndarray) and a.ndim, "an ndarray with an axis")
    require(kind == "introselect" and order is None, "the default kind and order")
    require(type(kth) is int, "one place; for several, dpnp sorts")
    return statistics.partition(a, kth, axis=axis)


ROUTES: dict[str, Callable[..., Any]] = {
    "tensor.sort": partial(_sort, sorting.sort),
    "tensor.argsort": partial(_sort, sorting.argsort),
    "partition": _partition,
    "unique": routes.unique,
    "median": partial(routes.median, "propagate"),
    "nanmedian": partial(routes.median, "omit"),
}
