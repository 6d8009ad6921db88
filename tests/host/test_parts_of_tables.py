"""In parts: sorts with `lengths`, quantiles of segments and of times, and the functions that are refused."""

import itertools

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.host.test_parts import LENGTH, NUMBERS, OFFSETS, TIES, assert_all_same
from tests.support.reference import assert_same_bits, stable_argsort, take


@pytest.mark.parametrize(
    ("shape", "lengths"),
    [((30_000,), -3), ((30_000,), 25_000), ((30_000,), 2**40), ((2, 15_000), [9, 14_000]), ((300, 100), range(300))],
    ids=str,
)
def test_sorts_of_prefixes(in_parts, shape, lengths):
    x, lengths = TIES[:30_000].reshape(shape), np.array(lengths)
    order = np.broadcast_to(np.arange(shape[-1]), shape).copy()
    for row in np.ndindex(shape[:-1]):
        prefix = x[row][: max(lengths[row], 0)]
        order[row][: len(prefix)] = stable_argsort(prefix)
    keys, values = x.copy(), NUMBERS[:30_000].reshape(shape)
    launches = lengths.max() > 0
    assert_same_bits(in_parts(dpsort.argsort, x, lengths=lengths, launches=launches), order)
    found = in_parts(dpsort.sort_by_key, keys, values, lengths=lengths, out=(keys, values.copy()), launches=launches)
    assert_all_same(found, (take(x, order), take(values, order)))


@pytest.mark.parametrize("offsets", [*OFFSETS.values()], ids=[*OFFSETS])
def test_quantiles_of_segments(in_parts, offsets):
    pairs, q = list(itertools.pairwise(offsets.astype(int).clip(0, LENGTH))), [0.2, 0.5]
    of_each = {(a, b): np.quantile(NUMBERS[a:b], q) if a < b else [np.nan] * 2 for a, b in set(pairs)}
    found = in_parts(dpsort.quantile, NUMBERS, q, segments=offsets)
    np.testing.assert_allclose(found, np.transpose([*map(of_each.get, pairs)]), atol=1e-6)
    assert_same_bits(found, dpsort.quantile(NUMBERS, q, segments=offsets))
    assert_same_bits(in_parts(dpsort.median, NUMBERS, segments=offsets), found[1])


def test_quantiles_of_times(in_parts):
    x = np.random.default_rng(0).permutation(np.arange(-90_000, 0, 3)).view("m8[s]")
    assert_same_bits(in_parts(dpsort.median, x, limit=200_000), np.median(x))
    assert_same_bits(in_parts(dpsort.quantile, x, [0.3, 0.5], limit=200_000), np.quantile(x, [0.3, 0.5]))
    x[::7] = np.timedelta64("NaT", "s")
    assert np.isnat(in_parts(dpsort.median, x, limit=200_000))
    assert_same_bits(in_parts(dpsort.median, x, nan="omit", limit=200_000), np.median(x[~np.isnat(x)]))


@pytest.mark.parametrize(("name", "arrays"), [("searchsorted", 2), ("isin", 2), ("rankdata", 1), ("group_by", 1)])
def test_the_other_functions_are_refused(monkeypatch, name, arrays):
    monkeypatch.setenv("DPSORT_MEMORY_LIMIT", "50000")
    with pytest.raises(MemoryError, match=r"needs \d+ bytes on .+, and \d+ are free, .*; only sorts, selections"):
        getattr(dpsort, name)(*[generate("uniform", LENGTH, "int32")] * arrays)
