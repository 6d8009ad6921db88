"""Calls whose kernels are compiled for GPUs that aren't here. Every combination of them would take hours."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import dpsort
from dpsort import attention, moe, sampling
from dpsort.backends.source import entries_of
from dpsort.distributed.local_sorts import _indices_in_whole
from dpsort.distributed.search import _count_ranks
from dpsort.frontends.dispatch import public
from dpsort.ops import selection
from dpsort.plans.tuning import forced, row_for, select, sort
from dpsort.statistics import quantile_backward
from tests.support.planning import Shaped, plan_on

_kth_or_nan = public(selection._kth_or_nan, __name__)

LONG = 1 << 24
KEY_TYPES = ("float32", "bool", "uint8", "int16", "float16", "int32", "int64", "float64", "complex64")
"""One for each order that kernels are specialised on."""
VALUE_TYPES = ("uint8", "uint16", "uint32", "uint64", "complex128")


class Call(NamedTuple):
    function: object
    arguments: tuple
    options: dict

    def plan(self, facts):
        return plan_on(facts, self.function, *self.arguments, **self.options)


def call(function, *arguments, **options):
    return Call(function, arguments, options)


def floats(*shape):
    return Shaped(shape, "float32")


_LOGITS = floats(4096, 256)
_IN_SEGMENTS = {"segments": Shaped((1000,), "int32"), "method": "partition"}
DEEPSEEK_ROUTING = call(moe.route, _LOGITS, 8, score="sigmoid", bias=floats(256), groups=8, top_groups=4)

FAMILIES = {
    "sort": [
        call(dpsort.sort, floats(200_000)),
        call(dpsort.sort, floats(200_000), method="onesweep"),
        call(dpsort.sort, floats(200_000), method="partition"),
        call(dpsort.argsort, Shaped((1 << 20,), "float16")),
        call(dpsort.argsort, Shaped((30_000,), "uint8")),
        call(dpsort.sort_by_key, floats(LONG), (floats(LONG), floats(LONG)), **_IN_SEGMENTS),
        call(dpsort.sort, floats(50_000, 2), axis=0, method="merge"),
        call(dpsort.sort, Shaped((LONG,), "int16")),
        call(dpsort.sort, Shaped((9,), "complex128")),
        call(dpsort.sort, floats(8 * LONG), method="partition"),
    ],
    "select": [
        call(dpsort.top_k, floats(100_000, 8), 2),
        call(dpsort.top_k, floats(100_000, 8), 5),
        call(dpsort.top_k, floats(1000, 100), 8),
        call(dpsort.top_k, floats(100_000, 3), 1, axis=0),
        call(dpsort.kth_value, floats(100, 1000), 50, axis=0),
        call(dpsort.top_k, floats(1, 200_000), 50, sorted=False),
        call(dpsort.top_k, floats(200_000), 50, segments=Shaped((99,), "int32")),
        call(dpsort.kth_value, floats(1000, 20_000), 7000),
        call(dpsort.top_k, floats(1, LONG), LONG // 2, sorted="index"),
        call(dpsort.top_k, Shaped((9,), "complex128"), 8),
        call(dpsort.top_k, floats(1000, 100_000), 512, method="gvr"),
        call(dpsort.top_k, floats(1, LONG), 2000, lengths=Shaped((1,), "int32"), method="split_gvr"),
        call(
            attention.decode_top_k,
            floats(1, LONG),
            Shaped((1,), "int32"),
            9,
            page_table=Shaped((1, 9), "int32"),
            sorted=True,
        ),
    ],
    "router": [
        DEEPSEEK_ROUTING,
        call(moe.route, floats(4096, 8), 2),
        call(moe.route_backward, floats(4096, 8), _LOGITS, Shaped((4096, 8), "int32")),
        call(moe.aux_scores_backward, _LOGITS, _LOGITS),
        call(moe.aux_loss, _LOGITS, floats(256), 8),
        call(moe.aux_loss_backward, 1.0, _LOGITS, floats(256), 8),
        call(moe.route, _LOGITS, 8, groups=8, top_groups=4, group_score="logits"),
        call(moe.aux_loss, _LOGITS, floats(256), 8, total_tokens=Shaped((), "int64")),
        call(moe.aux_loss_backward, 1.0, _LOGITS, floats(256), 8, total_tokens=floats()),
        call(moe.group_by_expert, Shaped((128, 8), "int32"), 256),
        call(moe.group_by_expert, Shaped((1001, 8), "int32"), 256),
    ],
    "sampling": [call(sampling.sample, floats(8, 151_936), seed=0), call(sampling.sample, floats(8, 50), seed=0)],
    "statistics": [
        call(dpsort.median, floats(9, 1000), axis=0),
        call(_kth_or_nan, floats(1000, 9)),
        call(dpsort.quantile, floats(LONG), (0.25, 0.5, 0.75)),
        call(dpsort.quantile, floats(9, 1000), tuple(step / 20 for step in range(20)), axis=1),
        call(quantile_backward, floats(), floats(9)),
        call(dpsort.argpartition, floats(LONG), 5),
        call(dpsort.argpartition, floats(9), 5),
        call(dpsort.unique, floats(4 * LONG), size=9, return_inverse=True),
        call(dpsort.unique, Shaped((LONG,), "float16"), size=9, return_inverse=True),
        call(_count_ranks, floats(1, 9), Shaped((1, 1, 4), "int64"), 0, 8),
        call(_indices_in_whole, *[Shaped((9,), "int32")] * 2, Shaped((2, 2), "int64")),
    ],
    "tables": [
        call(dpsort.searchsorted, floats(99), floats(9)),
        call(dpsort.searchsorted, floats(LONG), floats(LONG)),
        call(dpsort.rankdata, floats(99)),
        call(dpsort.unique, floats(99, 2), axis=0, size=9),
    ],
}
"""Together they launch every kernel but the CPU's and the ESIMD ones."""
ESIMD = [call(dpsort.argsort, floats(length), method="esimd") for length in (100, LONG)]


