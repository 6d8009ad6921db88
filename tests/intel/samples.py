"""One instance of each kernel, as a GPU's real plans launch it. Compiling every instance would take too long."""

from functools import partial

import dpsort
from dpsort import moe
from tests.support.planning import Shaped, entries_of, plan_on

LONG = 1 << 24


def floats(*shape):
    return Shaped(shape, "float32")


def _sort(plan):
    return [
        plan(dpsort.sort_by_key, floats(LONG), (floats(LONG), floats(LONG))),
        plan(dpsort.sort, floats(50_000, 2), axis=0, method="merge"),
        plan(dpsort.sort, Shaped((LONG,), "int16")),
        plan(dpsort.sort, Shaped((9,), "complex128")),
        plan(dpsort.sort, floats(8 * LONG), method="partition"),
        plan(dpsort.argsort, floats(LONG), segments=Shaped((1000,), "int32"), method="partition"),
    ]


def _select(plan):
    return [
        plan(dpsort.top_k, floats(1000, 100), 8),
        plan(dpsort.top_k, Shaped((9,), "complex128"), 8),
        plan(dpsort.top_k, floats(1000, 100_000), 512, method="gvr"),
        plan(dpsort.top_k, floats(1, LONG), 50_000, lengths=Shaped((1,), "int32"), method="split_gvr"),
    ]


def _router(plan):
    logits = floats(4096, 256)
    return [
        plan(moe.route, logits, 8, score="sigmoid", bias=floats(256), groups=8, top_groups=4),
        plan(moe.route_backward, floats(4096, 8), logits, Shaped((4096, 8), "int32")),
        plan(moe.aux_scores_backward, logits, logits),
        plan(moe.aux_loss, logits, floats(256), 8),
        plan(moe.aux_loss_backward, 1.0, logits, floats(256), 8),
    ]


def _esimd(plan):
    return [plan(dpsort.argsort, floats(length), method="esimd") for length in (100, LONG)]


FAMILIES = {"sort": _sort, "select": _select, "router": _router, "esimd": _esimd}


def sample_entries(family, facts):
    entries = entries_of(*FAMILIES[family](partial(plan_on, facts)))
    folders = ("sort/", "layout/") if family == "sort" else f"{family}/"
    wanted = (entry for entry in entries if entry.kernel.header.startswith(folders))
    return list({entry.kernel.name: entry for entry in wanted}.values())
