"""Plans against the facts of Intel GPUs."""

import itertools
import math
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

import dpsort
from dpsort import attention, moe
from dpsort.backends.sycl.facts import objection_to
from tests.intel import devices
from tests.intel.devices import ARC_A, ARC_B, IRIS_XE, PVC, PVC_OPENCL, UNLISTED
from tests.support.planning import H100, Shaped, plan_on
from tests.support.samples import LONG, floats

each_gpu = pytest.mark.parametrize("facts", devices.ALL, ids=lambda facts: facts.name)
KEY_TYPES = ("bool", "uint8", "float16", "float32", "int64")
VALUE_TYPES = ("uint8", "uint16", "uint32", "uint64", "complex128", "V12")


def assert_fits(facts, plan):
    assert plan.launches
    for launch in plan.launches:
        kernel = launch.kernel
        assert kernel.local_bytes <= facts.local_bytes
        assert kernel.threads <= facts.max_threads
        assert kernel.threads == 1 or kernel.threads % 32 == 0
        assert 0 < launch.groups * kernel.threads < 2**31


@each_gpu
@pytest.mark.exhaustive
def test_sort_plans_fit(facts):
    methods = ("auto", "onesweep", *["esimd"] * (facts.family == "pvc"))
    lengths = (1, 65, 3072, 6144, 6145, 8192, 8193, 9216, 9217, 2**20, 2**30, *[2**32 + 1] * facts.has_atomic64)
    for method, length, dtype in itertools.product(methods, lengths, KEY_TYPES):
        keys = Shaped((length,), dtype)
        assert_fits(facts, plan_on(facts, dpsort.sort, keys, method=method))
        assert_fits(facts, plan_on(facts, dpsort.argsort, keys, method=method))
        for value_type in VALUE_TYPES:
            assert_fits(facts, plan_on(facts, dpsort.sort_by_key, keys, Shaped((length,), value_type), method=method))


@each_gpu
def test_the_other_sort_plans_fit(facts):
    keys, segments = floats(LONG), Shaped((LONG // 4,), "int64")
    for value_type, method in itertools.product(VALUE_TYPES, ("auto", "onesweep")):
        values = Shaped((LONG,), value_type)
        assert_fits(facts, plan_on(facts, dpsort.sort_by_key, keys, values, segments=segments, method=method))
    assert_fits(facts, plan_on(facts, dpsort.sort, Shaped((LONG,), "int16")))
    assert_fits(facts, plan_on(facts, dpsort.lexsort, (keys, Shaped((LONG,), "complex128"))))


@each_gpu
@pytest.mark.exhaustive
def test_selection_plans_fit(facts):
    shapes = [
        *itertools.product((1, 1000), (1, 256, 1000, 3072, 3073, 20_000, 1 << 20)),
        *[(1, 2**31)] * facts.has_atomic64,
    ]
    for (rows, length), dtype, method in itertools.product(shapes, KEY_TYPES[1:], ("auto", "radix", "gvr")):
        x, ends = Shaped((rows, length), dtype), Shaped((rows,), "int32")
        for k in {min(length, k) for k in (1, 32, 2048, 100_000)}:
            assert_fits(facts, plan_on(facts, dpsort.top_k, x, k, lengths=ends, method=method))
            assert_fits(facts, plan_on(facts, dpsort.top_k, x, k, sorted=False, method=method))
            assert_fits(facts, plan_on(facts, dpsort.kth_value, x, k - 1))
    logits, ends, previous = floats(64, 131_072), Shaped((64,), "int32"), Shaped((64, 2048), "int32")
    assert_fits(facts, plan_on(facts, attention.decode_top_k, logits, ends, 2048, previous=previous))
    assert_fits(facts, plan_on(facts, attention.prefill_top_k, logits, ends, ends, 2048))


@each_gpu
def test_router_plans_fit(facts):
    for experts, dtype in itertools.product((8, 256, 513, 2304, 4096), ("float32", "bfloat16")):
        logits, bias = Shaped((5000, experts), dtype), floats(experts)
        for k in (1, 8, min(experts, 200), experts):
            groups = math.gcd(experts, 8)
            for plan in (
                plan_on(facts, moe.route, logits, k),
                plan_on(facts, moe.route_dense, logits, k, bias=bias, groups=groups, top_groups=groups),
                plan_on(facts, moe.route_backward, floats(5000, k), logits, Shaped((5000, k), "int32")),
                plan_on(facts, moe.route_dense_backward, logits, logits, Shaped(logits.shape, "bool")),
                plan_on(facts, moe.aux_scores, logits, k),
                plan_on(facts, moe.aux_scores_backward, logits, logits),
                plan_on(facts, moe.aux_loss, logits, bias, k),
                plan_on(facts, moe.aux_loss_backward, 1.0, logits, bias, k),
            ):
                assert_fits(facts, plan)


def test_families_and_xe_cores():
    assert [(facts.family, facts.compute_units) for facts in (PVC, ARC_A, ARC_B, IRIS_XE, PVC_OPENCL, UNLISTED)] == [
        ("pvc", 56),
        ("arc-a", 32),
        ("arc-b", 20),
        ("xe-integrated", 6),
        ("pvc", 56),
        ("sycl-gpu", 6),
    ]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"sub_group_sizes": [8, 16]}, r"sub-groups have \[8, 16\] lanes, and 32 are needed"),
        ({"max_work_group_size": 128}, "up to 128 threads, and 256 are needed"),
        ({"has_aspect_usm_device_allocations": False}, "no USM device allocations"),
        ({"is_gpu": False}, "neither a GPU nor a CPU"),
        ({"backend": SimpleNamespace(name="cuda")}, "the CUDA backend serves this GPU"),
        ({"sycl_platform": SimpleNamespace(name="PoCL")}, "its platform is 'PoCL', and only Intel's drivers"),
        ({"backend": SimpleNamespace(name="hip")}, "only for Level Zero and OpenCL, and this is a hip device"),
    ],
)
def test_a_device_that_cannot_run_the_kernels_is_told_why(changes, reason):
    backend = SimpleNamespace(name="level_zero")
    device = SimpleNamespace(name="Old GPU", backend=backend, is_gpu=True, is_cpu=False, sub_group_sizes=[16, 32])
    vars(device).update(max_work_group_size=256, has_aspect_usm_device_allocations=True)
    device.sycl_platform = SimpleNamespace(name="Intel(R) oneAPI Unified Runtime over Level-Zero")
    assert objection_to(device) == ""
    vars(device).update(changes)
    sycl_device = pytest.importorskip("dpsort.backends.sycl.device", exc_type=ImportError)
    with pytest.raises(ValueError, match=f"can't run on Old GPU: .*{reason}"):
        sycl_device.SyclDevice(SimpleNamespace(sycl_device=device))


