"""Kernels compiled with NVRTC for the NVIDIA GPUs that aren't here."""

import itertools
import re
from dataclasses import replace

import pytest

import dpsort
from dpsort.backends.source import entries_of
from dpsort.plans import structs
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.plan import Kernel
from dpsort.plans.residency import groups_per_unit
from dpsort.plans.tuning import forced, select
from dpsort.plans.tuning.sort import TileShape
from tests.support import samples
from tests.support.planning import H100, NVIDIA, RTX_4090, Shaped, plan_on
from tests.support.samples import call, floats

compiler = pytest.importorskip("dpsort.backends.cuda.compiler")


def spilled_bytes(entry, architecture):
    """Raises if the kernel doesn't compile."""
    return int(re.search(r"(\d+) bytes spill stores", compiler.resource_report(entry, architecture))[1])


def assert_all_compile(entries, architecture):
    assert entries
    for entry in entries:
        assert f"'{entry.symbol}' for 'sm_{architecture}'" in compiler.resource_report(entry, architecture)


@pytest.mark.exhaustive
@pytest.mark.parametrize("family", samples.FAMILIES)
@pytest.mark.parametrize("architecture", NVIDIA)
def test_every_kernel_compiles(architecture, family):
    assert_all_compile(samples.one_of_each_kernel(NVIDIA[architecture], samples.FAMILIES[family]), architecture)


@pytest.mark.exhaustive
@pytest.mark.parametrize("architecture", NVIDIA)
def test_every_on_chip_tile_compiles(architecture):
    assert_all_compile(samples.on_chip_entries(NVIDIA[architecture]), architecture)


@pytest.mark.parametrize("architecture", [100, 120])
@pytest.mark.parametrize(
    "length", [1281, *(pytest.param(each, marks=pytest.mark.exhaustive) for each in (10**5, 1 << 20, 1 << 28))]
)
def test_float32_sorts_compile_for_blackwell(architecture, length):
    assert_all_compile(entries_of(plan_on(NVIDIA[architecture], dpsort.sort, floats(length))), architecture)


@pytest.mark.exhaustive
@pytest.mark.parametrize("architecture", [100, 120])
def test_64_bit_top_k_keeps_to_blackwells_registers(architecture):
    calls = [call(dpsort.top_k, Shaped(shape, "int64"), 50) for shape in ((1000, 2000), (1, 70_688), (1000, 300_000))]
    for entry in samples.entries_for(NVIDIA[architecture], calls):
        assert spilled_bytes(entry, architecture) <= 32, entry.kernel.type_name


@pytest.mark.parametrize("architecture", [90, pytest.param(100, marks=pytest.mark.exhaustive)])
def test_clusters_compile_and_hardly_spill(architecture):
    calls = [call(dpsort.top_k, floats(rows, 70_000), 50, sorted=False, method="team") for rows in (1, 20)]
    calls.append(call(dpsort.top_k, floats(1, 70_000), 50))
    for entry in samples.entries_for(NVIDIA[architecture], calls):
        assert entry.kernel.cluster_size > 1
        assert spilled_bytes(entry, architecture) <= 64, entry.kernel.type_name


@pytest.mark.parametrize("facts", NVIDIA.values(), ids=lambda facts: facts.name)
@pytest.mark.exhaustive
def test_no_kernel_is_bound_for_more_groups_than_fit(facts):
    for entry in samples.all_entries(facts):
        kernel = entry.kernel
        assert kernel.resident_groups * (kernel.local_bytes + 1024) <= facts.local_bytes + 1024, kernel.type_name
        assert kernel.resident_groups * kernel.threads <= facts.unit_threads, kernel.type_name


def test_two_sweeps_share_99_kb():
    columns = itertools.product(("float32", "int64"), samples.VALUE_TYPES)
    calls = [call(dpsort.sort_by_key, *(Shaped((1 << 26,), dtype) for dtype in each)) for each in columns]
    entries = samples.entries_for(RTX_4090, [*calls, call(dpsort.sort, floats(1 << 26))])
    assert min(groups_per_unit(RTX_4090, entry.kernel) for entry in entries if entry.kernel.name == "Sweep") == 2


@pytest.mark.parametrize(
    ("tile", "complaint"), [(TileShape(384, 8), "share the bins evenly"), (TileShape(256, 40), "a bit for each item")]
)
def test_a_top_k_tile_that_would_be_wrong_fails_to_compile(tile, complaint):
    with forced(replace(select.TABLE["hopper"], few_rows_tile=tile)):
        (entry,) = entries_of(plan_on(H100, dpsort.top_k, floats(3000), 9))
    with pytest.raises(RuntimeError, match=complaint):
        compiler.compile_cubin(entry, 90)


def test_a_compiler_that_runs_out_of_predicates_gets_plain_ballots(monkeypatch):
    real, tried = compiler._try_nvrtc, []

    def failing_once(entry, source, options):
        tried.append("-DDPSORT_PLAIN_BALLOTS" in options)
        if len(tried) == 1:
            raise RuntimeError("ptxas fatal: (C7600) Register allocation failed")
        return real(entry, source, options)

    monkeypatch.setattr(compiler, "_try_nvrtc", failing_once)
    monkeypatch.setattr(compiler, "cached", lambda key, build, name: build())
    (entry,) = entries_of(plan_on(H100, dpsort.sort, floats(1000, 300)))
    assert compiler.compile_cubin(entry, 90).startswith(b"\x7fELF")
    assert tried == [False, True]


def test_a_wrong_struct_size_fails_to_compile(monkeypatch):
    (entry,) = entries_of(plan_on(H100, dpsort.top_k, floats(9, 20), 2))
    monkeypatch.setitem(structs.ASSERTIONS, "core/subgroup_sort.hpp", ["sizeof(Ranked<u32>) == 12"])
    with pytest.raises(RuntimeError, match=r"see plans/structs\.py"):
        compiler.compile_cubin(entry, 90)


def test_a_float_for_an_integer_field_fails_to_compile():
    builder = PlanBuilder(H100)
    builder.launch(Kernel("layout/zero.hpp", "Zero", (256,), 256), 1, vectors=2.0)
    with pytest.raises(RuntimeError, match="assign_float"):
        compiler.compile_cubin(*entries_of(builder.finish("", "")), 90)
