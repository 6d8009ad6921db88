"""Counts what the sorts execute on each emulated card. `python -m tests.intel.counts` prints docs/intel.md's tables."""

import collections
import itertools
from typing import NamedTuple

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.facts import LANES
from dpsort.plans.tuning.partition import Costs
from tests.intel.emulated import CARDS, shared_place
from tests.sort.checks import check_argsort, check_sort
from tests.support.planning import Shaped, plan_on
from tests.support.samples import LONG

LENGTHS = (200_000, 400_000)  # Their buckets fill the tiles that sort them well, and badly.
WORK = {
    "float32 `sort`": (check_sort, "normal", "float32"),
    "float32 `argsort`": (check_argsort, "normal", "float32"),
    "int64 `sort`": (check_sort, "uniform", "int64"),
}


class Cost(NamedTuple):
    instructions: float
    """For 32 keys."""
    bytes: float
    """Of global memory, read or written for each key."""
    launches: float

    def __str__(self):
        return f"{self.instructions:.0f}, {self.bytes:.0f}, {self.launches:g}"


def launches_of(card, check, x, **options):
    with pytest.MonkeyPatch.context() as patch:
        place = shared_place(card).taking_numpy_arrays(patch)
        check(place, x, **options)
        return place.gpu.counts


def sweeps_of(card, method):
    """Of uint32 keys that give each running group one tile, so that a kernel's start counts in full."""
    gpu = shared_place(card).gpu
    *_, sweep = plan_on(gpu.facts, dpsort.sort, Shaped((LONG,), "uint32"), method=method).launches
    last = sweep.kernel.parameters[-1]
    tile = sweep.kernel.threads * (last if sweep.kernel.explicit_simd else last.tile.items)
    x = generate("uniform", gpu.resident_groups * tile, "uint32")
    sweeps = launches_of(card, check_sort, x, method=method)[-4:]
    assert {each.kernel.type_name for each in sweeps} == {sweep.kernel.type_name}
    return sweeps, x.size


def sweep_instructions(card, method="onesweep"):
    sweeps, keys = sweeps_of(card, method)
    return np.mean([each.instructions for each in sweeps]) * LANES / keys


def esimd_ranking_step():
    """The instructions from one read of a thread's 16-bit counters to the next, in the unrolled loop that ranks."""
    (sweep, *_), keys = sweeps_of("pvc", "esimd")
    reads = [number for number, line in enumerate(sweep.lines) if "load.slm.d16u32" in line]
    steps = keys // LANES // int(sweep.executions[reads[0]])
    return float(np.mean(np.diff(reads[:steps])))


def sort_launches(card, work, method):
    check, distribution, dtype = WORK[work]
    calls = (launches_of(card, check, generate(distribution, length, dtype), method=method) for length in LENGTHS)
    return list(itertools.chain(*calls))


def cost(card, work, method):
    launches, keys = sort_launches(card, work, method), sum(LENGTHS)
    moved = sum(each.bytes_read + each.bytes_written for each in launches)
    return Cost(sum(each.instructions for each in launches) * LANES / keys, moved / keys, len(launches) / len(LENGTHS))


def costs_in_passes(card):
    """The instructions of the partition sort's steps, over those of one sweep of the same float32 keys."""
    totals = collections.Counter()
    for method in ("onesweep", "partition"):
        for each in sort_launches(card, "float32 `sort`", method):
            totals[method, each.kernel.name] += each.instructions
    scatters = totals["partition", "PartitionTiles"] + totals["partition", "PartitionSweep"]  # A second finds no keys.
    steps = (scatters, totals["partition", "OnChipSort"], totals["onesweep", "DigitHistogram"])
    return Costs(*(4 * step / totals["onesweep", "Sweep"] for step in steps))


def main():
    print("| card | sweep | partition pass | bucket sort | histogram |")
    for card in CARDS:
        print(f"| {card} | {sweep_instructions(card):.0f} |", *(f"{each:.1f} |" for each in costs_in_passes(card)))
    print(
        f"ESIMD on pvc: a sweep of {sweep_instructions('pvc', 'esimd'):.0f}, of which {esimd_ranking_step():.0f} rank"
    )
    print("| card | work | onesweep | partition |")
    for card, work in itertools.product(CARDS, WORK):
        print(f"| {card} | {work} | {cost(card, work, 'onesweep')} | {cost(card, work, 'partition')} |", flush=True)


if __name__ == "__main__":
    main()
