"""The ESIMD kernels as PVC's machine code: the ordinary sort tests, then what only these kernels have."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("dpctl", reason="needs the SYCL backend")

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.sort import TABLE
from tests.intel.emulated import EmulatedPlace, shared_place
from tests.intel.interpreter import KernelFault
from tests.sort import test_order as order
from tests.sort import test_values as values
from tests.sort import test_views as views
from tests.sort.checks import check_argsort, check_sort, check_sort_by_key, check_sort_with_indices, random_items
from tests.support.reference import assert_same_bits
from tests.support.tunings import SMALL_ESIMD

pytestmark = pytest.mark.exhaustive

TILE = 64 * 32
FORMS = {"sweeps": SMALL_ESIMD, "one group": replace(SMALL_ESIMD, on_chip_items=128)}


@pytest.fixture
def pvc(monkeypatch):
    return shared_place("pvc").taking_numpy_arrays(monkeypatch)


@pytest.fixture
def sweeps(pvc):
    with forced(SMALL_ESIMD):
        yield pvc


@pytest.fixture(params=FORMS)
def each_form(request, pvc, monkeypatch):
    monkeypatch.setitem(order.LENGTH, "esimd", 2 * TILE + 77)
    with forced(FORMS[request.param]):
        yield pvc


def kernels_for(x):
    return {launch.kernel.name for launch in dpsort.explain(dpsort.argsort, x, method="esimd").launches}


# One key type for each instance of the kernels.
@pytest.mark.parametrize("name", ["bool", "int8", "int16", "bfloat16", "int32", "float32", "uint64", "float64"])
def test_key_types(each_form, name):
    order.test_every_key_type(each_form, name, "esimd")


def test_distributions(each_form):
    order.test_every_distribution(each_form, "uint32", "esimd")


def test_bit_ranges(each_form):
    order.test_bit_ranges(each_form, "uint32", "esimd")


def test_hazards(each_form):
    hazards = order.TestHazards()
    hazards.test_nans_with_the_sign_bit_come_last(each_form, 4097, "esimd")
    hazards.test_zeros_keep_their_order_and_signs(each_form, "esimd")
    hazards.test_descending_is_stable(each_form, "esimd")
    hazards.test_descending_with_the_lowest_integer(each_form, "esimd")
    hazards.test_any_nonzero_byte_is_true(each_form, "esimd")


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128", "V3", "V6", "V12"])
def test_item_sizes(each_form, dtype):
    values.test_carried_item_sizes(each_form, dtype, "esimd")


def test_tuples_of_values_in_place(each_form):
    values.test_tuples_of_values(each_form, ("uint8", "complex128", "float32"), True, "esimd")


@pytest.mark.parametrize("overwritten", ["keys", "values", "swapped"])
def test_outputs_that_are_inputs(each_form, overwritten):
    values.test_outputs_that_are_inputs(each_form, "uint32", overwritten, "esimd")


@pytest.mark.parametrize("name", ["one element in", "heads of a fused projection", "rows backwards", "fortran order"])
def test_views(each_form, name):
    views.test_views_read_in_place(each_form, name, "esimd")


def test_narrow_keys_at_odd_addresses(each_form):
    for offset in range(4):
        check_sort_with_indices(each_form, random_items(TILE + 40, "int8")[offset:], method="esimd")


def test_lengths_around_chunks_and_tiles(each_form):
    for length in (1, 31, 32, 33, TILE - 1, TILE, TILE + 1, 2 * TILE):
        check_sort_with_indices(each_form, generate("uniform", length, "uint32"), index_dtype="int32", method="esimd")


def test_the_real_tuning_around_its_thresholds(pvc):
    assert kernels_for(np.zeros(8192, np.uint32)) == {"EsimdOnChipSort"}
    assert kernels_for(np.zeros(8193, np.uint32)) >= {"EsimdHistogram", "EsimdSweep"}
    for length in (8192, 8193, 20_480, 41_001):
        x = generate("uniform", length, "uint32")
        check_sort(pvc, x, method="esimd")
        check_sort_by_key(pvc, x, random_items(length, "uint32"), descending=True, method="esimd")
    check_sort(pvc, np.full(41_001, 255, np.uint32) << (np.arange(41_001, dtype=np.uint32) == 9), method="esimd")


@pytest.mark.parametrize("in_place", [False, True])
def test_every_set_of_skipped_passes(sweeps, in_place):
    masks = [sum(0xFF << 8 * byte for byte in range(4) if chosen >> byte & 1) for chosen in range(16)]
    x = generate("uniform", (16, TILE + 9), "uint32") & np.array(masks, np.uint32)[:, None]
    keys = x.copy()
    out = (keys if in_place else np.empty_like(x), np.empty(x.shape, np.int64))
    dpsort.sort_with_indices(keys, out=out, method="esimd")
    assert_same_bits(out[0], np.sort(x))
    assert_same_bits(out[1], np.argsort(x, stable=True))


# A patience of 300 outlasts the relaxed spins. The interpreter runs three groups at a time, so waiting can't help.
@pytest.mark.parametrize("patience", [0, 300])
@pytest.mark.parametrize("tile_order", ["reverse", "shuffled", "launch"])
def test_hostile_tile_orders(sweeps, tile_order, patience):
    with forced(replace(TABLE["pvc"], tile_order=tile_order, patience=patience)):
        check_sort_with_indices(sweeps, generate("uniform", 9 * TILE + 5, "uint32"), method="esimd")
        check_argsort(sweeps, generate("zipf", (2, 4 * TILE), "uint32"), method="esimd")


def test_64_bit_counts_and_indices(sweeps):
    wide = replace(TABLE["pvc"], narrow_count_limit=0, narrow_index_limit=0, tile_order="shuffled", patience=3)
    with forced(wide):
        check_argsort(sweeps, generate("uniform", (2, 4 * TILE + 1), "uint32"), method="esimd")


@pytest.mark.parametrize(
    ("old", "new"),
    [("indices), slots, from, exists", "indices), slots, slots, exists"), (" + WordFor<Value>(tile_.begin())", "")],
    ids=["one group", "sweeps"],
)
def test_first_use_refuses_a_device_that_sorts_wrongly(monkeypatch, old, new):
    EmulatedPlace("pvc", (old, new)).taking_numpy_arrays(monkeypatch)
    x = np.array([2, 1], np.uint32)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="known keys wrongly on Intel"):
            dpsort.sort(x, out=x, method="esimd")
    assert x.tolist() == [2, 1]


def test_the_check_runs_once(sweeps, monkeypatch):
    x = generate("uniform", 100, "uint32")
    check_argsort(sweeps, x, method="esimd")
    monkeypatch.setattr("dpsort.engine.esimd_check.check_esimd", lambda *_: pytest.fail("checked again"))
    check_argsort(sweeps, x[1:], method="esimd")


def test_status_words_in_the_l1_would_be_caught(monkeypatch):
    edit = ("L1<esimd::cache_hint::uncached>", "L1<L2 == esimd::cache_hint::cached ? L2 : esimd::cache_hint::uncached>")
    EmulatedPlace("pvc", edit).taking_numpy_arrays(monkeypatch)
    with pytest.raises(KernelFault, match="groups share global memory through the L1"):
        dpsort.sort(np.array([2, 1], np.uint32), method="esimd")
