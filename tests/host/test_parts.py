"""Calls that don't fit give the bits of NumPy's reference, or for quantiles those of the call that fits."""

import itertools

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from tests.support.reference import assert_same_bits, stable_argsort, stable_lexsort, take

LENGTH = 30_011
TIES = generate("nans_and_zeros", LENGTH, "float32")
NUMBERS = generate("normal", LENGTH, "float32")
ORDERS = [{}, {"descending": True}, {"descending": True, "nan": "largest"}]
OFFSETS = {
    "short": np.arange(0, LENGTH, 7),
    "mixed, with items outside": np.array([5, 5, 9, 20_000, 20_000, 20_003, 21_000, 29_990], np.uint16),
    "one": np.array([3, LENGTH - 2]),
    "past both ends": np.array([-9, -1, 700, 2**40, 2**41]),
    "mostly empty": np.repeat([0, 100, LENGTH], 9000),
}


def assert_all_same(found, expected):
    for each, wanted in zip(found, expected, strict=True):
        assert_same_bits(each, wanted)


def winners(x, k, axis=-1, **order):
    indices = stable_argsort(x, axis, **{"descending": True, **order}).take(np.arange(k), axis)
    return take(x, indices, axis), indices


def padded_winners(x, start, end, k):
    values, indices = winners(x[start:end], min(k, end - start))
    padding = (0, k - len(values))
    return np.pad(values, padding, constant_values=-np.inf), np.pad(indices + start, padding, constant_values=-1)


