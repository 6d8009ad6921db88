"""Inputs that broke other libraries, and realistic scores, in the tunings that GPUs really use."""

import ml_dtypes
import numpy as np
import pytest

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.select import TABLE
from tests.select.checks import LONG_PATHS, check_kth_value, check_top_k, each_path, hints_for, small_tuning


def hazard_rows(n):
    random = np.random.default_rng(1)
    normal = random.standard_normal(n)
    return np.array(
        [
            np.append(0.5, np.full(n - 1, -np.inf)),
            np.where(random.random(n) < 0.002, np.inf, normal),
            random.uniform(1.0, 1.245, n),
            np.full(n, 3.25),
            np.where(random.random(n) < 0.99, -np.inf, normal),
            normal.astype(ml_dtypes.bfloat16).astype(np.float32).round(),
            random.beta(2, 5, n),
            random.lognormal(0, 2, n),
            random.logistic(size=n),
            random.weibull(1.5, n),
        ],
        np.float32,
    )


@pytest.mark.parametrize("path", LONG_PATHS)
@pytest.mark.parametrize("n", [16_385, 70_688])
@pytest.mark.exhaustive
def test_long_hazards_in_the_h100_tuning(device, path, n):
    x = hazard_rows(n)
    if path == "serial" and device.backend == "cuda":
        pytest.skip("a CPU's path")
    with forced(TABLE["cpu" if path == "serial" else "hopper"]):
        for k in (3, 1024, 2048):
            check_top_k(device, x, k, method=path)
        check_top_k(device, x[3], 2048, sorted=path == "gvr", method=path)
        check_top_k(device, x, 2048, hint=hints_for(x, 2048, 0.5), method=path)


@pytest.mark.parametrize(("path", "n"), [("subgroup", 1000), ("on_chip", 4000)])
def test_short_hazards(device, path, n):
    with small_tuning():
        for sorted in (False, True):
            check_top_k(device, hazard_rows(n), 200, sorted=sorted, method=path)


@each_path
@pytest.mark.exhaustive_for("on_chip")
@pytest.mark.compiled_together
def test_no_real_value_stands_for_no_entry(device, path):
    x = device.put(np.array([0.5, -np.inf, -np.inf, -np.inf, -np.inf], np.float32))
    with small_tuning():
        assert device.get(dpsort.top_k(x, 3, method=path).indices).tolist() == [0, 1, 2]


@pytest.mark.compiled_together
def test_every_short_length(device):
    x = generate("normal", (257, 256), "float32").round(1)
    for k in (1, 8):
        check_top_k(device, x, k, lengths=np.arange(257), sorted=True, method="subgroup")


@pytest.mark.only("cuda")
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
@pytest.mark.parametrize("edge", [32, 64, 256, 1024, 2048, 4096, 6144, 8192, 16_384])
def test_auto_around_each_threshold(device, dtype, edge):
    for n in (edge - 1, edge, edge + 1):
        x = np.stack([generate(name, n, dtype) for name in DISTRIBUTIONS])
        for k in (8, n // 4, n):
            check_top_k(device, x, k, sorted=k != n // 4)
        check_kth_value(device, x, n // 2)
    check_top_k(device, np.tile(x, (25, 1)), n // 8, sorted=True)


@pytest.mark.only("cuda")
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_auto_on_one_long_row(device, name):
    x = generate(name, (1, 1_500_001), "float32")
    for method in ("auto", "team", "split_radix", "split_gvr"):
        check_top_k(device, x, 50, sorted=True, method=method)
        check_top_k(device, x, 90_000, sorted=True, method=method)
    check_kth_value(device, x, 750_000)


@pytest.mark.only("torch")
@pytest.mark.xdist_group("huge")
@pytest.mark.parametrize("length", [2**31 - 1, 2**31 + 1, 2**32, 2**32 + 5])
def test_rows_past_2_to_the_32(place, length):
    import torch

    x = torch.empty(length, dtype=torch.uint8, device="cuda").random_(0, 200)
    x[2**30 :: 2**24], x[-3], x[-1], x[12_345] = 250, 255, 255, 254
    ties = [index for index in range(2**30, length, 2**24) if index not in (length - 3, length - 1)]
    for method in ("auto", "radix"):
        assert dpsort.top_k(x, 50, method=method).indices.tolist() == [length - 3, length - 1, 12_345, *ties[:47]]
    assert dpsort.kth_value(x.fill_(7), length - 2).indices.item() == length - 2
    del x
    torch.cuda.empty_cache()