def plain_calls(dtype):
    """Sorts, argsorts, top-k and routing with no options, at sizes that reach each tile."""
    lengths = [round(10 ** (step / 8)) for step in range(8, 73)]
    for function, length in itertools.product((dpsort.sort, dpsort.argsort), lengths):
        yield from (call(function, Shaped((rows, length), dtype)) for rows in (1, max(LONG // length, 1)))
    for rows, length, k in itertools.product((1, 1000), lengths[:48:2], (1, 50, 200, 2048)):
        yield call(dpsort.top_k, Shaped((rows, length), dtype), min(k, length))
    if dtype == "float32":
        yield DEEPSEEK_ROUTING
        yield from (
            call(moe.route, floats(4096, experts), k) for experts, k in ((8, 2), (128, 8), (512, 10), (2304, 36))
        )


def _rare_calls(dtype):
    keys = Shaped((LONG,), dtype)
    for length, value_type in itertools.product((50, 1000, 100_000, LONG), VALUE_TYPES):
        yield call(dpsort.sort_by_key, Shaped((length,), dtype), Shaped((length,), value_type))
    yield from (call(dpsort.argsort, keys, method=method) for method in ("onesweep", "partition"))
    yield call(dpsort.top_k, Shaped((1, LONG), dtype), 2000, lengths=Shaped((1,), "int32"))
    for experts, k in ((60, 2), (256, 40), (2304, 200)) if dtype == "float32" else ():
        logits = floats(64, experts)
        yield call(moe.route_dense, logits, k)
        yield call(moe.route_backward, floats(64, k), logits, Shaped((64, k), "int32"))
        yield call(moe.route_dense_backward, logits, logits, Shaped(logits.shape, "bool"))
        yield call(moe.aux_scores_backward, logits, logits)


def _huge_calls(dtype):
    keys = Shaped((2**32 + 5,), dtype)
    return call(dpsort.sort, keys), call(dpsort.argsort, keys), call(dpsort.top_k, keys, 9)


def entries_for(facts, calls):
    return entries_of(*(each.plan(facts) for each in calls))


def one_of_each_kernel(facts, calls):
    return list({(entry.kernel.name, entry.kernel.headers): entry for entry in entries_for(facts, calls)}.values())


def covering(entries, already=()):
    """A few entries that, with those `already` built, have each value of each kernel's template parameters."""

    def values(entry):
        return {(entry.kernel.name, *each) for each in enumerate(entry.kernel.parameters or [None])}

    met, chosen = set().union(*map(values, already)), []
    while entries := [entry for entry in entries if values(entry) - met]:
        chosen.append(max(entries, key=lambda entry: len(values(entry) - met)))
        met |= values(chosen[-1])
    return chosen


def all_entries(facts, key_types=KEY_TYPES, *, huge=True):
    kinds = (plain_calls, _rare_calls, *[_huge_calls] * huge)
    calls = [each for dtype in key_types for kind in kinds for each in kind(dtype)]
    return entries_for(facts, [*itertools.chain(*FAMILIES.values()), *calls])


def on_chip_entries(facts):
    """A float32 kernel for every on-chip tile of the device's tuning rows that its local memory can hold."""
    sorting, plans = row_for(sort.TABLE, facts), []
    for tile in sorting.on_chip_tiles:
        with forced(replace(sorting, on_chip_tiles=(tile,))):
            plans.append(plan_on(facts, dpsort.sort, floats(1000, tile.size), method="on_chip"))
    selecting = row_for(select.TABLE, facts)
    for tile in selecting.row_tiles:
        with forced(replace(selecting, row_tiles=(tile,))):
            plans.append(plan_on(facts, dpsort.top_k, floats(1000, 2000), 9, method="on_chip"))
    plans += [plan_on(facts, sampling.sample, floats(rows, 5000), seed=0) for rows in (1, 1000)]
    return entries_of(*plans)