class TestOneRow:
    @pytest.mark.parametrize("name", [*DISTRIBUTIONS, *ADVERSARIES])
    def test_each_distribution(self, in_parts, name):
        x = generate(name, LENGTH, "float32")
        order = stable_argsort(x)
        assert_same_bits(in_parts(dpsort.sort, x), take(x, order))
        assert_same_bits(in_parts(dpsort.argsort, x), order)
        assert_all_same(in_parts(dpsort.top_k, x, 50), winners(x, 50))
        assert_all_same(in_parts(dpsort.kth_value, x, 12_345), (x[order[12_345]], order[12_345]))

    @pytest.mark.parametrize("options", ORDERS, ids=str)
    def test_each_order(self, in_parts, options):
        order = stable_argsort(TIES, **options)
        found = in_parts(dpsort.sort_with_indices, TIES, index_dtype="int32", **options)
        assert_all_same(found, (take(TIES, order), order.astype(np.int32)))

    @pytest.mark.parametrize("dtype", ["bool", "int16", "int64", "complex128"])
    def test_each_width_of_key(self, in_parts, dtype):
        x = generate("uniform", LENGTH, "uint8") if dtype == "bool" else generate("sixteen_values", LENGTH, dtype)
        x = x.view(dtype)
        assert_same_bits(in_parts(dpsort.argsort, x, limit=250_000), stable_argsort(x))

    def test_times_put_nat_last(self, in_parts):
        x = generate("small_values", LENGTH, "int64").view("M8[s]")
        x[::7] = np.datetime64("NaT", "s")
        assert_same_bits(in_parts(dpsort.sort, x, limit=250_000), np.sort(x))

    @pytest.mark.parametrize("bits", [(3, 9), (60, 64), (5, 5)])
    def test_bits(self, in_parts, bits):
        x = generate("uniform", LENGTH, "int64")
        found = in_parts(dpsort.argsort, x, bits=bits, descending=True, limit=250_000)
        assert_same_bits(found, stable_argsort(x, bits=bits, descending=True))

    def test_values_with_further_axes_and_padding(self, in_parts):
        points = generate("uniform", (LENGTH, 3), "float32")
        records = generate("uniform", LENGTH, "int64").view(np.dtype("u1, u4", align=True))
        keys, values = in_parts(dpsort.sort_by_key, TIES, (points, records), limit=400_000)
        order = stable_argsort(TIES)
        assert_all_same((keys, *values), (take(TIES, order), points[order], take(records, order)))

    @pytest.mark.parametrize("join", [tuple, np.stack])
    def test_lexsort(self, in_parts, join):
        keys = [TIES, *(generate(name, LENGTH, "float32") for name in ("small_values", "sixteen_values"))]
        flags = [False, True, False]
        assert_same_bits(in_parts(dpsort.lexsort, join(keys), descending=flags), stable_lexsort(keys, -1, flags))

    def test_a_flattened_view_in_another_byte_order(self, in_parts, small_buffers):
        x = NUMBERS[:30_000].astype(">f4").reshape(100, 300).T[::-1]
        out = np.empty(2 * x.size, ">f4")[::2]
        assert in_parts(dpsort.sort, x, axis=None, out=out) is out
        assert_same_bits(out.astype("f4"), np.sort(NUMBERS[:30_000]))

    def test_the_least_memory_still_serves(self, in_parts):
        x = TIES[:6000]
        assert_same_bits(in_parts(dpsort.sort, x, limit=6000), take(x, stable_argsort(x)))

    @pytest.mark.parametrize("k", [1, 900, 9000, LENGTH])
    @pytest.mark.parametrize("arrangement", [True, "index", False])
    def test_top_k(self, in_parts, k, arrangement):
        expected = winners(TIES, k, descending=False)
        found = in_parts(dpsort.top_k, TIES, k, mode="smallest", sorted=arrangement, hint=np.arange(9))
        if arrangement is not True:
            expected = [take(each, expected[1].argsort()) for each in expected]
        if arrangement is False:
            found = [take(each, found[1].argsort()) for each in found]
        assert_all_same(found, expected)

    @pytest.mark.parametrize(("length", "k"), [(-3, 9), (25_000, 9), (2**40, 9), (20, 40_000), (25_000, 40_000)])
    def test_top_k_of_a_prefix(self, in_parts, length, k):
        found = in_parts(dpsort.top_k, NUMBERS, k, lengths=np.array(length))
        assert_all_same(found, padded_winners(NUMBERS, 0, np.clip(length, 0, LENGTH), k))

    @pytest.mark.parametrize("k", [0, 13_500, LENGTH - 1])
    def test_kth_value_among_ties(self, in_parts, k):
        index = stable_argsort(TIES, descending=True, nan="largest")[k]
        assert_all_same(in_parts(dpsort.kth_value, TIES, k, mode="largest", nan="largest"), (TIES[index], index))

    @pytest.mark.parametrize("kth", [0, [-1, 13_500, 13_500, 13_501, 7]], ids=str)
    def test_partitions(self, in_parts, kth):
        ranks, places = stable_argsort(TIES).argsort(), np.unique(np.ravel(kth) % LENGTH)
        order = (places.searchsorted(ranks) + places.searchsorted(ranks, "right")).argsort(stable=True)
        assert_same_bits(in_parts(dpsort.argpartition, TIES, kth), order)
        assert_same_bits(in_parts(dpsort.partition, TIES, kth), take(TIES, order))
        assert_same_bits(dpsort.argpartition(TIES, kth), order)

    @pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "nearest", "midpoint"])
    @pytest.mark.parametrize("nan", ["propagate", "omit"])
    def test_quantiles(self, in_parts, interpolation, nan):
        q, options = [0, 0.1, 0.5, 0.7, 1 / 3, 1], {"interpolation": interpolation, "nan": nan}
        found = in_parts(dpsort.quantile, TIES, q, **options)
        assert_same_bits(found, dpsort.quantile(TIES, q, **options))
        expected = (np.nanquantile if nan == "omit" else np.quantile)(TIES.astype("f8"), q, method=interpolation)
        np.testing.assert_allclose(found, expected, 1e-6)

    def test_many_quantiles_in_an_array(self, in_parts):
        q = np.linspace(0, 1, 300, dtype="f4").reshape(3, 100)
        found = in_parts(dpsort.quantile, NUMBERS, q, keepdims=True)
        assert_same_bits(found, dpsort.quantile(NUMBERS, q, keepdims=True))
        np.testing.assert_allclose(found, np.quantile(NUMBERS, q, keepdims=True), atol=1e-4)

    def test_the_median_of_integers_and_of_nans(self, in_parts):
        x = generate("zipf", LENGTH + 1, "int64")
        assert_same_bits(in_parts(dpsort.median, x, limit=200_000), np.median(x))
        assert np.isnan(in_parts(dpsort.median, np.full(LENGTH, np.nan, "f4"), nan="omit"))


