"""A selection as its paths see it. Mirrors sycl/select/task.hpp."""

from enum import IntEnum
from typing import Any, NamedTuple

from dpsort.dtypes import DType
from dpsort.plans import structs
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.layout import IndexRows, IntegerRows, Rows, simplified


class Arrangement(IntEnum):
    ANY_ORDER = 0
    BEST_FIRST = 1
    BY_INDEX = 2
    LAST_ONLY = 3

    @property
    def is_sorted(self) -> bool:
        return self in (Arrangement.BEST_FIRST, Arrangement.BY_INDEX)


class RowSelect(NamedTuple):
    dtype: DType
    order: KeyOrder
    keys: Rows
    rows: int
    columns: int
    k: int
    arrangement: Arrangement
    indices: IndexRows
    values: Rows | None = None
    padding: int = 0
    starts: IntegerRows = IntegerRows()
    ends: IntegerRows = IntegerRows()
    hints: IntegerRows = IntegerRows()
    hint_count: int = 0
    end_divisor: int = 1
    map: dict[str, Any] | None = None
    """The fields in use of a PositionMap of sycl/select/position_map.hpp."""
    defers_map: bool = False
    has_segments: bool = False
    """The rows are parts of one row, from whose start their indices count."""

    @property
    def usual_length(self) -> int:
        """For choices of speed alone. Any one row may have all the columns."""
        return self.columns // self.rows if self.has_segments else self.columns

    @property
    def winners(self) -> int:
        """The most that a row has."""
        return min(self.k, self.columns)

    @property
    def candidate_bytes(self) -> int:
        """The size of a key with a 32-bit index."""
        return structs.candidate_bytes(4, self.dtype.size)

    def arguments(self) -> dict[str, Any]:
        fields = self._asdict() | {"order": self.order.arguments, "values": self.values or Rows()}
        # A field that isn't set is a constant zero, so the code for it is left out.
        optional = {
            "end_divisor": self.end_divisor * (self.end_divisor > 1),
            "hints": self.hints.size and self.hints,
            "hint_count": self.hints.size and self.hint_count,
            "map": self.map,
            "defers_map": self.defers_map,
            "counts_from_first": self.has_segments,
        }
        always = {name: each for name, each in fields.items() if name not in (*optional, "dtype", "has_segments")}
        return dict(simplified(always | {name: each for name, each in optional.items() if each}))
