"""Shapes, strides and layout copies, on every array library."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.tuning import copy, forced
from tests.sort.checks import METHODS, check_sort, check_sort_by_key, check_sort_with_indices
from tests.support.reference import assert_same_bits, stable_argsort, take

each_method = pytest.mark.parametrize("method", METHODS)
BLOCK = generate("nans_and_zeros", (6, 3, 5, 70), "float32")

READ_IN_PLACE = {
    "leading columns": (BLOCK.reshape(-1, 70)[:, :33], -1),
    "one element in": (BLOCK.reshape(-1)[1:2000], 0),
    "heads of a fused projection": (BLOCK[:, 1:2, :4, 3:67], -1),
    "rows backwards": (BLOCK[::-1, 0], -1),
    "broadcast rows": (np.broadcast_to(BLOCK[0, 0, 0], (4, 70)), -1),
    "fortran order": (BLOCK[0, 0].T, 0),
    "unit stride in the middle": (BLOCK[0].transpose(0, 2, 1), 1),
    "flattened": (BLOCK[0], None),
}
COPIED = {
    "first axis": (BLOCK, 0),
    "middle axis": (BLOCK, 2),
    "every other": (BLOCK[..., ::2], -1),
    "backwards": (BLOCK[0, 0, :, ::-1], -1),
    "broadcast along the axis": (np.broadcast_to(BLOCK[0, 0, :, :1], (5, 9)), -1),
    "three row strides": (BLOCK[::2, ::2, ::2], -1),
    "flattened with gaps": (BLOCK[0, :, :, :9], None),
    "unaligned": (BLOCK.reshape(-1).view(np.uint8)[1:801].view(np.float32), 0),
}


def check_new_results(place, x, axis, method):
    result = dpsort.sort_with_indices(place.put(x), axis=axis, method=method)
    order = stable_argsort(x, axis)
    assert_same_bits(place.get(result.indices), order)
    assert_same_bits(place.get(result.values), take(x, order, axis))


@each_method
@pytest.mark.parametrize("name", READ_IN_PLACE)
def test_views_read_in_place(place, name, method):
    x, axis = READ_IN_PLACE[name]
    check_new_results(place, x, axis, method)
    if place.name != "numpy":
        plan = dpsort.explain(dpsort.sort_with_indices, place.put(x), axis=axis, method=method)
        assert plan.copies == ()
        assert "StridedCopy" not in str(plan)


@each_method
@pytest.mark.parametrize("name", COPIED)
def test_views_copied_once(place, name, method):
    x, axis = COPIED[name]
    check_new_results(place, x, axis, method)
    check_sort_by_key(place, x, x, axis=axis, method=method)
    if place.name != "numpy":
        assert dpsort.explain(dpsort.sort, place.put(x), axis=axis, method=method).copies.count("x") == 1


each_copy = pytest.mark.parametrize("family", ["cpu", "hopper"])


@each_copy
@pytest.mark.exhaustive_for("uint8", "float64")
@pytest.mark.parametrize("dtype", ["float32", "uint8", "float64"])
def test_copies_of_every_proportion(device, family, dtype):
    """Patches that hold whole lines or parts of them, a few lines or the most, and lines from several dimensions."""
    cases = [((300, 301), 0), ((9000, 3), 0), ((2, 9000), 0), ((128, 33), 0), ((700, 3, 5), 1), ((4, 129, 2, 9), 1)]
    with forced(copy.TABLE[family]):
        for shape, axis in cases:
            check_sort(device, generate("normal", shape, dtype), axis=axis)
        with_gaps = [(generate("normal", shape, dtype)[:, 1::2], 1) for shape in ((3, 9001), (21, 701), (999, 7))]
        for x, axis in [*COPIED.values(), *with_gaps]:
            check_new_results(device, x, axis, "auto")


@each_copy
def test_a_copy_of_many_dimensions(device, family):
    x = generate("normal", (3,) * 6 + (40,), "float32")[::2, ::2, ::-1, ::2, ::2, ::2]
    with forced(copy.TABLE[family]):
        check_new_results(device, x, 2, "auto")


@each_method
@pytest.mark.parametrize("shape", [(), (0,), (1,), (0, 5), (5, 0), (5, 1), (1, 1, 1)])
def test_degenerate_shapes(place, shape, method):
    x = generate("normal", shape, "float32")
    for axis in (-1, 0, None):
        check_new_results(place, x, axis, method)
        check_sort_with_indices(place, x, axis=axis, method=method)


@each_method
def test_strided_out_leaves_its_gaps(place, method):
    x = generate("normal", (4, 100), "float32")
    memory = place.junk((4, 200), np.float32)
    gaps = memory.read()[:, 1::2]
    dpsort.sort(place.put(x), out=memory.array[:, ::2], method=method)
    assert_same_bits(memory.read()[:, ::2], np.sort(x))
    assert_same_bits(memory.read()[:, 1::2], gaps)


@each_method
@pytest.mark.parametrize("axis", [0, 1])
def test_in_place_on_part_of_a_matrix(place, axis, method):
    expected = generate("normal", (40, 100), "float32")
    whole = place.put(expected)
    part = whole[:, 10:60]
    assert dpsort.sort(part, axis=axis, out=part, method=method) is part
    expected[:, 10:60].sort(axis)
    assert_same_bits(place.get(whole), expected)


def test_interleaved_views_do_not_count_as_overlapping(place):
    host = generate("normal", (8, 100), "float32")
    whole = place.put(host)
    dpsort.sort(whole[:, :50], out=whole[:, 50:])
    assert_same_bits(place.get(whole), np.hstack([host[:, :50], np.sort(host[:, :50])]))


@pytest.mark.only("numpy")
def test_other_byte_order_and_read_only(place):
    x = generate("normal", 100, "float32").astype(">f4")
    x.flags.writeable = False
    assert_same_bits(dpsort.sort(x), np.sort(x).astype("=f4"))
    assert_same_bits(dpsort.sort(x, out=np.empty_like(x)), np.sort(x))
