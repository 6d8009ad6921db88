"""The docs' forms of TransformerEngine's and vLLM's functions, against those projects' rules, token by token."""

import itertools

import numpy as np
import pytest

from tests.router import reference
from tests.router.reference import SCORES, normal, random_bias, wide
from tests.support import docs

OURS = docs.definitions(docs.section("moe.md", "Coming from TransformerEngine"))
OURS |= docs.definitions(docs.section("moe.md", "Coming from vLLM or SGLang"))
LOGITS, BIAS = normal((60, 256), spread=1.0), random_bias(256)


def best(keys, k, among=None):
    return sorted(range(len(keys)) if among is None else among, key=lambda place: -keys[place])[:k]


def best_of_best_groups(keys, k, groups, kept, summed):
    if not kept:
        return best(keys, k)
    members = np.arange(len(keys)).reshape(groups, -1)
    totals = [keys[best(keys, summed, own)].sum() for own in members]
    return best(keys, k, members[best(totals, kept)].ravel())


def transformer_engine(logits, topk, pre_softmax, groups, kept, factor, function, bias):
    """A softmax that isn't `pre_softmax` comes after the choice, so groups and experts go by their logits."""
    softmax_last = function == "softmax" and not pre_softmax
    values = wide(logits) if softmax_last else reference.scores(logits, function)
    chosen = best_of_best_groups(values + (0 if bias is None else bias), topk, groups, kept, topk // (kept or 1))
    probs = np.zeros(len(logits))
    probs[chosen] = reference.scores(values[chosen], "softmax") if softmax_last else values[chosen]
    if function != "softmax" and topk > 1:
        probs /= probs.sum()
    return probs * (1 if factor is None else factor)


@pytest.mark.parametrize(
    ("function", "pre_softmax", "bias"),
    [("softmax", False, None), ("softmax", True, None), *itertools.product(SCORES[1:], [True], [None, BIAS])],
)
@pytest.mark.parametrize(
    ("topk", "groups", "kept", "factor"), [(8, 8, 4, 2.5), (8, None, None, None), (1, 8, None, 0.5), (1, 8, 1, None)]
)
def test_transformer_engine_s_routing(device, function, pre_softmax, bias, topk, groups, kept, factor):
    options = topk, pre_softmax, groups, kept, factor, function
    found = OURS["fused_topk_with_score_function"](
        device.put(LOGITS), *options, None if bias is None else device.put(bias)
    )
    expected = np.array([transformer_engine(row, *options, bias) for row in LOGITS])
    np.testing.assert_array_equal(device.get(found[1]), expected > 0)
    reference.assert_close(device.get(found[0]), expected)


@pytest.mark.parametrize("function", SCORES)
def test_transformer_engine_s_scores_come_after_its_map(device, function):
    routing_map, scores = map(device.get, OURS["fused_compute_score_for_moe_aux_loss"](device.put(LOGITS), 8, function))
    expected = reference.normalised_scores(LOGITS, function)
    reference.assert_close(scores, expected)
    assert reference.marked(routing_map, 8).tolist() == [sorted(best(row, 8)) for row in expected]


@pytest.mark.parametrize("experts", [256, 64], ids=["one batch", "four sequences"])
def test_transformer_engine_s_loss(device, experts):
    probs, counts = np.abs(LOGITS), np.arange(256) % 7
    expected = experts * 0.01 / 8 / 90**2 * (wide(probs).sum(0) @ counts)
    for total in (90, device.put(np.array(90))):
        loss = OURS["fused_moe_aux_loss"](device.put(probs), device.put(counts), total, experts, 8, 0.01)
        reference.assert_close(device.get(loss), expected)


def vllm(logits, topk, renormalize, groups, kept, function, factor, bias):
    scores = reference.scores(logits, function)
    keys, summed = (scores, 1) if bias is None else (scores + bias, 2)
    chosen = best_of_best_groups(keys, topk, groups, kept, summed)
    return factor * scores[chosen] / (scores[chosen].sum() if renormalize else 1), chosen


@pytest.mark.parametrize("function", SCORES[:2])
@pytest.mark.parametrize(("topk", "groups", "kept"), [(8, 8, 2), (8, 1, 1), (8, 0, 0), (1, 0, 0)])
def test_vllm_s_routing(device, function, topk, groups, kept):
    for renormalize, bias in itertools.product((False, True), (None, BIAS)):
        options = topk, renormalize, groups, kept, function, 2.5
        found = OURS["grouped_topk"](None, device.put(LOGITS), *options, None if bias is None else device.put(bias))
        weights, ids = map(np.array, zip(*(vllm(row, *options, bias) for row in LOGITS), strict=True))
        np.testing.assert_array_equal(device.get(found[1]), ids)
        reference.assert_close(device.get(found[0]), weights)


def test_vllm_s_blocks(device):
    ids = np.array([[3, 0], [0, 1], [3, 0]], np.int32)
    sorted_ids, expert_ids, total = map(device.get, OURS["moe_align_block_size"](device.put(ids), 2, 4))
    assert total.tolist() == [8]
    assert sorted_ids[:8].tolist() == [1, 2, 5, 6, 3, 6, 0, 4]
    assert expert_ids[:4].tolist() == [0, 0, 1, 3]
