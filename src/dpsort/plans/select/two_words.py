"""Selects complex128 keys by sorting their rows, since the selection kernels take ranks of one word."""

from functools import partial

from dpsort.dtypes import KEY_TYPES
from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Rows
from dpsort.plans.plan import Address, Kernel, divide_up
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.sort import lexical, plan_sort
from dpsort.plans.sort.columns import scratch_indices
from dpsort.plans.sort.task import RowSort

_THREADS = 256


def select_two_words(builder: PlanBuilder, task: RowSelect) -> None:
    whole = RowSort(task.order, task.rows, task.columns, None, task.keys)
    winners, k = scratch_indices(builder, whole), task.k
    if task.columns:
        with builder.passing_scratch():
            keys = lexical.narrow_keys(builder, whole, task.ends)
            lexical.argsort_by(builder, whole._replace(indices=winners), keys, partial(plan_sort, builder))

    index_type = KEY_TYPES["uint64" if winners.wide else "uint32"]
    if task.arrangement == Arrangement.BY_INDEX and task.columns:
        in_order = builder.scratch_rows(task.rows, task.winners * index_type.size)
        plan_sort(
            builder,
            RowSort(key_order(index_type, descending=False), task.rows, task.winners, None, winners.rows, in_order),
        )
        winners = IndexRows(in_order, winners.wide)
    elif task.arrangement == Arrangement.LAST_ONLY and isinstance(first := winners.rows.base, Address):
        winners, k = IndexRows(winners.rows._replace(base=first.plus((k - 1) * index_type.size)), winners.wide), 1
    builder.launch_striding(
        Kernel("select/complex_winners.hpp", "ComplexWinners", (_THREADS,), _THREADS),
        divide_up(task.rows * k, _THREADS),
        **{name: getattr(task, name) for name in ("keys", "ends", "indices")},
        **{name: u64(getattr(task, name)) for name in ("padding", "rows", "columns")},
        winners=winners,
        values=task.values or Rows(),
        k=u64(k),
    )
