"""The tunings of Intel's cards rest on counts of what they execute, which unlike times are the same in each run."""

import pytest

pytest.importorskip("dpctl", reason="needs the SYCL backend")

from dpsort.plans.tuning import partition, row_for
from tests.intel import counts
from tests.intel.emulated import CARDS, shared_place

pytestmark = pytest.mark.exhaustive


@pytest.mark.parametrize(("card", "most"), [("bmg", 125), ("pvc", 150)])
def test_a_sweep_is_short(card, most):
    assert counts.sweep_instructions(card) <= most


def test_an_esimd_ranking_step_is_short():
    assert counts.esimd_ranking_step() <= 51


@pytest.mark.parametrize("card", CARDS)
def test_auto_weighs_the_partition_sort_by_what_it_executes(card):
    assumed = row_for(partition.TABLE, shared_place(card).gpu.facts).costs
    assert assumed == pytest.approx(counts.costs_in_passes(card), rel=0.25)
