"""A selection as its paths see it. Mirrors sycl/select/task.hpp."""

from enum import IntEnum
from typing import Any, NamedTuple

from dpsort.dtypes import DType
from dpsort.plans import structs
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.layout import IndexRows, IntegerRows, Rows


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
        del fields["dtype"]
        return fields
