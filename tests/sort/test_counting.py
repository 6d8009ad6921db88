"""The counting sort of 8- and 16-bit integers."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.sort import TABLE
from tests.sort.checks import check_sort
from tests.support.planning import H100, Shaped, plan_on
from tests.support.reference import assert_same_bits


@pytest.mark.parametrize("family", ["cpu", "hopper"])
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
@pytest.mark.compiled_together
def test_every_distribution(device, family, dtype):
    with forced(TABLE[family]):
        for number, name in enumerate(DISTRIBUTIONS):
            check_sort(device, generate(name, 70_001, dtype), descending=number % 2 == 0, method="counting")


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_short_and_unaligned_rows_in_place(device, dtype):
    for length in (1, 15, 16, 17, 1001):
        x = generate("uniform", (3, length + 3), dtype)
        x[0, 1:3] = np.iinfo(dtype).min, np.iinfo(dtype).max
        whole = device.put(x)
        dpsort.sort(whole[:, 1:-2], out=whole[:, 1:-2], method="counting")
        x[:, 1:-2].sort()
        assert_same_bits(device.get(whole), x)


@pytest.mark.compiled_together
def test_64_bit_counts(device):
    with forced(replace(TABLE["cpu"], narrow_count_limit=0)):
        check_sort(device, generate("normal", 5000, "int8"), method="counting")


@pytest.mark.parametrize(
    ("function", "dtype", "options"),
    [
        (dpsort.sort, "bool", {}),
        (dpsort.sort, "float16", {}),
        (dpsort.sort, "uint32", {}),
        (dpsort.sort, "uint16", {"bits": (0, 8)}),
        (dpsort.argsort, "uint8", {}),
    ],
)
def test_only_where_equal_keys_have_equal_bits(function, dtype, options):
    assert plan_on(H100, dpsort.sort, Shaped((1 << 24,), "int16")).path == "counting"
    assert plan_on(H100, function, Shaped((1 << 24,), dtype), **options).path != "counting"
    with pytest.raises(ValueError, match="method 'counting' sorts"):
        plan_on(H100, function, Shaped((1 << 24,), dtype), method="counting", **options)
