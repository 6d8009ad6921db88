"""The draws: their distribution, and all that they may and may not depend on."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import chisquare

import dpsort
from dpsort import sampling
from dpsort.backends import source
from dpsort.plans.tuning import forced, select
from dpsort.plans.tuning.select import RowTile
from tests.sampling import reference
from tests.sampling.test_filters import LONG, MIXED, floats, mixed_settings, rows_of
from tests.support.tunings import has_clusters

pytestmark = pytest.mark.xdist_group("sampling")

SIGNIFICANCE = 1e-4


def draws(place, row, count, seed=5, **settings):
    logits = place.view(place.upload(row.view(np.uint8)), row.dtype, (count, len(row)), (0, row.itemsize), 0)
    return place.get(sampling.sample(logits, seed=seed, **settings))


def p_value(tokens, probabilities, cells=24):
    """Tokens are pooled, from the likeliest on, into cells of about equal probability."""
    assert probabilities[tokens].all()
    order = np.argsort(-probabilities, stable=True)[: np.count_nonzero(probabilities)]
    cell = np.zeros(len(probabilities), int)
    starts = (np.cumsum(probabilities[order]) - probabilities[order]) * cells
    cell[order] = np.unique(starts.astype(int), return_inverse=True)[1]
    expected = np.bincount(cell, probabilities) * len(tokens)
    return chisquare(np.bincount(cell[tokens], minlength=len(expected)), expected).pvalue


@pytest.mark.parametrize(
    ("kind", "length", "settings"),
    [
        pytest.param("flat", 300, {"top_k": 200, "top_p": 0.8}, marks=pytest.mark.exhaustive),
        pytest.param("flat", 300, {"top_k": 100, "min_p": 0.1}, marks=pytest.mark.exhaustive),
        ("tied", 300, {"top_p": 0.45}),  # The cut is inside a bin, so many first draws miss.
        ("tied", 300, {"top_p": 0.8}),  # The same for draws by columns.
        ("flat", LONG, {"top_p": 0.9}),
        ("crowded", LONG, {"top_p": 0.5}),
    ],
)
def test_the_draws_follow_the_probabilities(device, kind, length, settings):
    (row,) = rows_of(kind, 1, length)
    tokens = draws(device, row, 20_000 if length < LONG else 1500, **settings)
    assert p_value(tokens, reference.probabilities(row, **settings)) > SIGNIFICANCE


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("peaked", {}),
        ("peaked", {"temperature": 1.05}),
        ("flat", {"top_k": 20, "top_p": 0.8, "temperature": 0.7}),
        ("flat", {"min_p": 0.2}),
    ],
)
def test_a_draw_that_is_never_rejected_inverts_the_running_probability(device, kind, settings):
    """Filtered tokens lie best first. All of a short row lie by index, and take the generator's second stream."""
    (row,) = rows_of(kind, 1, 300)
    order, stream = (
        (np.argsort(-row, stable=True), 0) if settings.keys() & {"top_k", "min_p"} else (np.arange(len(row)), 2**32)
    )
    probabilities = reference.probabilities(row, **settings)
    through = np.cumsum(probabilities[order])[np.argsort(order)]
    tokens = draws(device, row, 2000, **settings)
    uniform = np.array([reference.philox(5, 0, stream + number)[0] / 2**64 for number in range(len(tokens))])
    assert (uniform <= through[tokens] + reference.ROUNDING).all()
    assert (uniform >= through[tokens] - probabilities[tokens] - reference.ROUNDING).all()
    assert p_value(tokens, probabilities) > SIGNIFICANCE


@pytest.mark.parametrize(("length", "offset"), [(5003, 1), (2**20 + 7, 3)])
def test_a_draw_by_columns_is_the_token_at_its_running_mass(device, length, offset):
    """Few tokens weigh anything, and all the same. Some lie outside the row's whole vectors."""
    heavy = np.array([0, 1, 2, 1025, 2050, 4097, length - 1024, length - 2, length - 1])
    row = np.full(offset + length, -np.inf, np.float32)
    row[offset + heavy] = 0
    logits = device.view(device.upload(row.view(np.uint8)), row.dtype, (40, length), (0, 4), 4 * offset)
    in_order = heavy[np.argsort(heavy % 1024, stable=True)]
    expected = [in_order[reference.philox(5, 0, 2**32 + number)[0] * len(heavy) >> 64] for number in range(40)]
    assert device.get(sampling.sample(logits, seed=5)).tolist() == expected
    assert set(expected) == set(heavy)


