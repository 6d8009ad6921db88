"""Reduce-then-scan's shares, tiles and carries. A tile here has 1,024 keys, and a share at least 256."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from tests.sort.checks import check_argsort, check_sort, check_sort_by_key, check_sort_with_indices, random_items
from tests.support.planning import H100, Shaped, plan_on, with_compute_units
from tests.support.reference import assert_same_bits
from tests.support.tunings import SMALL_GPU, SMALL_SERIAL

METHOD = {"method": "reduce_then_scan"}
LONG_SHARES = replace(SMALL_GPU, least_share=5000)


@pytest.mark.parametrize("length", [1, 127, 129, 1023, 1024, 1025, 4999, 5001, 10_000, 12_049])
@pytest.mark.compiled_together
def test_lengths_around_steps_tiles_and_shares(device, length):
    with forced(LONG_SHARES):
        check_sort_with_indices(device, generate("uniform", length, "uint32"), **METHOD)


@pytest.mark.compiled_together
def test_every_distribution(device):
    """Rare digits are carried over many tiles, and common ones fill whole tiles."""
    with forced(LONG_SHARES):
        for number, name in enumerate((*DISTRIBUTIONS, *ADVERSARIES)):
            x = generate(name, 20_011, "uint32")
            check_sort_with_indices(device, x, descending=number % 2 == 1, **METHOD)
            check_argsort(device, x, index_dtype=("int32", "int64")[number % 2], **METHOD)


@pytest.mark.parametrize("shape", [(44_001,), (2, 30_001), (31, 1300), (700, 33)], ids=str)
def test_many_shares(device, shape, monkeypatch):
    """Rows of odd lengths start anywhere in a sector. One row has more shares than a group loads counts for at once."""
    with_compute_units(monkeypatch, 170)
    with forced(SMALL_GPU):
        check_sort_with_indices(device, generate("zipf", shape, "uint32"), **METHOD)


def test_a_digit_that_varies_in_one_late_share(device, monkeypatch):
    with_compute_units(monkeypatch, 170)
    x = np.full(170 * 256, 1 << 20, np.uint32)
    x[-300] = 0
    with forced(SMALL_GPU):
        check_argsort(device, x, **METHOD)


@pytest.mark.parametrize("bits", [(3, 11), (5, 5), (2, 21), (17, 32)], ids=str)
def test_a_range_of_bits_takes_two_launches_a_byte(device, bits):
    x = generate("uniform", (2, 7001), "uint32")
    with forced(LONG_SHARES):
        plan = dpsort.explain(dpsort.argsort, device.put(x), bits=bits, **METHOD)
        passes = max(-(-(bits[1] - bits[0]) // 8), 1)
        assert [each.kernel.name for each in plan.launches] == ["CountShares", "ScatterShares"] * passes
        check_argsort(device, x, bits=bits, **METHOD)

        keys, values = device.put(x), device.put(~x)
        dpsort.sort_by_key(keys, values, out=(keys, values), bits=bits, **METHOD)
    order = np.argsort(x >> bits[0] & (1 << bits[1] - bits[0]) - 1, stable=True)
    assert_same_bits(device.get(keys), np.take_along_axis(x, order, 1))
    assert_same_bits(device.get(values), np.take_along_axis(~x, order, 1))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("key_type", "value_type"),
    [("float32", None), ("float64", None), ("float16", "uint32"), ("bool", "uint64"), ("int64", "complex128")],
)
def test_other_widths(device, key_type, value_type):
    x = generate("nans_and_zeros" if "float" in key_type else "uniform", (3, 7001), key_type)
    with forced(LONG_SHARES):
        if value_type:
            check_sort_by_key(device, x, random_items(x.shape, value_type), **METHOD)
        else:
            check_sort(device, x, descending=True, **METHOD)


@pytest.mark.exhaustive
def test_with_no_carries(device):
    with forced(replace(LONG_SHARES, most_sector_items=1)):
        check_sort_with_indices(device, generate("zipf", (2, 12_001), "uint32"), **METHOD)


@pytest.mark.only("cuda")
@pytest.mark.parametrize("shape", [(450_001,), (1_700_000,), (5_000_001,), (3, 600_001), (150, 40_001)], ids=str)
def test_the_cards_own_tiles(device, shape):
    check_sort_with_indices(device, generate("nans_and_zeros", shape, "float32"), **METHOD)
    check_sort_with_indices(device, generate("zipf", shape, "int32"), bits=(3, 11))


def test_what_it_refuses():
    keys = Shaped((10**6,), "int32")
    with pytest.raises(ValueError, match="method 'reduce_then_scan' sorts on GPUs, with no segments"):
        plan_on(H100, dpsort.sort, keys, segments=Shaped((9,), "int32"), **METHOD)
    with forced(SMALL_SERIAL), pytest.raises(ValueError, match="on GPUs"):
        plan_on(H100, dpsort.sort, keys, **METHOD)
    with pytest.raises(ValueError, match="rows of up to 1073741824 keys"):
        plan_on(H100, dpsort.sort, Shaped((2**30 + 1,), "int32"), **METHOD)
