"""route and route_dense against the float64 reference."""

import itertools

import numpy as np
import pytest

import dpsort
from dpsort import moe
from tests.router import reference, running
from tests.router.reference import FORMATS, MODELS, SCORES, normal, random_bias
from tests.router.running import check_routing

EXPERTS = (8, 60, 128, 256, 384, 1024, 2304)
KS = (1, 2, 8, 15, 16, 32, 36)
IN_REGISTERS_AND_NOT = (200, 1100)


@pytest.mark.parametrize("experts", EXPERTS)
def test_every_k_and_score(device, experts):
    logits = normal((9, experts))
    for k in [k for k in KS if k < experts] + [experts]:
        for score in SCORES:
            for normalize in (True, False):
                check_routing(device, logits, k, score=score, normalize=normalize, scale=1.5)


@pytest.mark.parametrize("model", MODELS)
def test_real_models(place, model):
    experts, k, options = MODELS[model]
    options = options | {"bias": random_bias(experts) if options.get("bias") else None}
    check_routing(place, normal((301, experts)), k, **options)


@pytest.mark.parametrize("experts", [1, 2, 3, 9, 16, 17, 33, 127, 129, 255, 257, 512, 513, 768, 769, 1023, 1025, 4099])
def test_expert_counts_beside_the_thresholds(device, experts):
    for k in {1, min(experts, 3), min(experts, 9)}:
        check_routing(device, normal((5, experts)), k, score="sigmoid", bias=random_bias(experts))
        check_routing(device, normal((5, experts)), k, normalize=False)


@pytest.mark.parametrize("experts", [256, 1100])
def test_k_beside_the_thresholds(device, experts):
    few_values = normal((6, experts)).round()
    for k in (3, 4, 5, 8, 9, 20, 21, 33, 48, 49, 63, 64, 65, 127, 128, 129, 255, 256):
        check_routing(device, np.concatenate([normal((6, experts)), few_values]), k)


@pytest.mark.parametrize("k", [1, 2, 8])
def test_rounds_and_radix_agree(device, k):
    logits = normal((40, 250)).round(1)
    with running.tuned(device, most_rounds={}):
        assert dpsort.explain(moe.route, device.put(logits), k).path == "radix"
        by_radix = check_routing(device, logits, k)
    np.testing.assert_array_equal(running.route(device, logits, k), by_radix)


@pytest.mark.parametrize("experts", [5, 16])
def test_a_lane_and_a_sub_group_agree(device, experts):
    logits = np.concatenate([normal((150, experts)).round(), hazardous_rows(experts)[[0, 2, 4, 5, 6, 7]]])
    assert dpsort.explain(moe.route, device.put(logits), 3).path == "lane"
    for score in SCORES:
        for options in ({}, {"normalize": False}, {"bias": random_bias(experts)}):
            weights, indices = check_routing(device, logits, 3, score=score, **options)
            with running.tuned(device, lane_items=()):
                expected = running.route(device, logits, 3, score=score, **options)
            np.testing.assert_array_equal(indices, expected[1])
            np.testing.assert_allclose(weights, expected[0], rtol=1e-6)


@pytest.mark.parametrize("k", [1, 300, 16_384])
def test_the_most_experts(device, k):
    experts = running.most_experts(device)
    check_routing(device, normal((2, experts)), min(k, experts), score="sigmoid")


@pytest.mark.parametrize("dtype", FORMATS[1:])
@pytest.mark.parametrize("experts", [15, 61, 256, 1100])
def test_half_precision(device, dtype, experts):
    place, logits = device.having(dtype), normal((7, experts), dtype)
    for score in SCORES:
        check_routing(place, logits, 8, score=score, normalize=False)
        check_routing(place, logits, min(36, experts), score=score, bias=random_bias(experts, dtype))


@pytest.mark.parametrize("dtype", FORMATS[1:])
def test_every_half_precision_value_ranks_in_order(device, dtype):
    logits = np.random.default_rng(0).permutation(1 << 16).astype(np.uint16).view(dtype).reshape(-1, 256)
    indices = running.route(device.having(dtype), logits, 256)[1]
    np.testing.assert_array_equal(indices, reference.best_first(reference.wide(logits)))


@pytest.mark.parametrize("dtype", FORMATS[1:])
def test_half_precision_weights_are_float32_weights_rounded(device, dtype):
    place, logits = device.having(dtype), normal((64, 256), dtype, spread=10.0)
    options = {"score": "sqrtsoftplus", "normalize": False}
    for scale in (1.0, -20_000.0):
        weights, indices = running.route(place, logits, 256, scale=scale, **options)
        with np.errstate(over="ignore"):
            rounded = reference.scatter(weights, indices, 256).astype(dtype)
        assert running.route_dense(place, logits, 256, scale=scale, **options)[0].tobytes() == rounded.tobytes()


@pytest.mark.parametrize(
    ("experts", "groups", "top_groups", "k", "group_score_k"),
    [
        (256, 8, 4, 8, 1),
        (256, 8, 4, 16, None),
        (256, 8, 2, 36, None),
        (256, 8, 4, 128, None),
        (160, 8, 3, 6, 1),
        (60, 6, 2, 7, None),
        (60, 20, 7, 3, None),
        (60, 60, 9, 9, None),
        (128, 32, 5, 8, 2),
        (198, 33, 4, 20, None),
        (8, 2, 1, 2, None),
        (1024, 16, 4, 32, None),
        (2304, 9, 3, 36, None),
        (2304, 384, 130, 200, 2),
    ],
)
def test_groups(device, experts, groups, top_groups, k, group_score_k):
    options = {"groups": groups, "top_groups": top_groups, "group_score_k": group_score_k}
    for score in SCORES:
        for bias in (None, random_bias(experts)):
            check_routing(device, normal((20, experts), spread=1.0), k, score=score, bias=bias, **options)
    for normalize in (True, False):
        check_routing(device, normal((20, experts)), k, normalize=normalize, group_score="logits", **options)


