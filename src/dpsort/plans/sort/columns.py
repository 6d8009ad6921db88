"""What travels with the keys, and the buffers that both travel through."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.layout import IndexRows, Rows
from dpsort.plans.offsets import Offsets
from dpsort.plans.plan import Choice, bits_type, divide_up, round_up
from dpsort.plans.sort.gather import launch_gather, prepare_gather
from dpsort.plans.sort.task import RowSort
from dpsort.plans.structs import DIGIT_BITS
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.sort import TABLE

CARRIED_SIZES = (1, 2, 4, 8, 16)


class Column(NamedTuple):
    """Mirrors Column in sycl/sort/columns.hpp. Values with no source are indices."""

    size: int = 0
    output_size: int = 0
    source: Rows = Rows()
    output: Rows = Rows()
    alternate: Rows = Rows()


class ColumnSort(NamedTuple):
    """A sort of keys and at most one array of values."""

    order: KeyOrder
    rows: int
    length: int
    keys: Column
    values: Column
    keep_keys: bool
    in_place: bool
    segments: Offsets | None

    @property
    def total(self) -> int:
        return self.rows * self.length

    @property
    def type_names(self) -> tuple[str, str]:
        """The first two parameters of most kernels: the order and the value."""
        return self.order.type_name, bits_type(self.values.size)

    @property
    def digit_passes(self) -> int:
        return max(divide_up(self.order.bit_count, DIGIT_BITS), 1)

    @property
    def passes(self) -> int:
        """The most that a radix sort makes. In place, it must end in the buffer where it started."""
        return round_up(self.digit_passes, 2) if self.in_place else self.digit_passes

    @property
    def register_bytes(self) -> int:
        """What a key and its value take in registers, where nothing is narrower than 4."""
        return max(self.keys.size, 4) + (self.values.size and max(self.values.size, 4))

    @property
    def widens_values(self) -> bool:
        return self.values.output_size > self.values.size

    @property
    def arguments(self) -> dict[str, Any]:
        """Fills a Columns of sycl/sort/columns.hpp."""
        sizes = {"rows": u64(self.rows), "length": u64(self.length)}
        return {"keys": self.keys, "values": self.values, **sizes, "keep_keys": self.keep_keys}

    def with_buffers(self, builder: PlanBuilder, *, output: bool = True, alternate_length: int) -> "ColumnSort":
        """Adds an alternate buffer for each column, and with `output`, an output for keys that nobody asked for."""

        def scratch(column: Column, length: int) -> Rows:
            return builder.scratch_rows(self.rows, column.size * length) if column.size * length else Rows()

        keys = (
            self.keys._replace(output=scratch(self.keys, self.length)) if output and not self.keep_keys else self.keys
        )
        return self._replace(
            keys=keys._replace(alternate=scratch(keys, alternate_length)),
            values=self.values._replace(alternate=scratch(self.values, alternate_length)),
        )

    def with_buffers_for_passes(self, builder: PlanBuilder) -> "ColumnSort":
        """Keys that nobody asked for are written only by a radix sort's passes before the last."""
        return self.with_buffers(builder, output=self.passes > 2, alternate_length=self.length * (self.passes > 1))


def scratch_indices(builder: PlanBuilder, task: RowSort) -> IndexRows:
    size = _index_size(builder, task)
    return IndexRows(builder.scratch_rows(task.rows, size * task.length), wide=size == 8)


def _index_size(builder: PlanBuilder, task: RowSort) -> int:
    return 4 if task.length <= row_for(TABLE, builder.facts).narrow_index_limit else 8


def sort_columns(
    builder: PlanBuilder,
    task: RowSort,
    sort: Callable[[ColumnSort], Choice],
    carried_sizes: Collection[int] = CARRIED_SIZES,
) -> Choice:
    """Calls `sort` with the indices or the one payload. Other payloads are gathered afterwards, by sorted indices."""

    def sort_with(values: Column) -> Choice:
        size = task.order.key_size
        keys = Column(size, size, task.keys, task.sorted_keys or Rows())
        in_place = task.in_place or any(builder.is_overwritten(each.source.base) for each in (keys, values))
        keep_keys = task.sorted_keys is not None
        return sort(ColumnSort(task.order, task.rows, task.length, keys, values, keep_keys, in_place, task.segments))

    index_size = _index_size(builder, task)
    if task.indices is not None:
        return sort_with(
            Column(index_size, 8 if task.indices.wide else index_size, task.permutation, task.indices.rows)
        )
    if not task.payloads:
        return sort_with(Column())
    source, target = task.payloads[0]
    if len(task.payloads) == 1 and (size := source.dtype.size) in carried_sizes:
        return sort_with(
            Column(size, size, builder.read_rows(source, task.axis), builder.write_rows(target, task.axis))
        )
    gathers = [prepare_gather(builder, task, payload) for payload in task.payloads]
    indices = scratch_indices(builder, task)
    choice = sort_with(Column(index_size, index_size, output=indices.rows))
    for gather in gathers:
        launch_gather(builder, task.rows, task.length, gather, indices)
    return choice
