"""The debug build itself: a failed assertion is an error, events are counted, and the ordinary build has neither."""

import re

import pytest

from benchmarks.distributions import generate
from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.backends.source import DEVICE_CODE
from dpsort.plans.debug import DebugBuild
from dpsort.plans.select import grid
from dpsort.plans.tuning import forced
from tests.statistics.checks import check_quantile, tuned
from tests.support import samples
from tests.support.debug import EVENTS, KernelAssertionError, debug_build
from tests.support.planning import H100

pytestmark = pytest.mark.xdist_group("statistics")


def test_a_failed_assertion_names_its_file_and_line(device, monkeypatch):
    """The plan makes no guess, and takes a round to settle 32 bits, so it has too few of them."""
    x = generate("normal", (2, 70_001), "float32")
    lines = (DEVICE_CODE / "select/grid_search.hpp").read_text().splitlines()
    assertion = "DPSORT_ASSERT(p.round < p.rounds || found.ends_search);"
    place = f"sycl/select/grid_search.hpp:{[each.strip() for each in lines].index(assertion) + 1}"
    with monkeypatch.context() as patches, tuned(device):
        patches.setattr(grid, "_BITS_PER_ROUND", 32)
        patches.setattr(grid, "_sample_bits", lambda *_: 0)
        with pytest.raises(KernelAssertionError) as failure, debug_build():
            check_quantile(device, x, 0.5, axis=1)
    assert str(failure.value) == f"{place}: {assertion}"
    with tuned(device), debug_build():
        check_quantile(device, x, 0.5, axis=1)


def test_every_event_is_counted_by_a_kernel():
    text = "".join(path.read_text() for path in DEVICE_CODE.rglob("*.hpp"))
    assert set(re.findall(r"DPSORT_COUNT\w*\(.*\b(k\w+)\);", text)) == set(EVENTS)


def test_only_the_debug_build_has_the_logs_word():
    for call in samples.FAMILIES["sort"]:
        with forced(DebugBuild({})):
            ordinary = call.plan(H100).launches
        with forced(DebugBuild({H100.name: 4096})):
            assert [each.words for each in call.plan(H100).launches] == [(*each.words, 4096) for each in ordinary]
        assert not any(each.kernel.debug for each in ordinary)


@pytest.mark.parametrize("name", ["PartitionSweep", "RowSelect"])
@pytest.mark.exhaustive
def test_only_the_debug_build_has_the_log_in_its_cubin(name):
    pytest.importorskip("cuda.bindings")
    from dpsort.backends.cuda.compiler import Nvrtc

    def has_log(logs):
        with forced(DebugBuild(logs)):
            entries = samples.entries_for(H100, samples.FAMILIES["sort"] + samples.FAMILIES["select"])
        (cubin,) = compile_kernels(Nvrtc(90), [next(each for each in entries if each.kernel.name == name)])
        return b"the_log" in cubin

    assert (has_log({}), has_log({H100.name: 4096})) == (False, True)
