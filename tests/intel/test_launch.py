"""What Intel GPUs launch, forced on the devices at hand: persistent groups, progress requests and their tunings."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.dtypes import REAL_TYPES
from dpsort.plans.sort import esimd
from dpsort.plans.tuning import forced, router, select, short_rows
from dpsort.plans.tuning.sort import TABLE
from tests.intel import tools
from tests.router.running import check_routing
from tests.select.checks import check_top_k
from tests.sort import test_order as order
from tests.sort.checks import check_argsort, check_sort, check_sort_with_indices
from tests.support.planning import Shaped, plan_on
from tests.support.reference import assert_same_bits
from tests.support.tunings import SMALL_SERIAL

XE = TABLE["xe-integrated"]


def last_launch(device, length):
    return dpsort.explain(dpsort.argsort, device.put(np.zeros(length, np.uint32)), method="onesweep").launches[-1]


@pytest.mark.parametrize(("tuning", "tile"), [(SMALL_SERIAL, 512), (XE, XE.sweep_tiles[8].size)], ids=["serial", "xe"])
@pytest.mark.parametrize(("tile_order", "patience"), [("ticket", 1 << 12), ("reverse", 0), ("shuffled", 300)])
@pytest.mark.compiled_together
def test_persistent_groups_stride_over_the_tiles(device, tuning, tile, tile_order, patience):
    with forced(replace(tuning, persistent=True, tile_order=tile_order, patience=patience)):
        groups = last_launch(device, 1 << 23).groups
        if tuning is SMALL_SERIAL and groups > 64:
            pytest.skip("lone threads would take minutes to count this many missing tiles")
        x = generate("uniform", tile * (2 * groups + 3) + 5, "uint32") & 0xFF00FF
        sweep = last_launch(device, x.size)
        assert (sweep.kernel.persistent, sweep.groups) == (True, groups)
        check_sort_with_indices(device, x, method="onesweep")
        check_argsort(device, generate("uniform", (groups + 1, 2 * tile + 9), "uint32") >> 16, method="onesweep")


@pytest.mark.parametrize("family", ["pvc", "arc-a"])  # Arc B has the row of PVC.
@pytest.mark.exhaustive
def test_the_other_intel_sweeps(device, family):
    tile = TABLE[family].sweep_tiles[4].size
    with forced(replace(TABLE[family], persistent=True)):
        for length in (tile - 1, tile, 5 * tile + 1):
            check_sort(device, generate("nans_and_zeros", length, "float32"), method="onesweep")


@pytest.mark.exhaustive
def test_the_largest_intel_on_chip_tile(device):
    with forced(TABLE["pvc"]):
        length = TABLE["pvc"].on_chip_tiles[-1].size
        check_argsort(device, generate("nans_and_zeros", length, "float32"), method="on_chip")


@pytest.mark.only("sycl")
@pytest.mark.parametrize("family", ["pvc", "arc-a"])
@pytest.mark.exhaustive
def test_the_intel_rows_of_top_k_and_the_router(device, family):
    with forced(select.TABLE[family], short_rows.TABLE[family], router.TABLE[family]):
        check_top_k(device, generate("nans_and_zeros", (3, 40_000), "float32"), 500, method="gvr")
        check_routing(device, generate("normal", (9, 256), "float32"), 8)


def has_esimd(device):
    if device.backend != "sycl":
        return False
    from dpsort.backends.sycl.device import sycl_device

    return sycl_device(device.put(np.zeros(1, np.int32)).sycl_queue).facts.architecture in esimd.ARCHITECTURES


def test_esimd_is_refused_on_other_devices(device):
    if has_esimd(device):
        pytest.skip("this is a PVC")
    x = device.put(np.zeros(3, np.float32))
    with pytest.raises(ValueError, match="'esimd' runs on the Intel GPUs pvc") as error:
        dpsort.sort(x, method="esimd")
    assert dpsort.explain(dpsort.sort, x).device in str(error.value)


@pytest.mark.parametrize("length", [3001, 1_000_003])
def test_esimd_on_the_card(device, monkeypatch, length):
    if not has_esimd(device):
        pytest.skip("needs a PVC")
    monkeypatch.setitem(order.LENGTH, "esimd", length)
    for name in REAL_TYPES:
        order.test_every_key_type(device, name, "esimd")
    order.test_every_distribution(device, "uint32", "esimd")


class TestOnTheCpuDevice:
    @pytest.fixture
    def cpu(self):
        queue = tools.cpu_queue()
        from dpsort.backends.sycl.device import SyclDevice

        return SyclDevice(queue)

    @pytest.fixture
    def concurrent_plan(self, cpu):
        with forced(SMALL_SERIAL):
            overrated = replace(cpu.facts, progress="concurrent", compute_units=1000)
            return plan_on(overrated, dpsort.argsort, Shaped((512 * 1000,), "uint32"), method="onesweep")

    def test_its_guarantee_is_asked_for(self, cpu):
        assert (cpu.facts.progress, cpu.facts.architecture) == ("parallel", "")
        assert plan_on(cpu.facts, dpsort.sort, Shaped((1 << 20,), "uint32")).launches[-1].kernel.progress == "parallel"

    def test_a_request_reaches_the_runtime(self, cpu, concurrent_plan, monkeypatch):
        monkeypatch.setattr("dpsort.backends.sycl.device.runtime.resident_groups", lambda *_: cpu.facts.compute_units)
        keys = np.zeros(512 * 1000, np.uint32)
        program = cpu.load(concurrent_plan)
        with pytest.raises(RuntimeError, match="progress guarantee"):
            cpu.run_on_host_arrays(program, [keys], [keys.astype(np.int64)])

    @pytest.mark.parametrize(("drivers_count", "launched"), [(700, 700), (5000, 1000)])
    def test_the_lesser_residency_strides(self, cpu, concurrent_plan, monkeypatch, drivers_count, launched):
        monkeypatch.setattr("dpsort.backends.sycl.device.runtime.resident_groups", lambda *_: drivers_count)
        monkeypatch.setattr("dpsort.backends.sycl.device.runtime.SyclProgram", lambda plan, _: plan)
        sweep = cpu.load(concurrent_plan).launches[-1]
        assert (min(sweep.groups, sweep.group_limit), sweep.words[sweep.fields.index("schedule.ticket")]) == (
            launched,
            0,
        )

    @pytest.mark.parametrize("answer", [0, 1, RuntimeError("unsupported")], ids=["zero", "one", "error"])
    def test_a_driver_that_promises_too_few_groups_sorts_by_tickets(self, cpu, monkeypatch, answer):
        cpu.facts = replace(cpu.facts, compute_units=4)
        monkeypatch.setattr("dpsort.backends.sycl.device.runtime.resident_groups", Mock(side_effect=[answer]))
        keys, indices = generate("uniform", 9000, "uint32"), np.empty(9000, np.int64)
        with forced(SMALL_SERIAL):
            plan = plan_on(replace(cpu.facts, progress="concurrent"), dpsort.argsort, Shaped(keys.shape, "uint32"))
        cpu.run_on_host_arrays(cpu.load(plan), [keys], [indices])
        assert_same_bits(indices, np.argsort(keys, stable=True))

    def test_the_drivers_own_count_is_read(self, cpu, concurrent_plan, monkeypatch):
        from dpsort.backends.sycl.device import runtime

        counts, ask = [], runtime.resident_groups
        monkeypatch.setattr(runtime, "resident_groups", lambda *given: counts.append(ask(*given)) or counts[-1])
        monkeypatch.setattr(runtime, "SyclProgram", lambda plan, _: plan)
        cpu.load(concurrent_plan)
        assert 1 <= min(counts) <= max(counts) < 1000
