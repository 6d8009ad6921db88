"""Onesweep's tiles, passes and lookback, in each tuning and under hostile schedules."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.sort import TABLE
from tests.sort.checks import (
    check_argsort,
    check_sort,
    check_sort_with_indices,
    small_tunings,
)
from tests.support.debug import events_of
from tests.support.reference import assert_same_bits
from tests.support.tunings import EPILOGUE_GPU, SMALL_GPU, SMALL_SERIAL


def tile_size_for(x):
    sweep = dpsort.explain(dpsort.argsort, x, method="onesweep").launches[-1]
    return sweep.words[sweep.fields.index("tables.tile_size")]


@pytest.mark.parametrize("family", ["hopper", "sycl-gpu"])
@pytest.mark.exhaustive
def test_gpu_tunings_around_tile_edges(device, family):
    with forced(TABLE[family]):
        tile = tile_size_for(device.put(np.zeros(9, np.float32)))
        for length in (tile - 1, tile, tile + 1, 7 * tile + 33):
            check_sort_with_indices(device, generate("nans_and_zeros", length, "float32"), method="onesweep")
            check_argsort(device, generate("uniform", length, "float32"), method="onesweep")


@pytest.mark.exhaustive
def test_gpu_tuning_of_keys_alone(device):
    with forced(TABLE["hopper"]):
        for distribution in ("uniform", "and_of_three", "timestamps"):
            check_sort(device, generate(distribution, 100_003, "uint32"), method="onesweep")


@pytest.mark.parametrize(
    ("tuning", "method"),
    [(SMALL_SERIAL, "onesweep"), (SMALL_GPU, "onesweep"), (SMALL_GPU, "reduce_then_scan")],
    ids=["serial", "gpu", "reduce_then_scan"],
)
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.compiled_together
def test_every_set_of_skipped_passes(device, tuning, method, in_place):
    # Each row varies in other bytes, so the rows of one call take different routes through the buffers.
    masks = [sum(0xFF << 8 * byte for byte in range(4) if chosen >> byte & 1) for chosen in range(16)]
    x = generate("uniform", (16, 1500), "uint32") & np.array(masks, np.uint32)[:, None] | np.uint32(0x01010101)
    with forced(tuning):
        keys, indices = device.put(x), device.junk(x.shape, np.int64)
        sorted_keys = keys if in_place else device.junk(x.shape, x.dtype).array
        dpsort.sort_with_indices(keys, out=(sorted_keys, indices.array), method=method)
        check_argsort(device, x, method=method)
    assert_same_bits(device.get(sorted_keys), np.sort(x))
    assert_same_bits(indices.read(), np.argsort(x, stable=True))


@pytest.mark.compiled_together
def test_constant_digits_cost_no_pass(device):
    x = device.put(generate("uniform", 70_000, "uint32") & 0x00FF0000)
    scratch_bytes = dpsort.explain(dpsort.sort, x, method="onesweep").scratch_bytes
    workspace = device.junk(scratch_bytes, np.uint8)
    dpsort.sort(x, workspace=workspace.array, method="onesweep")
    # One pass goes straight to the result, so the alternate copy of the keys is never written.
    assert np.count_nonzero(workspace.read() != 0xA5) <= scratch_bytes - x.nbytes < x.nbytes / 5


@small_tunings
@pytest.mark.parametrize("tile_order", ["reverse", "shuffled", "launch"])
def test_any_tile_order_with_no_patience(device, tuning, tile_order):
    with forced(replace(tuning, tile_order=tile_order, patience=0)):
        check_sort_with_indices(device, generate("uniform", 512 * 13 + 5, "uint32"), method="onesweep")
        check_argsort(device, generate("zipf", (3, 512 * 5), "uint32"), method="onesweep")


@pytest.mark.only("sycl")
@pytest.mark.exhaustive
def test_only_a_thread_out_of_patience_counts_an_earlier_tile(device):
    units = device.put(np.zeros(1, np.int32)).sycl_device.max_compute_units
    x = generate("uniform", 512 * 4 * units, "uint32")  # More tiles than run at once.
    for tile_order, patience in (("ticket", 2**63), ("reverse", 0)):
        with forced(replace(SMALL_SERIAL, tile_order=tile_order, patience=patience)):
            events = events_of(check_argsort, device, x & 0xFF, method="onesweep")
        assert (events["kTileRecounted"] > 0) == (patience == 0)


@pytest.mark.only("cuda")
@pytest.mark.parametrize("tile_order", ["reverse", "shuffled"])
@pytest.mark.parametrize("patience", [0, 1000])
def test_hostile_order_with_more_tiles_than_fit_the_gpu(device, tile_order, patience):
    with forced(replace(SMALL_GPU, tile_order=tile_order, patience=patience)):
        check_argsort(device, generate("uniform", 512 * 2500, "uint16"), method="onesweep")


@pytest.mark.only("sycl")
def test_reverse_order_hangs_without_the_fallback(device):
    script = """if True:
        import dataclasses, dpsort, dpnp
        from tests.support.tunings import SMALL_SERIAL
        x = dpnp.arange(512 * 4 * dpnp.empty(0).sycl_device.max_compute_units, dtype="uint32")
        for patience in (0, 2**63):
            with dpsort.plans.tuning.forced(dataclasses.replace(SMALL_SERIAL, tile_order="reverse", patience=patience)):
                dpsort.argsort(x, method="onesweep").asnumpy()
            print("ended", flush=True)"""
    if not device.put(np.zeros(1, np.int32)).sycl_device.is_cpu:
        pytest.skip("a hung kernel could take a GPU's display with it")
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "ended\n"
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(3)
        finally:
            child.kill()


@small_tunings
@pytest.mark.exhaustive_for("gpu")
@pytest.mark.compiled_together
def test_64_bit_counts(device, tuning):
    x = generate("uniform", (2, 3000), "uint32")
    with forced(replace(tuning, narrow_count_limit=2999, tile_order="shuffled", patience=3)):
        assert "u64" in dpsort.explain(dpsort.argsort, device.put(x), method="onesweep").launches[-1].kernel.parameters
        check_argsort(device, x, method="onesweep")
        check_sort_with_indices(device, x, index_dtype="int32", method="onesweep")
        check_argsort(device, x.ravel(), segments=np.array([7, 2500, 6000]), method="onesweep")


@pytest.mark.parametrize(("method", "length"), [("onesweep", 600), ("on_chip", 50)])
def test_launches_do_not_grow_with_the_rows(device, method, length):
    few, many = (generate("uniform", (rows, length), "uint32") for rows in (2, 700))
    plans = [dpsort.explain(dpsort.argsort, device.put(x), method=method) for x in (few, many)]
    assert len(plans[0].launches) == len(plans[1].launches)
    check_argsort(device, many, method=method)


@pytest.mark.compiled_together
def test_64_bit_carried_indices(device):
    x = generate("uniform", 3000, "uint32")
    with forced(replace(SMALL_SERIAL, narrow_count_limit=0, narrow_index_limit=0)):
        check_argsort(device, x, method="onesweep")
        _, (first, _) = dpsort.sort_by_key(device.put(x), (device.put(x), device.put(x)), method="onesweep")
    assert_same_bits(device.get(first), np.sort(x))


@pytest.mark.compiled_together
def test_the_histograms_last_group_chooses_the_passes(device):
    with forced(EPILOGUE_GPU):
        for name in ("uniform", "small_values", "all_equal"):
            x = generate(name, 30_001, "uint32")
            assert len(dpsort.explain(dpsort.sort, device.put(x), method="onesweep").launches) == 6
            check_sort(device, x, method="onesweep")
