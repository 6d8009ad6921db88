"""dpnp's sorts and searches all end in those of `dpnp.tensor`. It has no lexsort, argpartition or quantile."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dpsort import selection, sorting, statistics, tables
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


def _top_k(dpnp: Any, x: Any, k: Any, /, *, axis: Any = None, mode: Any = "largest") -> Any:
    require(isinstance(x, dpnp.tensor.usm_ndarray) and x.ndim, "a usm_ndarray with an axis")
    return dpnp.tensor._sorting.TopKResult(*selection.top_k(x, k, axis=axis, mode=mode, nan="largest"))


def _unique(result: str, flags: tuple[str, ...], dpnp: Any, x: Any) -> Any:
    require(isinstance(x, dpnp.tensor.usm_ndarray), "a usm_ndarray")
    options: Any = {f"return_{each}": True for each in flags}
    found = statistics.unique(x, equal_nan=False, **options)
    return getattr(dpnp.tensor._set_functions, result)(*found) if flags else found


def _promoted(tensor: Any, *arrays: Any) -> tuple[list[Any], str]:
    """Returns the arrays in their common dtype, and the kind of memory that a result of them gets."""
    require(all(isinstance(each, tensor.usm_ndarray) for each in arrays), "two usm_ndarrays")
    require(tensor.get_execution_queue([each.sycl_queue for each in arrays]), "arrays on one queue")
    dtype, usm_type = tensor.result_type(*arrays), tensor.get_coerced_usm_type([each.usm_type for each in arrays])
    return [tensor.astype(each, dtype, copy=False) for each in arrays], usm_type


def _searchsorted(dpnp: Any, x1: Any, x2: Any, /, *, side: Any = "left", sorter: Any = None) -> Any:
    (a, v), usm_type = _promoted(dpnp.tensor, x1, x2)
    require(a.ndim == 1, "1-D keys")
    if sorter is not None:
        is_like_keys = isinstance(sorter, type(a)) and (sorter.shape, sorter.sycl_queue) == (a.shape, a.sycl_queue)
        require(is_like_keys and sorter.dtype.kind in "iu" and a.size, "a sorter with an integer for each key")
        a = dpnp.tensor.take(a, sorter)  # dpnp counts a negative index from the end.
    return tables.searchsorted(a, v, side=side, out=dpnp.tensor.empty_like(v, dtype="int64", usm_type=usm_type))


def _isin(dpnp: Any, x: Any, test_elements: Any, /, *, invert: Any = False) -> Any:
    require(isinstance(invert, bool), "an invert that is a bool")
    (x, test), usm_type = _promoted(dpnp.tensor, x, test_elements)
    out = dpnp.tensor.empty_like(x, dtype="bool", order="C", usm_type=usm_type)
    return tables.isin(x, test, invert=invert, out=out)


ROUTES: dict[str, Callable[..., Any]] = {
    "tensor.sort": partial(_sort, sorting.sort),
    "tensor.argsort": partial(_sort, sorting.argsort),
    "tensor.top_k": _top_k,
    "tensor.searchsorted": _searchsorted,
    "tensor.isin": _isin,
    "tensor.unique_values": partial(_unique, "", ()),
    "tensor.unique_counts": partial(_unique, "UniqueCountsResult", ("counts",)),
    "tensor.unique_inverse": partial(_unique, "UniqueInverseResult", ("inverse",)),
    "tensor.unique_all": partial(_unique, "UniqueAllResult", ("index", "inverse", "counts")),
    "partition": _partition,
    "unique": routes.unique,
    "median": partial(routes.median, "propagate"),
    "nanmedian": partial(routes.median, "omit"),
}
