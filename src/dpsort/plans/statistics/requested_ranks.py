"""The places that a call wants in each sorted row. Mirrors sycl/statistics/requested_ranks.hpp."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from dpsort.dtypes import FLOAT_FORMATS
from dpsort.plans.arguments import NULL, Pointer, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Kernel, divide_up, round_up
from dpsort.plans.tuning.statistics import StatisticsTuning
from dpsort.plans.variables import float64_bits

Interpolation = Literal["linear", "lower", "higher", "nearest", "midpoint"]
INTERPOLATIONS: tuple[Interpolation, ...] = get_args(Interpolation)

_CONSTANTS_PER_LAUNCH = 128
_DECIMALS_AND_BITS = {"float32": (6, 24), "float16": (3, 11), "bfloat16": (2, 8)}


class RequestedRanks(NamedTuple):
    count: int  # type: ignore[assignment]
    only: int = 0
    list: Pointer = NULL
    format: int = FLOAT_FORMATS.index("float64")
    are_places: bool = False
    interpolation: int = 0
    omits_nan: bool = False

    @property
    def arguments(self) -> dict[str, Any]:
        return self._asdict() | {"only": u64(self.only)}


def as_written(q: Any, dtype: str) -> np.ndarray:
    """The float64 numbers that q of that type stand for. Mirrors float64_as_written."""
    exact = np.asarray(q, np.float64)
    if dtype not in _DECIMALS_AND_BITS:
        return exact
    decimals, bits = _DECIMALS_AND_BITS[dtype]
    decimal = np.round(exact, decimals)
    significand, exponent = np.frexp(decimal)
    return np.where(np.ldexp(np.rint(np.ldexp(significand, bits)), exponent - bits) == exact, decimal, exact)


def places(builder: PlanBuilder, given: Sequence[int]) -> RequestedRanks:
    return _of_words(builder, given)._replace(are_places=True)


def quantiles(
    builder: PlanBuilder, q: Operand | Sequence[float], interpolation: str, omits_nan: bool
) -> RequestedRanks:
    if isinstance(q, Operand):
        listed = builder.read_rows(q, None, preserve=True).base
        targets = RequestedRanks(q.size, list=listed, format=FLOAT_FORMATS.index(q.dtype.name))
    else:
        targets = _of_words(builder, [float64_bits(each) for each in q])
    return targets._replace(interpolation=INTERPOLATIONS.index(interpolation), omits_nan=omits_nan)


def launch_over_items(
    builder: PlanBuilder, tuning: StatisticsTuning, kernel: Kernel, items: int, per_thread: int = 1, **fields: Any
) -> None:
    """For a kernel whose threads stride over items."""
    groups = max(divide_up(items, kernel.threads * per_thread), 1)
    builder.launch(kernel, min(groups, builder.facts.compute_units * tuning.groups_per_unit), **fields)


def _of_words(builder: PlanBuilder, words: Sequence[int]) -> RequestedRanks:
    if len(words) == 1:
        return RequestedRanks(1, only=words[0])
    padded = [*map(u64, words), *[u64(0)] * (round_up(len(words), _CONSTANTS_PER_LAUNCH) - len(words))]
    listed = builder.scratch(8 * len(padded))
    kernel = Kernel("layout/constants.hpp", "WriteConstants", (_CONSTANTS_PER_LAUNCH,), 32)
    for first in range(0, len(padded), _CONSTANTS_PER_LAUNCH):
        builder.launch(kernel, 1, target=listed.plus(8 * first), words=padded[first : first + _CONSTANTS_PER_LAUNCH])
    return RequestedRanks(len(words), list=listed)
