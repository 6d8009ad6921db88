"""Plans for GPUs that aren't here, and their compilation with NVRTC."""

import re
from dataclasses import replace

import pytest

from dpsort import moe
from dpsort.backends.source import entries_of
from tests.support.nvrtc import resource_report
from tests.support.planning import H100, RTX_4090, Shaped, plan_on


def floats(*shape):
    return Shaped(shape, "float32")


def test_deepseek_routing_is_one_launch_without_scratch():
    options = {"score": "sigmoid", "bias": floats(256), "groups": 8, "top_groups": 4}
    plans = [plan_on(H100, moe.route, floats(tokens, 256), 8, **options) for tokens in (1, 128, 16_384)]
    assert [(len(plan.launches), plan.scratch_bytes) for plan in plans] == [(1, 0)] * 3
    assert len(entries_of(*plans)) == 1, "a new token count must not compile anything"


def test_small_k_takes_rounds_and_large_k_the_radix_select():
    assert [plan_on(H100, moe.route, floats(64, 128), k).path for k in (1, 32)] == ["rounds", "radix"]


@pytest.mark.parametrize("facts", [H100, RTX_4090], ids=lambda facts: facts.name)
def test_the_longest_rows_ask_for_more_than_48_kb(facts):
    (launch,) = plan_on(facts, moe.route, floats(64, 16_384), 16_384).launches
    assert 48 << 10 < launch.kernel.local_bytes <= facts.local_bytes


def test_too_little_local_memory_is_an_error():
    with pytest.raises(ValueError, match="bytes of local memory"):
        plan_on(replace(H100, local_bytes=48 << 10), moe.route, floats(64, 16_384), 8)


def test_nvrtc_compiles_every_kernel_and_keeps_arrays_in_registers():
    pytest.importorskip("dpsort.backends.cuda.compiler")
    short, long = floats(64, 256), floats(64, 2304)
    plans = [
        plan_on(H100, moe.route, short, 8),
        plan_on(H100, moe.route, floats(64, 16), 2),
        plan_on(H100, moe.route, floats(64, 1024), 128),
        plan_on(H100, moe.route_dense, long, 36),
        plan_on(H100, moe.route_backward, floats(64, 8), short, Shaped((64, 8), "int32")),
        plan_on(H100, moe.route_dense_backward, long, long, Shaped(long.shape, "bool")),
        plan_on(H100, moe.aux_scores_backward, long, long),
        plan_on(H100, moe.aux_loss, short, floats(256), 8),
        plan_on(H100, moe.aux_loss_backward, 1.0, short, floats(256), 8),
    ]
    for entry in entries_of(*plans):
        stack_bytes = re.search(r"(\d+) bytes stack frame", resource_report(entry, 90))[1]
        assert int(stack_bytes) == 0, entry.kernel.type_name
