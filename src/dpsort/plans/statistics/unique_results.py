"""Where `unique` writes. Mirrors sycl/statistics/unique_results.hpp."""

from typing import Any, NamedTuple

from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import IndexRows, Operand, Rows, simplified


class UniqueResults(NamedTuple):
    size: int
    pads: bool = False
    values: Rows = Rows()
    firsts: IndexRows = IndexRows()
    inverse: IndexRows = IndexRows()
    counts: IndexRows = IndexRows()
    total: IndexRows = IndexRows()

    @staticmethod
    def of(builder: PlanBuilder, outputs: dict[str, Operand], size: int, pads: bool) -> "UniqueResults":
        """`outputs` has "total", and any of "values", "firsts", "inverse" and "counts"."""
        written = {name: builder.write_rows(each, None) for name, each in outputs.items() if each.size}
        wide = outputs["total"].dtype.size == 8
        integers = (IndexRows(written.get(name, Rows()), wide) for name in ("firsts", "inverse", "counts", "total"))
        return UniqueResults(size, pads, written.get("values", Rows()), *integers)

    @property
    def has_firsts(self) -> bool:
        return self.firsts.rows.base != 0

    @property
    def has_inverse(self) -> bool:
        return self.inverse.rows.base != 0

    @property
    def arguments(self) -> dict[str, Any]:
        return {**simplified(self._asdict()), "size": u64(self.size)}
