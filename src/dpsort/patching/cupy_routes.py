"""CuPy's functions for sorting and partitioning all end in its arrays' methods."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dpsort import sorting, statistics, tables
from dpsort.patching import routes
from dpsort.patching.routes import require

_KINDS = (None, "stable")


def _sort(cupy: Any, self: Any, axis: Any = -1, kind: Any = None) -> None:
    require(kind in _KINDS, "a stable sort")
    require(self.ndim and axis is not None and self.flags.c_contiguous, "a contiguous array with an axis")
    sorting.sort(self, axis=axis, out=self)


def _argsort(cupy: Any, self: Any, axis: Any = -1, kind: Any = None) -> Any:
    require(kind in _KINDS, "a stable sort")
    require(self.ndim, "an array with an axis")
    return sorting.argsort(self, axis=axis)


def _partition(cupy: Any, self: Any, kth: Any, axis: Any = -1) -> None:
    require(self.ndim and self.size and axis is not None and self.flags.c_contiguous, "a contiguous array with an axis")
    statistics.partition(self, kth, axis=axis, out=self)


def _argpartition(cupy: Any, self: Any, kth: Any, axis: Any = -1) -> Any:
    require(self.ndim and self.size, "an array with an axis")
    return statistics.argpartition(self, kth, axis=axis)


def _lexsort(cupy: Any, keys: Any) -> Any:
    require(isinstance(keys, cupy.ndarray) and keys.ndim == 2, "a matrix of keys")
    return sorting.lexsort(keys)


def _quantile(
    whole: int,
    cupy: Any,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    method: Any = "linear",
    keepdims: Any = False,
) -> Any:
    require(isinstance(a, cupy.ndarray) and a.size and out is None, "an ndarray with items, and no out")
    require(a.ndim or axis is None, "an axis that the array has")
    require(isinstance(q, int | float | tuple | list) or type(q) is np.ndarray, "a q on the host, where it is checked")
    fractions = q if isinstance(q, int | float) else np.asarray(q)
    fractions = fractions / whole
    require(np.size(fractions) > 1 or not (keepdims and np.ndim(fractions)), "calls where CuPy keeps q's axis")
    require(isinstance(q, float) or whole > 1 or np.asarray(q).dtype.kind == "f", "a q of floats")
    float_dtype = cupy.result_type(a, fractions) if method in ("linear", "midpoint") else None
    options = {"axis": axis, "interpolation": method, "keepdims": keepdims, "float_dtype": float_dtype}
    return statistics.quantile(a, fractions, **options)


def _promoted(cupy: Any, first: Any, second: Any) -> list[Any]:
    """CuPy compares other pairs of types by the rules of C++, which round differently from NumPy's."""
    require(isinstance(first, cupy.ndarray) and isinstance(second, cupy.ndarray), "two ndarrays")
    require(first.dtype.kind == second.dtype.kind, "arrays with one kind of dtype")
    return [each.astype(np.promote_types(first.dtype, second.dtype), copy=False) for each in (first, second)]


def _searchsorted(cupy: Any, a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a, v = _promoted(cupy, a, v)
    require(a.ndim == 1, "1-D keys")
    if sorter is not None:
        is_like_keys = isinstance(sorter, cupy.ndarray) and sorter.shape == a.shape
        require(is_like_keys and sorter.dtype.kind in "iu" and a.size, "a sorter with an integer for each key")
        a = a.take(sorter)  # CuPy wraps an index that is out of range.
    return tables.searchsorted(a, v, side=side)


def _isin(cupy: Any, element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    return tables.isin(*_promoted(cupy, element, test_elements), invert=invert)


ROUTES: dict[str, Callable[..., Any]] = {
    "ndarray.sort": _sort,
    "ndarray.argsort": _argsort,
    "ndarray.partition": _partition,
    "ndarray.argpartition": _argpartition,
    "lexsort": _lexsort,
    "searchsorted": _searchsorted,
    "isin": _isin,
    "unique": routes.unique,
    "median": partial(routes.median, "propagate"),
    "nanmedian": partial(routes.median, "omit"),
    "quantile": partial(_quantile, 1),
    "percentile": partial(_quantile, 100),
}