@pytest.mark.parametrize(("groups", "group_score_k"), [(4, 1), (4, 3), (4, 9), (40, 2)])
def test_equal_groups_and_equal_experts_go_to_the_lower(device, groups, group_score_k):
    logits = np.tile(np.array([1, 0, 1, 1, 0, 0, 0, 1, 0, 0, 0, 0], np.float32), (3, groups))
    options = {"groups": groups, "top_groups": 2, "group_score_k": group_score_k, "score": "sigmoid"}
    for bias in (None, np.full(12 * groups, -3, np.float32)):
        indices = running.route(device, logits, 10, bias=bias, **options)[1]
        assert indices.tolist() == [[0, 2, 3, 7, 12, 14, 15, 19, 1, 4]] * 3


def test_a_dropped_group_loses_even_to_nan(device):
    logits = np.array([[1, 1, 1, 1, 5, np.nan, -np.inf, np.nan]], np.float32)
    options = {"score": "sigmoid", "groups": 2, "top_groups": 1, "group_score_k": 1}
    assert running.route(device, logits, 4, **options)[1].tolist() == [[4, 6, 5, 7]]


@pytest.mark.parametrize("group_score_k", [2, 4, 7])
def test_groups_that_sum_logits_need_no_score_of_them(device, group_score_k):
    """The scores of all these underflow or saturate, and so tie."""
    options = {"groups": 10, "top_groups": 3, "group_score_k": group_score_k, "group_score": "logits"}
    logits = np.concatenate([normal((4, 200), spread=50.0).round() - 1000, hazardous_rows(200)[[0, 1, 2, 4, 5, 6, 7]]])
    for score in SCORES:
        check_routing(device, logits, 12, score=score, **options)


def test_a_large_bias_leaves_the_weights_exact(device):
    bias = np.where(np.arange(64) % 16 == 3, 1e6, 0).astype(np.float32)
    indices = check_routing(device, normal((5, 64)), 4, score="sigmoid", bias=bias)[1]
    assert (indices % 16 == 3).all()


def hazardous_rows(experts):
    rows = np.tile(normal(experts), (11, 1))
    rows[0] = np.nan
    rows[1] = -np.inf
    rows[2] = -200
    rows[3] = np.where(rows[3] > 0, 1e4, -1e4) + rows[3].round()
    rows[4, 1:] = -np.inf
    rows[5, ::2] = -np.inf
    rows[6] = np.where(rows[6] > 0, 0.0, -0.0)
    rows[7, :-3] = -np.nan
    rows[8] += 60  # The sigmoid is 1 for all of them.
    rows[9] = np.where(rows[9] > 0, 1, -1) * np.finfo(np.float32).max
    rows[10] = np.arange(experts) * np.finfo(np.float32).smallest_subnormal
    return rows


@pytest.mark.parametrize(("experts", "k"), [(8, 2), (16, 8), *itertools.product(IN_REGISTERS_AND_NOT, (2, 8, 32, 150))])
def test_hazardous_rows(device, experts, k):
    logits = hazardous_rows(experts)
    for score in SCORES:
        for normalize in (True, False):
            weights, _ = check_routing(device, logits, k, score=score, normalize=normalize)
            assert np.isfinite(weights[np.isfinite(logits).all(-1)]).all()


@pytest.mark.parametrize("experts", IN_REGISTERS_AND_NOT)
@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("group_score_k", [2, 4, 7])
def test_hazardous_rows_with_bias_and_groups(device, experts, score, group_score_k):
    logits = hazardous_rows(experts)
    options = {"score": score, "bias": random_bias(experts), "groups": 10, "top_groups": 3}
    weights, indices = check_routing(device, logits[[0, 2, 4, 5, 6, 7]], 12, group_score_k=group_score_k, **options)
    assert indices[0].tolist() == list(range(12))
    assert np.isfinite(weights[1]).all()
    indices = running.route(device, logits, 12, group_score_k=group_score_k, **options)[1]
    assert all(len(set(row) & set(range(experts))) == 12 for row in indices.tolist())


@pytest.mark.parametrize("experts", [8, 64])
def test_more_tokens_than_one_launch_takes(device, experts):
    logits = normal((11, experts))
    with running.tuned(device, tasks_per_launch=4):
        assert len(dpsort.explain(moe.route, device.put(logits), 4).launches) == 3
        check_routing(device, logits, 4)


@pytest.mark.exhaustive
def test_specialised_and_general_kernels_agree(device):
    logits, options = normal((30, 256)), MODELS["DeepSeek-V3"][2] | {"bias": random_bias(256)}
    with running.tuned(device, specializes=device.backend != "cuda"):
        weights, indices = running.route(device, logits, 8, **options)
    expected_weights, expected_indices = running.route(device, logits, 8, **options)
    np.testing.assert_array_equal(indices, expected_indices)
    np.testing.assert_allclose(weights, expected_weights, rtol=1e-6)


@pytest.mark.only("cuda")
@pytest.mark.parametrize(("experts", "k"), [(256, 8), (1024, 128), (2304, 32)])
def test_many_tokens(device, experts, k):
    check_routing(device, normal((5000, experts)), k, score="sigmoid", bias=random_bias(experts))
