"""Quantiles of a row that no device holds whole: the two items around each, and a call on just those pairs."""

from collections.abc import Callable

import numpy as np

from dpsort.dtypes import DType
from dpsort.plans.statistics.requested_ranks import as_written

_PAIRS_PER_CALL = 256
_ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda place: place,
    "midpoint": lambda place: (np.floor(place) + np.ceil(place)) / 2,
    "lower": np.floor,
    "higher": np.ceil,
    "nearest": np.rint,
}


def as_kernels_take(q: np.ndarray, dtype: DType) -> np.ndarray:
    """For float64 copies of a `dtype`'s numbers. A subnormal one is 0, and one out of range is NaN."""
    if dtype.size < 8:
        q = np.where(abs(q) < np.finfo(np.float32).tiny, 0, q)
    fractions = np.where(q < np.finfo(np.float64).tiny, 0, as_written(q, dtype.name))
    return np.where((q >= 0) & (q <= 1), fractions, np.nan)


def places_around(
    q: np.ndarray, numbers: np.ndarray, length: int, interpolation: str, nan: str
) -> tuple[np.ndarray, np.ndarray]:
    """`[rows, q, 2]` places, and the shares of the way between them. A row whose result is NaN gets its last key."""
    exact = _ROUNDINGS[interpolation](np.nan_to_num(q) * (numbers[:, None] - 1.0))
    has_result = (numbers > 0) & ((numbers == length) | (nan == "omit"))
    exact = np.where(has_result[:, None], exact, length - 1)
    shares = np.where(np.isnan(q), np.nan, exact - np.floor(exact))
    return np.stack([np.floor(exact), np.ceil(exact)], -1).astype(np.int64), shares


def between_a_pair(interpolation: str) -> str:
    """The interpolation that gives a result of the same type, once `places_around` has done the rounding."""
    return "linear" if interpolation in ("linear", "midpoint") else "lower"


def blend(
    pairs: np.ndarray, shares: np.ndarray, quantiles_of: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Each pair's quantile at its own share: the diagonal of `quantiles_of`, which gives each pair's at each share."""
    found = []
    for first in range(0, len(shares), _PAIRS_PER_CALL):
        own = slice(first, first + _PAIRS_PER_CALL)
        diagonal = np.arange(len(shares[own]))
        found.append(quantiles_of(pairs[own], shares[own])[diagonal, diagonal])
    return np.concatenate(found)
