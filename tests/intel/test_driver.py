"""Kernels built, loaded and submitted by Intel's real driver, with no card. None is executed."""

import os
from dataclasses import replace

import pytest

pytest.importorskip("dpctl", reason="needs the SYCL backend")

import dpsort
from tests.intel import devices, submitting
from tests.intel.driver import on_card
from tests.support import samples
from tests.support.planning import Shaped
from tests.support.samples import LONG, call, floats

pytestmark = pytest.mark.exhaustive
INTEGRATED = ("tgllp", "mtl", "lnl", "ptl")


def check_submissions(card, calls, backend="level_zero"):
    units = devices.RECORDED[card, backend].compute_units
    submissions = on_card(card, submitting.submit, calls, backend=backend)
    for plan, groups in submissions:
        assert len(groups) == len(plan.launches) > 0, plan
        for launch, launched in zip(plan.launches, groups, strict=True):
            # Persistent groups may be fewer than planned, but never so few that a compute unit goes without.
            fewest = min(launch.groups, units) if launch.kernel.persistent else launch.groups
            assert fewest <= launched <= launch.groups, launch
    return submissions


@pytest.mark.parametrize(("card", "backend"), devices.CARDS)
def test_the_recorded_facts_are_the_drivers(card, backend):
    reported, recorded = on_card(card, devices.reported_facts, backend=backend), devices.RECORDED[card, backend]
    if card in INTEGRATED:  # Their memory is a share of this host's.
        assert 0 < reported.allocation_bytes <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        recorded = replace(recorded, allocation_bytes=reported.allocation_bytes)
    assert reported == recorded


@pytest.mark.parametrize("family", samples.FAMILIES)
@pytest.mark.parametrize("card", ["pvc", "dg2", "bmg"])
def test_every_kernel_is_submitted_as_planned(card, family):
    check_submissions(card, samples.FAMILIES[family])


def test_the_esimd_kernels_are_submitted_as_planned():
    check_submissions("pvc", samples.ESIMD)


@pytest.mark.parametrize(("card", "backend"), [("tgllp", "level_zero"), ("lnl", "level_zero"), ("pvc", "opencl")])
def test_a_sort_and_a_top_k_elsewhere(card, backend):
    check_submissions(card, [call(dpsort.sort, floats(200_000)), call(dpsort.top_k, floats(64, 70_688), 512)], backend)


@pytest.mark.parametrize("card", ["dg2", "tgllp", "mtl"])
def test_a_driver_that_promises_one_group_still_fills_the_card(card):
    ((plan, groups),) = check_submissions(card, [call(dpsort.sort, floats(LONG), method="onesweep")])
    assert plan.launches[-1].kernel.persistent
    assert groups[-1] == plan.launches[-1].groups >= devices.RECORDED[card, "level_zero"].compute_units


@pytest.mark.parametrize("changes", [{}, {"dynamic_bytes": 256 << 10}, {"threads": 2048}], ids=str)
def test_an_oversized_launch_is_refused(changes):
    error = on_card("bmg", submitting.error_of, call(dpsort.sort, floats(9)), changes)
    assert bool(error) == bool(changes), error


def test_scratch_past_the_largest_allocation():
    ((plan, _),) = check_submissions("dg2", [call(dpsort.argsort, floats(400_000_000))])
    assert plan.scratch_bytes > devices.ARC_A.allocation_bytes >= max(plan.scratch_parts)


def test_a_result_past_the_largest_allocation_is_told_so():
    refusal = on_card("dg2", submitting.refusal_of, call(dpsort.argsort, Shaped((600_000_000,), "uint8")))
    assert f"it allocates at most {devices.ARC_A.allocation_bytes} at a time" in refusal


def test_a_kernel_is_built_once(tmp_path):
    assert on_card("bmg", submitting.modules_built_for, call(dpsort.sort, floats(9)), tmp_path) == 1
