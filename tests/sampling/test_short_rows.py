"""Rows that a lane group holds in registers."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import dpsort
from dpsort import sampling
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.short_rows import TABLE
from tests.sampling import reference, test_filters
from tests.sampling.test_draws import draws
from tests.sampling.test_filters import MIXED, mixed_settings, rows_of

pytestmark = pytest.mark.xdist_group("sampling")


def holding(*items):
    return forced(replace(TABLE["hopper"], sampling_items=items, crowding_rows=0))


@pytest.mark.parametrize("kind", ["flat", "peaked", "tied", "crowded", "masked"])
@pytest.mark.parametrize("length", [1, 4, 9, 64, 100, 512, 513, 1024])
def test_one_batch_mixes_every_setting(device, kind, length):
    logits, settings = rows_of(kind, len(MIXED), length), mixed_settings()
    settings["top_k"][settings["top_k"] == 2000] = 3
    with holding(16, 32):
        assert dpsort.explain(sampling.probs, device.put(logits)).path == "lane"
        reference.check_filters(device, logits, **settings)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_logits(device, dtype):
    reference.check_filters(device, rows_of("peaked", len(MIXED), 50, dtype), **mixed_settings())


def test_infinities_share_all_the_probability_and_zeros_keep_their_signs(device):
    logits = np.array([[1, np.inf, np.nan, np.inf], [-0.0, 0, -0.0, -np.inf], [np.nan, -np.inf] * 2], np.float32)
    assert reference.check_filters(device, logits, top_p=0.6) == [2, 2, 0]


@pytest.mark.parametrize("settings", [{}, {"top_k": 20, "top_p": 0.8, "temperature": 0.7}, {"min_p": 0.2}], ids=str)
@pytest.mark.parametrize("length", [5, 120])
def test_the_draw_inverts_the_running_probability_however_many_lanes_share_the_row(device, length, settings):
    (row,) = rows_of("tied", 1, length)
    probabilities = reference.probabilities(row, **settings)
    with holding(4, 32):
        tokens = draws(device, row, 1000, **settings)
    with holding(32, 32):
        assert np.array_equal(draws(device, row, 1000, **settings), tokens)
    uniform = np.array([reference.philox(5, 0, 2**32 + number)[0] / 2**64 for number in range(len(tokens))])
    through = np.cumsum(probabilities)[tokens]
    assert probabilities[tokens].all()
    assert (uniform <= through + reference.ROUNDING).all()
    assert (uniform >= through - probabilities[tokens] - reference.ROUNDING).all()


@pytest.mark.parametrize(
    "check",
    [
        test_filters.test_ties_go_to_the_lower_index_alone_and_in_a_batch,
        test_filters.test_the_ends_of_each_range,
        test_filters.test_a_share_that_is_met_exactly_needs_no_further_token,
        test_filters.test_infinities_and_rows_with_nothing_to_keep,
    ],
)
def test_the_edge_cases_of_the_work_groups_kernel(device, check):
    check(device)


def test_the_mask_may_overwrite_the_logits(device):
    logits = rows_of("flat", 77, 20)
    given = device.put(logits)
    sampling.mask_logits(given, top_k=3, out=given)
    assert np.array_equal(device.get(given), np.where(logits >= np.sort(logits)[:, -3:-2], logits, -np.inf))
