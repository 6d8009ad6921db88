"""Where `unique` writes. Mirrors sycl/statistics/unique_results.hpp."""

from typing import Any, NamedTuple

from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import IndexRows, Operand, Rows, simplified


class UniqueResults(NamedTuple):
    size: int
    pads: bool
    values: Rows
    firsts: IndexRows
    inverse: IndexRows
    counts: IndexRows
    total: IndexRows

    @staticmethod
    def of(builder: PlanBuilder, outputs: dict[str, Operand], pads: bool) -> "UniqueResults":
        """`outputs` has "values" and "total", and any of "firsts", "inverse" and "counts"."""
        written = {name: builder.write_rows(each, None) for name, each in outputs.items() if each.size}
        wide = outputs["total"].dtype.size == 8
        integers = (IndexRows(written.get(name, Rows()), wide) for name in ("firsts", "inverse", "counts", "total"))
        return UniqueResults(outputs["values"].size, pads, written.get("values", Rows()), *integers)

    @property
    def has_firsts(self) -> bool:
        return self.firsts.rows.base != 0

    @property
    def has_inverse(self) -> bool:
        return self.inverse.rows.base != 0

    @property
    def arguments(self) -> dict[str, Any]:
        return {**simplified(self._asdict()), "size": u64(self.size)}
