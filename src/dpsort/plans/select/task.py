"""A selection as its paths see it. Mirrors sycl/select/task.hpp."""

from enum import IntEnum
from typing import Any, NamedTuple

from dpsort.dtypes import DType
from dpsort.plans.arguments import UNUSED, i64, u64, unsigned, unused
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.layout import IndexRows, IntegerRows, Rows, simplified
from dpsort.plans.plan import Address

_MAP_FIELDS = ("page_table", "page_size", "pages", "request_count", "requests", "offsets")


class Arrangement(IntEnum):
    ANY_ORDER = 0
    BEST_FIRST = 1
    BY_INDEX = 2
    LAST_ONLY = 3

    @property
    def is_sorted(self) -> bool:
        return self in (Arrangement.BEST_FIRST, Arrangement.BY_INDEX)


class Gaps(NamedTuple):
    """The items that lie between each two of a row's."""

    keys: int = 0
    values: int = 0
    indices: int = 0


class RowList(NamedTuple):
    """The segments that a launch takes: those listed, or else all of up to `longest` keys."""

    numbers: Address | None = None
    size: Address | None = None
    longest: int = 0
    shortest: int = 0

    @property
    def arguments(self) -> dict[str, Any]:
        longest = u64(self.longest) if self.longest else UNUSED
        return {"numbers": self.numbers or UNUSED, "count": self.size or UNUSED, "longest": longest}


class Client(NamedTuple):
    """What asks for order statistics, and takes them: see sycl/select/kth_value.hpp."""

    header: str
    type_name: str
    fields: dict[str, Any]
    requests: int = 1
    needs_indices: bool = True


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
    gaps: Gaps = Gaps()
    list: RowList = RowList()
    client: Client | None = None
    """With LAST_ONLY, it asks for order statistics and takes them. `k` is then only a typical one."""

    takes_outliers: bool = False
    """Its segments are those that are far longer than the mean, so they are likely few."""

    @property
    def jobs(self) -> int:
        """One for each request of each row."""
        return self.rows * (self.client.requests if self.client else 1)

    @property
    def longest(self) -> int:
        return self.list.longest or self.columns

    @property
    def any_client(self) -> Client:
        return self.client or Client("select/kth_value.hpp", "KthValue", {"rank": u64(self.k - 1)})

    @property
    def usual_length(self) -> int:
        """For choices of speed alone. Any one row may have all the columns."""
        return min(self.columns // self.rows, self.longest) if self.has_segments else self.columns

    @property
    def winners(self) -> int:
        """The most that a row has."""
        return min(self.k, self.longest)

    @property
    def map_arguments(self) -> dict[str, Any]:
        given = self.map or {}
        return given | unused(*(name for name in _MAP_FIELDS if name not in given))

    @property
    def arguments(self) -> dict[str, Any]:
        """An unused field is a constant zero, so the code for it is left out."""
        fields = {
            "order": self.order.arguments,
            "keys": self.keys,
            "rows": u64(self.rows),
            "columns": u64(self.columns),
            "k": u64(self.k),
            "arrangement": self.arrangement,
            "indices": self.indices,
            "values": self.values or Rows(),
            "padding": unsigned(self.order.radix_key.size, self.padding),
            "starts": self.starts,
            "ends": self.ends,
            "end_divisor": self.end_divisor if self.end_divisor > 1 else UNUSED,
            "hints": self.hints if self.hints.size else UNUSED,
            "hint_count": (self.hints.size and self.hint_count) or UNUSED,
            "map": self.map_arguments if self.map else UNUSED,
            "defers_map": self.defers_map or UNUSED,
            "counts_from_first": self.has_segments or UNUSED,
            "gaps": {name: i64(gap) if gap else UNUSED for name, gap in self.gaps._asdict().items()},
            "list": self.list.arguments,
        }
        return dict(simplified(fields))
