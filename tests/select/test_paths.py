"""Every path gives the contract's answer, with capacities small enough to overflow."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.dtypes import REAL_TYPES
from tests.select.checks import (
    LONG_PATHS,
    LONGEST_ROW,
    check_kth_value,
    check_top_k,
    each_path,
    hints_for,
    sampled_by,
    small_tuning,
)
from tests.support.debug import events_of
from tests.support.tunings import NEVER_COUNTING, SERIAL_GRID

SORTINGS = (False, True, "index")


@pytest.fixture(autouse=True)
def _small_tuning():
    with small_tuning():
        yield


def suite(length, dtype):
    """A row of each named distribution."""
    return np.stack([generate(name, length, dtype) for name in DISTRIBUTIONS])


@each_path
@pytest.mark.parametrize("sorted", SORTINGS)
@pytest.mark.compiled_together
def test_every_distribution(device, path, sorted):
    x = suite(LONGEST_ROW[path], "float32")
    for k in (200, 256) if path == "subgroup" else (1, 200, 512, 513, 3000):
        check_top_k(device, x, k, sorted=sorted, method=path)
    check_top_k(device, x, 200, sorted=sorted, mode="smallest", index_dtype="int64", method=path)
    check_top_k(device, x, 200, sorted=sorted, nan="largest", method=path)


@each_path
def test_kth_value(device, path):
    x = suite(LONGEST_ROW[path], "float32")
    for k in (199, 255) if path == "subgroup" else (0, 199, 511, 512, 3999):
        check_kth_value(device, x, k, method=path)
        check_kth_value(device, x, k, mode="largest", nan="largest", method=path)


@each_path
@pytest.mark.parametrize("name", REAL_TYPES)
@pytest.mark.exhaustive_for("gvr", "split_gvr", "team")
@pytest.mark.compiled_together
def test_every_key_type(device, path, name):
    # Compiling for the CPU device is slow, so there the types take turns over the paths.
    on_cpu = {"int64": ("subgroup", "gvr", "split_gvr", "team"), "bfloat16": ("gvr",), "uint8": ("gvr", "team")}
    if device.backend == "sycl" and path != "serial" and path not in on_cpu.get(name, ()):
        pytest.skip("run on GPUs alone")
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    if device.family == "turing" and dtype.itemsize == 8 and path == "serial":
        pytest.skip("the small tuning needs over 64 KB of local memory for such keys")
    x = suite(LONGEST_ROW[path], dtype)
    lengths = np.array([150, *[x.shape[1]] * (len(x) - 1)], np.int32)
    for mode, nan in [("largest", "last"), ("largest", "largest"), ("smallest", "last")]:
        with small_tuning():
            sorted = path in ("gvr", "subgroup")
            check_top_k(device, x, 200, mode=mode, nan=nan, sorted=sorted, lengths=lengths, method=path)


@each_path
@pytest.mark.parametrize("sorted", SORTINGS)
def test_ragged_rows(device, path, sorted):
    n = LONGEST_ROW[path]
    lengths = np.array([-1, 0, 1, 199, 200, 201, 511, 512, 513, n - 1, n, n + 1, -(2**63), 2**63 - 1])
    x = generate("nans_and_zeros", (len(lengths), n), "float32")
    with small_tuning():
        check_top_k(device, x, 200, lengths=lengths, sorted=sorted, method=path)
        if path != "subgroup":
            check_top_k(device, x, 600, lengths=lengths, sorted=sorted, mode="smallest", method=path)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"])
def test_lengths_of_any_integer_type(device, dtype):
    lengths = np.array([np.iinfo(dtype).min, 5, np.iinfo(dtype).max], dtype)
    check_top_k(device, generate("normal", (3, 900), "float32"), 20, lengths=lengths, method="gvr")


@each_path
def test_special_values_at_the_cutoff(device, path):
    specials = np.array([np.inf, -np.inf, np.nan, -np.nan, 0.0, -0.0, 1e-45, -1e-45], np.float32)
    random = np.random.default_rng(0)
    pairs = [(first, second) for first in specials for second in specials]
    x = np.array([np.where(random.random(LONGEST_ROW[path]) < 0.01, *pair) for pair in pairs], np.float32)
    for mode, nan in [("largest", "last"), ("largest", "largest"), ("smallest", "last")]:
        check_top_k(device, x, 200, mode=mode, nan=nan, method=path)


@each_path
@pytest.mark.parametrize("offset", [1, 2, 3])
def test_views_are_read_in_place(device, path, offset):
    x = generate("normal", (3, LONGEST_ROW[path] + 6), "float32")[:, offset:-6]
    assert dpsort.explain(dpsort.top_k, device.put(x), 200, method=path).copies == ()
    check_top_k(device, x, 200, method=path)


@pytest.mark.parametrize("path", ["gvr", "team"])
@pytest.mark.exhaustive
def test_no_hint_changes_the_result(device, path):
    x = suite(9001, "float32")
    shape = (len(x), 200)
    worst = np.argsort(x)[:, :200].astype(np.int32)
    for hint in [
        *(hints_for(x, 200, hit_rate) for hit_rate in (0, 0.5, 0.9, 1)),
        np.repeat(hints_for(x, 1, 1), 200, axis=1),
        np.repeat(hints_for(x, 100, 1), 2, axis=1),
        worst,
        np.full(shape, -1, np.int32),
        np.full(shape, 9001, np.int32),
        generate("uniform", shape, "int64"),
        generate("uniform", (len(x), 3000), "uint8"),
        np.zeros((len(x), 0), np.int32),
    ]:
        check_top_k(device, x, 200, hint=hint, method=path)


@pytest.mark.exhaustive
def test_good_hints_spare_a_read_and_repeated_ones_cost_a_guess(device):
    def events(k, hint):
        return events_of(check_top_k, device, x, k, hint=hint, sorted=True, method="gvr")

    x = generate("normal", (1, 9001), "float32")
    assert events(380, None)["kPartFiltered"] == 2  # The sample alone admits more than fit beside the inbox.
    assert events(380, hints_for(x, 380, 1))["kPartFiltered"] == 1
    repeated = np.full((1, 200), np.argsort(-x[0])[150], np.int32)
    assert [events(200, hint)["kGuessMissed"] for hint in (None, repeated)] == [0, 1]


def rows_built_to_fool_the_sample(device, k, path):
    n, index = 9001, np.arange(9001)
    noise = generate("normal", n, "float32")
    is_sampled = sampled_by(device, n, k, method=path)
    rows = [
        *(noise + bias * is_sampled for bias in (0, -0.7, 0.7, -100, 100, -2.5, 1.5)),
        *(np.sin(2 * np.pi * index / period) for period in (4, 64, n / 64)),
        noise + 10 * (abs(index - 4000) < 150),
        np.where(is_sampled, 0, 1),
    ]
    return np.array(rows, np.float32)


@pytest.mark.parametrize("path", ["gvr", "split_gvr"])
def test_rows_built_to_fool_the_sample(device, path):
    for k in (5, 100, 200, 400):
        check_top_k(device, rows_built_to_fool_the_sample(device, k, path), k, method=path)


@pytest.mark.parametrize("path", ["radix", "split_gvr", "split_radix"])
def test_many_winners_come_by_index_with_no_sort(device, path):
    x = suite(9001, "float32")
    plan = dpsort.explain(dpsort.top_k, device.put(x), 8000, sorted="index", method=path)
    assert all(launch.kernel.header.startswith("select/") for launch in plan.launches)
    check_top_k(device, x, 8000, sorted="index", method=path)
    check_top_k(device, x[:1], 8000, sorted=True, index_dtype="int64", method=path)


@pytest.mark.parametrize("form", [{}, NEVER_COUNTING, SERIAL_GRID], ids=["counting", "filtering", "cpu"])
@pytest.mark.parametrize("allowance", [0, 1 << 20])
def test_split_rows_with_and_without_room_for_their_winners(device, form, allowance):
    for k in (5, 1400, 4500, 8990):
        with small_tuning(**form, cache_allowance=allowance):
            x = np.concatenate([suite(9001, "float32"), rows_built_to_fool_the_sample(device, k, "split_gvr")])
            for sorted in SORTINGS:
                check_top_k(device, x, k, sorted=sorted, method="split_gvr")
            for row in (x, x[:1], x[-9:-8]):  # A lone row has several blocks even on a small device.
                check_kth_value(device, row, k, method="split_gvr")
                check_top_k(device, row, k, method="split_gvr")


@pytest.mark.parametrize(("form", "counts_first"), [({}, True), (NEVER_COUNTING, False)], ids=["counting", "filtering"])
@pytest.mark.exhaustive
def test_a_split_rows_guess_holds_unless_the_sample_misleads(device, form, counts_first):
    with small_tuning(**form, cache_allowance=0):
        fooling = rows_built_to_fool_the_sample(device, 4500, "split_gvr")[3:5]
        for x, missed in ((suite(9001, "float32"), 0), (fooling, 2)):
            events = events_of(check_top_k, device, x, 4500, method="split_gvr")
            assert events["kGuessMissed"] == missed
            assert (events["kPartCounted"] > 0) == counts_first


@pytest.mark.parametrize(("path", "k"), [("gvr", 200), ("split_gvr", 200), ("split_gvr", 400)])
def test_a_guess_that_cuts_a_run_of_ties_and_admits_exactly_k(device, path, k):
    """The rows have the same sample, all ties, and each has one more key ahead of those than the last."""
    n = 9001
    is_sampled = sampled_by(device, n, k, method=path)
    x = np.tile(is_sampled.astype(np.float32), (k, 1))
    for ahead, row in enumerate(x):
        row[np.flatnonzero(~is_sampled)[::-1][:ahead]] = 2
    for sorted in SORTINGS:
        check_top_k(device, x, k, sorted=sorted, method=path)


@pytest.mark.parametrize("path", ["split_gvr", "split_radix"])
@pytest.mark.exhaustive
def test_64_bit_indices(device, path):
    x = suite(9001, "float32")
    with small_tuning(narrow_index_limit=9001):
        assert "u64" in dpsort.explain(dpsort.top_k, device.put(x), 200, method=path).launches[0].kernel.parameters
        for k in (200, 8000):
            check_top_k(device, x, k, index_dtype="int64", method=path)
        check_kth_value(device, x, 4500, method=path)
        check_top_k(device, x, 8000, sorted="index", index_dtype="int64", method=path)


@pytest.mark.parametrize("path", LONG_PATHS)
@given(length=st.integers(1, 3000), seed=st.integers(0, 99), name=st.sampled_from(list(DISTRIBUTIONS)), data=st.data())
def test_any_length_and_k(device, path, length, seed, name, data):
    k = data.draw(st.integers(0, length) | st.just(length))
    sorted = data.draw(st.sampled_from(SORTINGS))
    check_top_k(device, generate(name, (2, length), "float32", seed), k, sorted=sorted, method=path)