def test_a_call_that_exceeds_the_device_is_told_why():
    lesser = replace(IRIS_XE, name="A small GPU", has_atomic64=False)
    with pytest.raises(ValueError, match="A small GPU lacks the 64-bit atomics"):
        plan_on(lesser, dpsort.sort, floats(2**30 + 1))
    with pytest.raises(ValueError, match="A small GPU lacks the 64-bit atomics"):
        plan_on(lesser, dpsort.top_k, floats(2**31), 5)
    with pytest.raises(ValueError, match=r"A small GPU can't run \w+, which needs .* local memory"):
        plan_on(replace(lesser, local_bytes=16 << 10), dpsort.sort, floats(LONG))


@pytest.mark.parametrize("facts", [ARC_A, ARC_B, IRIS_XE, UNLISTED, H100], ids=lambda facts: facts.name)
def test_esimd_is_refused_off_its_list(facts):
    with pytest.raises(ValueError, match=f"'esimd' runs on the Intel GPUs pvc, pvc_vg; {re.escape(facts.name)} is"):
        plan_on(facts, dpsort.sort, floats(100), method="esimd")


@pytest.mark.parametrize("length", [100, LONG])
def test_auto_keeps_to_the_sycl_kernels(length):
    assert not any(launch.kernel.explicit_simd for launch in plan_on(PVC, dpsort.sort, floats(length)).launches)


@pytest.mark.parametrize(("facts", "path"), [(PVC, "onesweep"), (ARC_B, "onesweep"), (ARC_A, "partition")])
def test_autos_sort_depends_on_the_width_of_keys_and_registers(facts, path):
    def paths(dtype):
        return [plan_on(facts, dpsort.sort, Shaped((length,), dtype)).path for length in (200_000, 2 * LONG)]

    assert (paths("float32"), paths("int64")) == ([path, "onesweep"], ["partition"] * 2)


def sweep_on(facts, length=LONG, method="onesweep"):
    launch = plan_on(facts, dpsort.sort, floats(length), method=method).launches[-1]
    has_tickets = launch.words[launch.fields.index("schedule.ticket")] != 0
    return launch.kernel.progress, launch.kernel.persistent, has_tickets, launch.groups


def test_the_launch_follows_the_guarantee():
    tiles = math.ceil(LONG / (512 * 22))
    assert sweep_on(PVC) == ("concurrent", True, True, 2 * 56)
    assert sweep_on(PVC, 40_000) == ("concurrent", True, True, 4)
    assert sweep_on(replace(PVC, progress="parallel")) == ("parallel", False, True, tiles)
    assert sweep_on(PVC_OPENCL) == ("weakly_parallel", False, True, tiles)
    assert sweep_on(PVC, method="esimd")[:3] == ("parallel", False, True)


def test_residency_is_bound_by_local_memory_and_by_threads():
    assert sweep_on(replace(PVC, local_bytes=126 << 10))[-1] == 56
    assert sweep_on(replace(PVC, unit_threads=512))[-1] == 56