def test_a_biased_sampler_is_noticed():
    (row,) = rows_of("peaked", 1, 300)
    tokens = np.random.default_rng(0).choice(len(row), 20_000, p=reference.probabilities(row, temperature=1.05))
    assert p_value(tokens, reference.probabilities(row)) < SIGNIFICANCE


def token_among_4096_equal_ones(seed, step, row):
    column, place = divmod(reference.philox(seed, step, 2**32 + row)[0] >> 52, 4)
    return column + 1024 * place


def test_the_generator_is_philox(device):
    assert reference.philox(0, 0, 0) == (0xE169C58D_6627E8D5, 0x9B00DBD8_BC57AC4C)  # Its authors' known answer.
    for seed, step in ((0, 0), (2**64 - 1, 2**40 + 3), (-77, 9), (np.uint64(2**63 + 1), 2**64 - 1)):
        tokens = draws(device, np.zeros(4096, np.float32), 5, seed=seed, step=step)
        assert tokens.tolist() == [token_among_4096_equal_ones(int(seed) % 2**64, step, row) for row in range(5)]


def test_a_rows_token_is_its_own_whatever_the_batch(place):
    logits, settings = rows_of("flat", len(MIXED), LONG), mixed_settings()
    seeds = np.arange(len(MIXED), dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    order = np.random.default_rng(0).integers(0, len(MIXED), 200)  # More rows than an H100 has compute units.
    arrays = {name: place.put(each[order]) for name, each in {**settings, "seed": seeds}.items()}
    tokens = place.get(sampling.sample(place.put(logits[order]), step=place.put(np.array(7)), **arrays))
    for token, row in zip(tokens[:40], order, strict=False):
        own = {name: each[row].item() for name, each in settings.items()}
        assert place.get(sampling.sample(place.put(logits[row]), seed=int(seeds[row]), step=7, **own)) == token


@pytest.mark.parametrize("kind", ["flat", "tied", "crowded", "masked"])
@pytest.mark.exhaustive_for("tied", "crowded", "masked")
def test_a_cluster_gives_the_bits_that_one_block_gives(device, kind):
    logits, own = device.put(rows_of(kind, len(MIXED), LONG)), select.TABLE[device.family]
    settings = {name: device.put(each) for name, each in mixed_settings().items()}
    if not has_clusters(device):
        pytest.skip("needs clusters")

    def results(blocks):
        with forced(replace(own, cluster_shares={blocks: 1.0})):
            assert dpsort.explain(sampling.probs, logits).path == ("team" if blocks > 1 else "group")
            return [device.get(each(logits, **settings)) for each in (partial(sampling.sample, seed=3), sampling.probs)]

    for blocks in (2, 16) if device.backend == "cuda" else (2,):
        assert all(map(np.array_equal, results(blocks), results(1)))


def test_rows_that_share_a_seed_differ_by_their_number_among_those(device):
    logits = device.put(np.zeros((2, 3, 4096), np.float32))
    tokens = device.get(sampling.sample(logits, seed=device.put(np.array([4, 9])), index_dtype="int64"))
    assert tokens.tolist() == [[token_among_4096_equal_ones(seed, 0, row) for row in range(3)] for seed in (4, 9)]


@pytest.mark.exhaustive
def test_draws_at_the_ends_of_their_range_with_another_tile(device, monkeypatch):
    """The generator is replaced by one that gives its seed. No other test has this tile, so none gets this kernel."""
    rigged = "#pragma once\nnamespace dpsort { struct RandomWords { u64 first, second; };\n"
    rigged += "inline RandomWords philox(u64 key, u64, u64) { return {key, key}; } }"
    read, tile = source._read, RowTile(512, 2400)
    logits = rows_of("flat", len(MIXED), LONG)
    settings = {name: device.put(each) for name, each in mixed_settings().items()}
    expected = device.get(sampling.probs(device.put(logits), **settings))
    monkeypatch.setattr(source, "_read", lambda path: rigged.splitlines() if path.stem == "philox" else read(path))
    with forced(replace(select.TABLE["cpu"], sampling_tiles=(tile, tile))):
        assert np.array_equal(device.get(sampling.probs(device.put(logits), **settings)), expected)
        for seed, last in ((0, 0), (2**64 - 1, 1)):
            assert draws(device, floats(0, -np.inf)[0], 1, seed=seed).tolist() == [0]
            assert draws(device, floats(2, 2, 2, -1e9)[0], 1, seed=seed, top_p=0.5).tolist() == [last]
