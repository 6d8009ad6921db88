"""`group_by_expert`, against a list for each expert."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpsort
from dpsort import moe
from dpsort.plans.tuning import router
from tests.support.calling import call_guarded
from tests.support.planning import H100, Shaped, plan_on
from tests.support.reference import assert_same_bits


def grouped(ids, experts, block):
    members = [[] for _ in range(experts)]
    for position, expert in enumerate(ids.ravel().tolist()):
        if 0 <= expert < experts:
            members[expert].append(position)
    order, offsets, owners = [], [0], []
    for expert, own in enumerate(members):
        order += own + [ids.size] * (-len(own) % block)
        owners += [expert] * -(-len(own) // block)
        offsets.append(len(order))
    spare_blocks = -(-(ids.size + experts * (block - 1)) // block) - len(owners)
    return [
        np.array(each, np.int32)
        for each in (order + [ids.size] * spare_blocks * block, offsets, owners + [-1] * spare_blocks)
    ]


def check_grouping(place, ids, experts, block=1):
    expected = grouped(ids, experts, block)
    for found, model in zip(
        call_guarded(place, moe.group_by_expert, (ids, experts), expected, block=block), expected, strict=True
    ):
        assert_same_bits(found, model)


def random_ids(shape, experts, dtype=np.int32):
    """Skewed, with a few out of range at both ends."""
    return (np.random.default_rng(0).random(shape) ** 3 * (experts + 3) - 1.1).astype(np.int64).astype(dtype)


def test_a_dropped_id_and_padding(place):
    found = moe.group_by_expert(place.put(np.array([1, -1, 0, 1])), 2, block=2)
    assert [place.get(each).tolist() for each in found] == [[2, 4, 0, 3, 4, 4], [0, 2, 4], [0, 1, -1]]
    assert found._fields == ("order", "offsets", "block_experts")


@pytest.mark.parametrize("block", [1, 3, 64])
@pytest.mark.parametrize(
    ("shape", "experts"), [((128, 8), 256), ((5, 3), 16_384), ((16_384, 8), 256), ((9001, 2), 16_384), (5000, 1)]
)
def test_few_ids_and_many(device, shape, experts, block):
    check_grouping(device, random_ids(shape, experts), experts, block)


def test_a_decode_step_takes_one_launch():
    assert len(plan_on(H100, moe.group_by_expert, Shaped((256, 8), "int32"), 256, block=64).launches) == 1


@pytest.mark.parametrize("experts", [254, 255, 256, 510, 511, 512, 1022])
def test_the_last_expert_at_the_end_of_a_slice(device, experts):
    few = router.TABLE[device.family].few_ids.size
    for size in (few, few + 1):
        check_grouping(device, experts - 1 - random_ids(size, experts), experts, 4)


@pytest.mark.parametrize("size", [1000, 9000])
@pytest.mark.parametrize("dropped", [0.9, 1.0])
def test_most_ids_are_dropped(device, size, dropped):
    ids = np.where(np.random.default_rng(1).random(size) < dropped, -1, random_ids(size, 32))
    check_grouping(device, ids.astype(np.int32), 32, 16)


@given(st.integers(0, 700), st.integers(1, 600), st.integers(1, 70))
def test_any_sizes(device, size, experts, block):
    check_grouping(device, random_ids(size, experts), experts, block)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint16", "int64", "uint64"])
@pytest.mark.parametrize("tokens", [300, 3000])
def test_ids_of_any_type_and_layout(device, dtype, tokens):
    ids = random_ids((tokens, 4), 100, dtype)
    ids[5] = np.iinfo(dtype).max, np.iinfo(dtype).min, np.iinfo(dtype).max // 2 + 4, 1
    check_grouping(device, ids[:, :3], 100, 4)
    check_grouping(device, np.array(7, dtype), 100)


def test_one_expert_takes_all(device):
    for size in (1000, 70_000):
        check_grouping(device, np.full(size, 3, np.int32), 300, 128)


@pytest.mark.parametrize(
    ("ids", "experts", "block", "error", "message"),
    [
        (np.zeros(3), 2, 1, TypeError, "indices has dtype float64"),
        (np.zeros(3, int), 0, 1, ValueError, "experts must be from 1 to 16384"),
        (np.zeros(3, int), 16_385, 1, ValueError, "experts must be from 1 to 16384"),
        (np.zeros(3, int), 2, 0, ValueError, "block must be at least 1"),
        (np.zeros(3, int), 16_384, 2**18, ValueError, "int32 counts"),
    ],
)
def test_bad_arguments(ids, experts, block, error, message):
    with pytest.raises(error, match=message):
        dpsort.explain(moe.group_by_expert, ids, experts, block=block)


def test_the_example_is_a_plain_expert_layer(device):
    torch = pytest.importorskip("torch")
    layer = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/expert_layer.py"))["expert_layer"]
    where, random = "cuda" if device.backend == "cuda" else "cpu", torch.Generator().manual_seed(0)
    shapes = (100, 32), (32, 8), (8, 32, 32)
    x, gate, experts = given = [(torch.randn(each, generator=random) / 4).to(where).requires_grad_() for each in shapes]
    chosen, indices = (x @ gate).topk(2)
    expected = torch.einsum("tw,tkwv,tk->tv", x, experts[indices], chosen.softmax(-1))
    for run in (layer, torch.compile(layer, fullgraph=True, backend="aot_eager")):
        found = run(x, gate, experts, 2)
        torch.testing.assert_close(found, expected)
        grads = (torch.autograd.grad(each.square().sum(), given, retain_graph=True) for each in (found, expected))
        torch.testing.assert_close(*grads, rtol=1e-4, atol=1e-4)
