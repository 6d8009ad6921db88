"""Rows along any axis: read where they lie when they are short or k is small, and written in place."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.select.checks import small_tuning
from tests.select.test_short_rows import sharing_threads
from tests.support.calling import call_guarded
from tests.support.planning import H100, Shaped, plan_on
from tests.support.reference import assert_same_bits, stable_argsort, take


def keys(*shape):
    return generate("nans_and_zeros", int(np.prod(shape)), "float32").round(1).reshape(shape)


def check_along(place, x, k, axis, sorted=True, **options):
    best = np.take(stable_argsort(x, axis, descending=True), range(k), axis)
    best = best if sorted is True else np.sort(best, axis)
    models = [take(x, best, axis), best]
    values, indices = call_guarded(place, dpsort.top_k, [x, k], models, axis=axis, sorted=sorted, **options)
    if sorted is False:
        values, indices = take(values, np.argsort(indices, axis), axis), np.sort(indices, axis)
    assert_same_bits(indices, best)
    assert_same_bits(values, models[0])


def check_kth_along(place, x, k, axis, **options):
    index = np.take(stable_argsort(x, axis), [k], axis)
    models = [take(x, index, axis).squeeze(axis), index.squeeze(axis)]
    results = call_guarded(place, dpsort.kth_value, [x, k], models, axis=axis, **options)
    for result, model in zip(results, models, strict=True):
        assert_same_bits(result, model)


@pytest.mark.parametrize("shape", [(2, 9, 300), (3, 70, 37), (50, 40, 3), (2, 3001, 5), (2, 700, 45)], ids=str)
@pytest.mark.parametrize("k", [1, 9])
@pytest.mark.compiled_together
def test_threads_lie_across_the_rows(device, shape, k):
    with sharing_threads():
        for sorted in (True, False, "index"):
            check_along(device, keys(*shape), k, 1, sorted, method="lane")


@pytest.mark.parametrize("length", [33, 64])
@pytest.mark.compiled_together
def test_sub_groups_transpose_their_rows(device, length):
    x = keys(3, length, 7)
    for sorted in (True, False, "index"):
        check_along(device, x, 20, 1, sorted, method="subgroup")
    for k in (0, 17, length - 1):
        check_kth_along(device, x, k, 1, method="subgroup")


@pytest.mark.parametrize("step", [-1, 0, 3])
def test_keys_may_run_backwards_or_repeat(device, step):
    row = keys(600)
    x = np.lib.stride_tricks.as_strided(row[200:], (7, 64), (4, 4 * step))
    view = device.view(device.upload(row.view(np.uint8)), x.dtype, x.shape, x.strides, 800)
    for k, method in ((1, "lane"), (20, "subgroup")):
        assert dpsort.explain(dpsort.top_k, view, k, method=method).copies == ()
        indices = dpsort.top_k(view, k, method=method).indices
        assert_same_bits(device.get(indices), stable_argsort(x, descending=True)[:, :k])


@pytest.mark.parametrize(("method", "sorted"), [("on_chip", True), ("split_radix", True), ("split_radix", "index")])
@pytest.mark.exhaustive_for("split_radix")
def test_other_paths_copy_the_keys_and_stage_only_what_a_sort_writes(device, method, sorted):
    x = keys(2, 500, 3)
    with small_tuning():
        check_along(device, x, 40, 1, sorted, method=method)
        copies = dpsort.explain(dpsort.top_k, device.put(x), 40, axis=1, sorted=sorted, method=method).copies
    assert copies == (("x", "out", "out") if (method, sorted) == ("split_radix", True) else ("x",))


def test_a_sort_of_whole_rows_takes_copies(device):
    check_along(device, keys(2, 37, 3), 37, 1, method="sort")


def test_results_may_overwrite_the_keys(device):
    x = keys(9, 300)
    given, indices = device.put(x), device.junk(x.shape, np.int64)
    dpsort.top_k(given, 9, axis=0, out=(given, indices.array), method="lane")
    assert_same_bits(indices.read(), stable_argsort(x, 0, descending=True))
    assert_same_bits(device.get(given), take(x, indices.read(), 0))


@pytest.mark.parametrize(
    ("shape", "axis", "k", "kernels"),
    [
        ((32, 21, 512, 512), 1, 1, ["ThreadSelect"]),
        ((10_000_000, 3), 0, 1, ["ThreadSelect"] * 2),
        ((50_000, 4000), 0, 8, ["ThreadSelect"] * 2),
        ((50, 3000), 0, 20, ["WarpSelect"]),
        ((64, 2000, 100), 1, 100, ["WarpSelect"]),
    ],
)
def test_an_h100_makes_no_copy(shape, axis, k, kernels):
    plan = plan_on(H100, dpsort.top_k, Shaped(shape, "float32"), k, axis=axis)
    assert [each.kernel.name for each in plan.launches] == kernels
    assert plan_on(H100, dpsort.kth_value, Shaped(shape, "float32"), k - 1, axis=axis).copies == ()
