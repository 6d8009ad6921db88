"""The dispatcher's bounds, scratch and compilation, for GPUs that aren't here."""

import itertools

import pytest

import dpsort
from dpsort.backends.source import entries_of
from dpsort.dtypes import KEY_TYPES
from dpsort.engine.calls import forget
from tests.support.nvrtc import assert_all_compile
from tests.support.planning import H100, RTX_4090, Shaped, plan_on


def plan(rows, n, k, dtype="float32", facts=H100, **options):
    return plan_on(facts, dpsort.top_k, Shaped((rows, n), dtype), k, **{"sorted": False} | options)


@pytest.mark.parametrize(
    ("shape", "path", "bound"),
    [
        ((4_000_000, 4, 1), "lane", "one lane"),
        ((9, 4, 2), "subgroup", "registers"),
        ((4_000_000, 32, 30), "sort", "less than a sub-group"),
        ((16_384, 256, 8), "subgroup", "registers"),
        ((32_768, 1025, 10), "subgroup", "registers"),
        ((32_768, 1000, 300), "sort", "less than a work-group"),
        ((1000, 1000, 1000), "on_chip", "one block"),
        ((400, 1025, 10), "on_chip", "one block"),
        ((1, 8192, 2048), "team", "share each row"),
        ((64, 70_688, 2048), "team", "share each row"),
        ((64, 70_688, 20_000), "team", "share each row"),
        ((1, 1 << 20, 500_000), "team", "share each row"),
        ((512, 70_688, 2048), "gvr", "guessed filter"),
        ((2, 1 << 24, 50), "split_gvr", "idle"),
        ((500, 1 << 23, 50), "split_gvr", "can't narrow"),
        ((1, 2**32, 50), "split_gvr", "64-bit"),
    ],
)
def test_paths_on_an_h100(shape, path, bound):
    chosen = plan(*shape)
    assert chosen.path == path
    assert bound in chosen.reason


@pytest.mark.parametrize(
    ("shape", "path", "blocks"),
    [
        ((100, 1100, 550), "on_chip", 1),
        ((400, 1100, 550), "sort", 1),
        ((40, 20_000, 5000), "sort", 1),
        ((1, 70_688, 2048), "team", 16),
        ((4, 262_144, 1024), "team", 16),
        ((64, 70_688, 2048), "team", 2),
        ((512, 70_688, 2048), "gvr", 1),
        ((1, 90_000, 45_000), "team", 16),
    ],
)
def test_paths_for_sorted_winners(shape, path, blocks):
    chosen = plan(*shape, sorted=True)
    assert (chosen.path, chosen.launches[0].kernel.cluster_size) == (path, blocks)


def test_shorter_rows_than_a_setting_names_get_no_guess(monkeypatch):
    monkeypatch.setenv("DPSORT_GVR_MIN_N", "100000")
    assert [plan(512, n, 2048).path for n in (99_999, 100_000)] == ["radix", "gvr"]
    monkeypatch.setenv("DPSORT_GVR_MIN_N", str(1 << 24))
    assert [plan(2, n, 50).path for n in ((1 << 24) - 1, 1 << 24)] == ["split_radix", "split_gvr"]


@pytest.mark.parametrize(("name", "value"), [("GVR_MIN_N", "12k"), ("GVR_MIN_N", "-1"), ("TRACE", "yes")])
def test_bad_settings_are_named(monkeypatch, name, value):
    monkeypatch.setenv(f"DPSORT_{name}", value)
    with pytest.raises(ValueError, match=f"DPSORT_{name} must be .* got '{value}'"):
        plan(1, 100, 5)


@pytest.fixture(autouse=True)
def no_known_shapes():
    """The environment is read only for new ones."""
    forget()


def test_trace(monkeypatch, capsys):
    monkeypatch.setenv("DPSORT_TRACE", "1")
    chosen, *_ = [plan(64, 70_688, 2048) for _ in range(3)]
    assert capsys.readouterr().err == f"dpsort: top 2048 of 64 x 70688 float32 on H100: team: {chosen.reason}\n"


def test_winners_that_fit_are_sorted_by_the_same_launch():
    for sorted in (True, "index"):
        assert len(plan(64, 70_688, 2048, sorted=sorted).launches) == 1
        assert len(plan(2048, 20_000, 15_000, sorted=sorted).launches) == 1


def test_indices_are_sorted_on_no_more_bits_than_they_have():
    launches = plan(1, 2**32, 10**8, sorted=True).launches
    assert not any("IntegerOrder<u32>" in launch.kernel.parameters for launch in launches)


def test_auto_reads_no_hint():
    hint = Shaped((64, 2048), "int32")
    assert entries_of(plan(64, 70_688, 2048, hint=hint)) == entries_of(plan(64, 70_688, 2048))
    assert "task.hint_count" in plan(64, 70_688, 2048, hint=hint, method="gvr").launches[0].fields


@pytest.mark.parametrize("sorted", [False, True, "index"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "int64"])
def test_up_to_half_of_a_row_takes_no_more_scratch_than_sorting_it(dtype, sorted):
    for rows, n in itertools.product((1, 40, 3000), (30, 1025, 8193, 20_000, 70_000, 10**6, 1 << 24)):
        by_sorting = plan_on(H100, dpsort.sort_with_indices, Shaped((rows, n), dtype)).scratch_bytes
        for k in (1, n // 30, n // 4, n // 2):
            assert plan(rows, n, k, dtype, sorted=sorted).scratch_bytes <= by_sorting, (rows, n, k)


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "float32", "float64"])
def test_scratch_stays_under_a_quarter_of_the_input(dtype):
    for rows in (1, 7, 40, 3000):
        for n in (1000, 300_000, 1 << 21, 1 << 24, 2**32 + 5):
            for k in (1, n // 16):
                assert plan(rows, n, k, dtype).scratch_bytes <= rows * n * KEY_TYPES[dtype].size / 4 + 16e6


@pytest.mark.parametrize(("facts", "architecture"), [(H100, 90), (RTX_4090, 80)], ids=["sm_90", "sm_80"])
@pytest.mark.exhaustive_for("sm_80")
def test_every_kernel_compiles_with_nvrtc(facts, architecture):
    shapes = [(9999, 256, 8), (1, 4000, 9), (1, 70_688, 9), (999, 70_688, 9), (1, 1 << 24, 9)]
    plans = [plan(*shape, "float32" if facts is H100 else "int64", facts) for shape in shapes]
    plans.append(plan(1, 2**32, 9, "bool", facts))
    plans.append(plan(1, 1 << 24, 9, facts=facts, sorted=True, lengths=Shaped((1,), "int32")))
    assert_all_compile(entries_of(*plans), architecture)
