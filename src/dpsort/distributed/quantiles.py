"""Quantiles of the whole: find the two items around each, and let the single-device call interpolate."""

import math
from typing import Any

import numpy as np

from dpsort import arrays, dtypes, statistics
from dpsort.distributed import parts
from dpsort.distributed.interpolation import as_kernels_take, between_a_pair, blend, places_around
from dpsort.distributed.memory import Memory, kind_of, memory_of
from dpsort.distributed.sorted_parts import SortedParts
from dpsort.distributed.world import on_all_ranks
from dpsort.ops import quantiles
from dpsort.ops.options import NanPolicy
from dpsort.plans.statistics.requested_ranks import Interpolation


@on_all_ranks
def quantile(
    x: Any,
    q: Any,
    comm: Any,
    /,
    *,
    axis: int | None = None,
    interpolation: Interpolation = "linear",
    nan: NanPolicy = "propagate",
    keepdims: bool = False,
    float_dtype: Any = None,
) -> Any:
    """Returns `dpsort.quantile` of the whole, over all axes or the last. The ranks exchange counts."""
    world = comm
    options: dict[str, Any] = {"axis": axis, "interpolation": interpolation, "nan": nan, "keepdims": keepdims}
    described: dict[str, Any] = {}
    with world.step():
        memory = memory_of(x, "x")
        parts.check_rows(x)
        one_item = memory.upload(np.zeros(2), x.dtype, (1,) * x.ndim)  # It checks the arguments, and shows the type.
        dtype = statistics.quantile(one_item, q, **options, float_dtype=float_dtype).dtype
        given = quantiles.quantile.bind((x, q), options)  # With lists and numbers for NumPy's, as that call saw them.
        q, axis = given["q"], given["axis"]
        if axis not in (None, -1, x.ndim - 1):
            raise ValueError(f"axis must be None or the last, along which the parts are joined, got {axis!r}")
        fractions = _on_host(memory, q)
        described = {**options, "q": fractions.tolist(), "result": dtypes.describe(dtype).name}
        described["axis"] = None if axis is None else -1
    memory, x, lengths = parts.start(world, "quantile", x, described)

    leading = () if axis is None else tuple(x.shape[:-1])
    shape = (*fractions.shape, *leading, *((1,) * (x.ndim - len(leading)) if keepdims else ()))
    lengths = lengths * (math.prod(x.shape[:-1]) if axis is None else 1)
    if lengths.sum() and math.prod(shape):
        whole = SortedParts(world, memory, x, math.prod(leading), lengths, {})
        places, shares = places_around(fractions.ravel(), whole.count_numbers(), lengths.sum(), interpolation, nan)
        pairs = whole.items_at(places.reshape(len(places), -1))[0].reshape(*places.shape, -1).swapaxes(0, 1)
        blending = {"interpolation": between_a_pair(interpolation), "float_dtype": float_dtype}
        with world.step():
            found = memory.upload(_blended(memory, pairs, x.dtype, shares.T.ravel(), blending), dtype, shape)
    else:
        with world.step():
            found = (
                statistics.quantile(x, q, **options, float_dtype=float_dtype)
                if not lengths.sum()
                else memory.view(memory.empty(0), dtype, shape)
            )
    with world.step():
        memory.wait()
    world.agree()
    return memory.returned(found)


def _on_host(memory: Memory, q: Any) -> np.ndarray:
    is_array = arrays.library_of(q) is not None
    dtype = dtypes.describe(q.dtype) if is_array else dtypes.FLOAT64
    return as_kernels_take(np.array(memory.plain(q).tolist() if is_array else q, np.float64), dtype)


def _blended(memory: Memory, pairs: np.ndarray, dtype: Any, shares: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    """The bytes of each pair's quantile at its own share."""

    def quantiles_of(some_pairs: np.ndarray, own: np.ndarray) -> np.ndarray:
        table = memory.upload(some_pairs, dtype, (len(own), 2))
        library, kind = kind_of(table)
        q = memory.upload(own, "float64", own.shape) if library.device(kind.place).facts.has_float64 else own.tolist()
        results = memory.download(memory.bytes_of(statistics.quantile(table, q, axis=1, **options)))
        return results.reshape(len(own), len(own), -1)

    pairs = pairs.reshape(len(shares), -1)
    blended = blend(pairs, np.nan_to_num(shares), quantiles_of)
    if np.isnan(shares).any():  # Only a device's array may hold a NaN, and every device takes one of float32.
        nan = memory.upload(np.full(1, np.nan, np.float32), "float32", (1,))
        pair = memory.upload(pairs[0], dtype, (2,))
        blended[np.isnan(shares)] = memory.download(memory.bytes_of(statistics.quantile(pair, nan, **options)))
    return blended
