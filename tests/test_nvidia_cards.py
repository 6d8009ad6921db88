"""Kernels compiled with NVRTC for the NVIDIA GPUs that aren't here."""

import itertools
import re
from dataclasses import replace

import pytest

import dpsort
from dpsort import attention, moe, sampling
from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.backends.cuda.cards import CARDS, card_of
from dpsort.backends.source import entries_of
from dpsort.cli.precompile import precompile
from dpsort.plans.residency import groups_per_unit
from dpsort.plans.tuning import forced, select
from dpsort.plans.tuning.select import RowTile
from tests.support import samples
from tests.support.nvrtc import assert_all_compile, resource_report
from tests.support.other_cards import ptx_compiler
from tests.support.planning import H100, NVIDIA, RTX_4090, Shaped, plan_on
from tests.support.samples import call, floats

compiler = pytest.importorskip("dpsort.backends.cuda.compiler")


def spilled_bytes(entry, architecture):
    """Raises if the kernel doesn't compile."""
    return int(re.search(r"(\d+) bytes spill stores", resource_report(entry, architecture))[1])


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


@pytest.mark.parametrize("facts", [RTX_4090, NVIDIA[75]], ids=["99 KB", "64 KB"])
def test_two_sweeps_share_a_multiprocessor(facts):
    columns = itertools.product(("float32", "int64"), samples.VALUE_TYPES)
    calls = [call(dpsort.sort_by_key, *(Shaped((1 << 26,), dtype) for dtype in each)) for each in columns]
    entries = samples.entries_for(facts, [call(dpsort.sort, floats(1 << 26), method="onesweep"), *calls])
    assert min(groups_per_unit(facts, entry.kernel) for entry in entries if entry.kernel.name == "Sweep") == 2


def test_a_t4_has_room_for_the_largest_kernels():
    """Planning refuses one that needs more local memory than the card has."""
    lengths, table = Shaped((1,), "int32"), Shaped((1, 4096), "int32")
    calls = [
        call(dpsort.median, Shaped((999, 50_000), "float64"), axis=1),
        call(sampling.sample, floats(8, 151_936), seed=0),
        call(sampling.sample, floats(999, 151_936), seed=0),
        call(dpsort.top_k, Shaped((1, 50_000), "int64"), 50),
        call(dpsort.top_k, Shaped((999, 50_000), "int64"), 50),
        call(attention.decode_top_k, floats(1, 1 << 17), lengths, 99, page_table=table, page_size=64),
        call(attention.decode_top_k, Shaped((1, 50_000), "int64"), lengths, 99, page_table=table, page_size=64),
        call(dpsort.argsort, Shaped((150_000,), "int64")),
        call(moe.route, floats(9, 15_000), 200),
    ]
    for each in calls:
        assert 40 << 10 < max(launch.kernel.local_bytes for launch in each.plan(NVIDIA[75]).launches) <= 64 << 10, each


def test_the_instructions_that_a_t4_lacks_have_plain_forms():
    logits, lengths, table = floats(1, 4096), Shaped((1,), "int32"), Shaped((1, 64), "int32")
    paged = call(attention.decode_top_k, logits, lengths, 9, page_table=table, page_size=64, method="team")
    rounded = call(moe.route_dense, Shaped((9, 8), "bfloat16"), 2)
    assert_all_compile(samples.entries_for(NVIDIA[75], [paged, rounded]), 75)


def test_a_cluster_of_one_block_makes_no_asynchronous_store(monkeypatch, tmp_path):
    (entry,) = entries_of(plan_on(H100, dpsort.top_k, floats(1, 70_000), 50, sorted=False))
    assert b"st.async" in compile_kernels(ptx_compiler(90), [entry])[0]
    header = compiler._REPLACED_HEADERS["core/cluster.hpp"].read_text()
    reading = 'asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks))'
    (tmp_path / "cluster.cuh").write_text(header.replace(reading, "blocks = 1"))
    monkeypatch.setitem(compiler._REPLACED_HEADERS, "core/cluster.hpp", tmp_path / "cluster.cuh")
    assert b"st.async" not in compile_kernels(ptx_compiler(90), [entry])[0]


@pytest.mark.parametrize(
    ("gpu", "architecture"),
    [("t4", 75), ("sm_86", 86), ("sm87", 87), ("B300", 103), ("sm_110", 110), ("sm_121:24", 121)],
)
def test_precompile_takes_any_card_that_is_served(gpu, architecture, monkeypatch, tmp_path):
    if architecture not in compiler.architectures():
        pytest.skip(f"{compiler.compiler_version()} lacks sm_{architecture}")
    monkeypatch.setenv("DPSORT_CACHE_DIR", str(tmp_path))
    assert next(precompile(gpu, ["top_k(float32[99999, 4], 1)"])).startswith("1 kernels")
    monkeypatch.setattr(compiler.Nvrtc, "job", None)
    facts = next(card.facts for card in CARDS.values() if card.architecture == architecture)
    (entry,) = entries_of(plan_on(facts, dpsort.top_k, floats(99_999, 4), 1))
    assert compile_kernels(compiler.Nvrtc(architecture), [entry])[0].startswith(b"\x7fELF")


@pytest.mark.parametrize("gpu", ["sm_70", "sm_91"])
def test_precompile_names_the_architectures_that_are_served(gpu):
    with pytest.raises(ValueError, match=f"dpsort serves sm_75, sm_80, .*; got {gpu}"):
        next(precompile(gpu, ["sort(int8[9])"]))


def test_an_architecture_stands_for_a_card_of_any_size():
    assert replace(card_of(86).facts, name="A10") == CARDS["A10"].facts
    assert replace(card_of(86, 82).facts, name="RTX 3090") == CARDS["RTX 3090"].facts
    assert replace(card_of(88).facts, compute_units=72, l2_bytes=6 << 20, name="A10") == CARDS["A10"].facts


@pytest.mark.parametrize(
    ("tile", "complaint"),
    [(RowTile(384, 4096), "share the bins evenly"), (RowTile(256, 4096, sets=48), "whole lane groups")],
)
def test_a_top_k_tile_that_would_be_wrong_fails_to_compile(tile, complaint):
    with forced(replace(select.TABLE["hopper"], row_tiles=(tile,))):
        (entry,) = entries_of(plan_on(H100, dpsort.top_k, floats(3000), 9, method="gvr"))
    with pytest.raises(RuntimeError, match=complaint):
        resource_report(entry, 90)


def test_a_compiler_that_runs_out_of_predicates_gets_plain_ballots(monkeypatch):
    real, tried = compiler.jobs._try_nvrtc, []

    def failing_once(source, options):
        tried.append("-DDPSORT_PLAIN_BALLOTS" in options)
        if len(tried) == 1:
            raise RuntimeError("ptxas fatal: (C7600) Register allocation failed")
        return real(source, options)

    monkeypatch.setattr(compiler.jobs, "_try_nvrtc", failing_once)
    (entry,) = entries_of(plan_on(H100, dpsort.sort, floats(1000, 300)))
    job = compiler.Nvrtc(90).job([entry])
    assert job.function(*job.arguments)[0].startswith(b"\x7fELF")
    assert tried == [False, True]