@pytest.mark.parametrize(
    ("shape", "axis"), [((300, 100), 1), ((100, 300), 0), ((2, 3, 5000), 2), ((2, 50, 300), 1), ((2, 1, 15_000), -1)]
)
class TestRows:
    """The last shape's rows are each too long."""

    def test_sorts(self, in_parts, shape, axis):
        x, other = (each[:30_000].reshape(shape) for each in (TIES, NUMBERS))
        order = stable_argsort(x, axis)
        assert_same_bits(in_parts(dpsort.argsort, x, axis=axis), order)
        assert_all_same(in_parts(dpsort.sort_by_key, x, other, axis=axis), [take(a, order, axis) for a in (x, other)])
        found = in_parts(dpsort.lexsort, np.stack([other, x]), axis=axis)
        assert_same_bits(found, stable_lexsort([other, x], axis))

    def test_selections(self, in_parts, shape, axis):
        x = TIES[:30_000].reshape(shape)
        expected = winners(x, 8, axis)
        assert_all_same(in_parts(dpsort.top_k, x, 8, axis=axis, limit=50_000), expected)
        found = in_parts(dpsort.kth_value, x, 7, axis=axis, mode="largest", limit=50_000)
        assert_all_same(found, [each.take(7, axis) for each in expected])

    def test_flat_lengths(self, in_parts, shape, axis):
        x = NUMBERS[:30_000].reshape(shape)
        rows = np.moveaxis(x, axis, -1).reshape(-1, shape[axis])
        lengths = np.random.default_rng(0).integers(0, shape[axis], len(rows))
        found = in_parts(dpsort.top_k, x, 8, axis=axis, lengths=lengths, limit=50_000)
        expected = zip(*(padded_winners(row, 0, end, 8) for row, end in zip(rows, lengths, strict=True)), strict=True)
        assert_all_same([np.moveaxis(each, axis, -1).reshape(-1, 8) for each in found], map(np.stack, expected))

    @pytest.mark.parametrize("keepdims", [False, True])
    def test_quantiles(self, in_parts, shape, axis, keepdims):
        x, options = NUMBERS[:30_000].reshape(shape), {"axis": axis, "keepdims": keepdims}
        found = in_parts(dpsort.quantile, x, [0.2, 0.5], limit=50_000, **options)
        assert_same_bits(found, dpsort.quantile(x, [0.2, 0.5], **options))
        np.testing.assert_allclose(found, np.quantile(x, [0.2, 0.5], **options), atol=1e-6)


def test_a_median_over_axes_that_lie_apart(in_parts):
    x = NUMBERS[:30_000].reshape(100, 2, 150)
    assert_same_bits(in_parts(dpsort.median, x, axis=(0, 2), limit=50_000), np.median(x, (0, 2)))


@pytest.mark.parametrize("offsets", [*OFFSETS.values()], ids=[*OFFSETS])
class TestSegments:
    def test_sorts(self, in_parts, offsets):
        order, ends = np.arange(LENGTH), offsets.astype(int).clip(0, LENGTH)
        for start, end in set(itertools.pairwise(ends)):
            order[start:end] = start + stable_argsort(TIES[start:end])
        assert_all_same(in_parts(dpsort.sort_with_indices, TIES, segments=offsets), (take(TIES, order), order))
        assert_same_bits(in_parts(dpsort.argsort, TIES, segments=offsets), order)

    def test_top_k(self, in_parts, offsets):
        ends = offsets.astype(int).clip(0, LENGTH)
        pairs = list(itertools.pairwise(ends))
        of_each = {pair: padded_winners(NUMBERS, *pair, 4) for pair in set(pairs)}
        expected = map(np.stack, zip(*map(of_each.get, pairs), strict=True))
        assert_all_same(in_parts(dpsort.top_k, NUMBERS, 4, segments=offsets, limit=60_000), expected)


@pytest.mark.parametrize("offsets", [[], [7]], ids=str)
def test_no_segment_leaves_all_in_place(in_parts, offsets):
    found = in_parts(dpsort.sort_with_indices, TIES, segments=np.array(offsets, int), launches=False)
    assert_all_same(found, (TIES, np.arange(LENGTH)))


class TestTensors:
    @pytest.fixture
    def torch(self):
        return pytest.importorskip("torch")

    def test_a_type_that_numpy_lacks(self, in_parts, torch):
        x = torch.from_numpy(TIES).bfloat16()
        order = torch.from_numpy(stable_argsort(x.float().numpy()))
        values, indices = in_parts(dpsort.sort_with_indices, x)
        assert indices.equal(order)
        assert values.view(torch.int16).equal(x.view(torch.int16)[order])
        q = torch.tensor([0.25, 0.7], dtype=torch.bfloat16)
        found = in_parts(dpsort.quantile, x, q, nan="omit", limit=40_000)
        assert found.equal(dpsort.quantile(x, [0.25, 0.7], nan="omit"))

    def test_a_gradient(self, in_parts, torch):
        x = torch.from_numpy(NUMBERS).requires_grad_()
        in_parts(dpsort.top_k, x, 5).values.sum().backward()
        assert_same_bits(np.flatnonzero(x.grad), np.sort(winners(NUMBERS, 5)[1]))
