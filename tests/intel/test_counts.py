"""The tunings of Intel's cards rest on counts of what they execute, which unlike times are the same in each run."""

import pytest

pytest.importorskip("dpctl", reason="needs the SYCL backend")

import dpsort
from tests.intel import counts
from tests.intel.emulated import shared_place
from tests.support.planning import Shaped, plan_on

pytestmark = pytest.mark.exhaustive


@pytest.mark.parametrize(("card", "most"), [("bmg", 125), ("pvc", 150)])
def test_a_sweep_is_short(card, most):
    assert counts.sweep_instructions(card) <= most


def test_an_esimd_ranking_step_is_short():
    assert counts.esimd_ranking_step() <= 51


@pytest.mark.parametrize("card", ["bmg"])
@pytest.mark.parametrize("work", counts.WORK)
def test_auto_takes_the_partition_where_it_clearly_saves_instructions(card, work):
    facts, (_, _, dtype) = shared_place(card).gpu.facts, counts.WORK[work]
    saved = 1 - counts.cost(card, work, rounds=1).instructions / counts.cost(card, work).instructions
    function = dpsort.argsort if "argsort" in work else dpsort.sort
    path = plan_on(facts, function, Shaped((counts.LENGTH,), dtype)).path
    assert path == ("partition" if saved > 0.2 else "onesweep")
