"""The command by which an owner measures a device."""

import importlib.util
from types import SimpleNamespace

import pytest

from benchmarks import tune_sort
from benchmarks.distributions import generate
from dpsort.plans.tuning import esimd, forced
from dpsort.plans.tuning.sort import SortTuning, TileShape
from tests.sort.checks import check_sort


@pytest.mark.exhaustive
def test_it_prints_a_row_that_sorts(device, capsys):
    if device.backend == "cuda" and not all(map(importlib.util.find_spec, ("cupy", "torch"))):
        pytest.skip("on CUDA the benchmarks need CuPy and PyTorch")
    tune_sort.main(["--quick", "--power=17", f"--backend={device.backend}"])
    timings, printed = capsys.readouterr().out.split("# Measured on")
    assert (timings.count(" us\n"), timings.count("not run")) == (5, 0)
    (row,) = eval("{#" + printed + "}", {"SortTuning": SortTuning, "TileShape": TileShape}).values()
    with forced(row):
        check_sort(device, generate("uniform", 100_000, "uint32"), method="onesweep")


def test_only_a_clear_gain_displaces_the_row_at_hand():
    def time(candidate):
        if candidate == "too large":
            raise ValueError("it doesn't fit")
        return {"at hand": 100, "noise": 99, "gain": 90}[candidate]

    assert tune_sort.fastest("", ["at hand", "too large", "noise"], time) == "at hand"
    assert tune_sort.fastest("", ["at hand", "gain", "noise"], time) == "gain"


def test_esimd_tiles_are_tuned_entry_by_entry():
    def trial(size):
        return SimpleNamespace(name="", time=lambda row, _: 1 + abs(row.sweep_items[size] - 192))

    row = esimd.TABLE["pvc"]
    tuned = tune_sort.tune_table(row, "sweep_items", {4: trial(4), 24: trial(24)}, tune_sort.fewer_items, "esimd")
    assert tuned.sweep_items == {**row.sweep_items, 4: 192}
