"""The command by which an owner measures a device."""

import importlib.util

import pytest

from benchmarks import tune_sort
from benchmarks.distributions import generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.sort import SortTuning, TileShape
from tests.sort.checks import check_sort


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
