"""Views, outputs, workspaces and bad arguments."""

import numpy as np
import pytest

import dpsort
from dpsort import moe
from tests.router import reference, running
from tests.router.reference import normal, random_bias

IN_PLACE_VIEWS = {
    "one token": lambda x: x[0, 0, :64],
    "leading columns": lambda x: x[:, :, :64],
    "one element in": lambda x: x[:, :, 1:65],
    "two row strides": lambda x: x[::2, :3, 4:68],
    "reversed tokens": lambda x: x[::-1, 0, :64],
    "repeated token": lambda x: np.broadcast_to(x[0, 0, :64], (5, 64)),
}
COPIED_VIEWS = {"every other column": lambda x: x[:, :, :128:2], "transposed": lambda x: x[0, :, :64].T.copy().T}


@pytest.mark.parametrize("view", [*IN_PLACE_VIEWS, *COPIED_VIEWS])
def test_views_give_the_bits_of_a_contiguous_copy(place, view):
    logits = (IN_PLACE_VIEWS | COPIED_VIEWS)[view](normal((6, 5, 132)))
    options = {"bias": random_bias(65)[1:], "groups": 4, "top_groups": 2}
    found = running.check_routing(place, logits, 6, **options)
    np.testing.assert_array_equal(found, running.route(place, logits.copy(), 6, **options))
    running.check_gradients(place, logits, 6, normalize=False)
    if view in IN_PLACE_VIEWS:
        plan = dpsort.explain(moe.route, place.put(logits), 6)
        assert (len(plan.launches), plan.scratch_bytes) == (1, 0)


def test_results_are_new_arrays_of_the_same_library(place):
    logits = place.put(normal((2, 3, 16), np.float16))
    found = [*moe.route(logits, 2), moe.route(logits, 2, index_dtype=np.int64).indices, *moe.route_dense(logits, 2)]
    described = [(each.dtype.name, each.shape[-1]) for each in map(place.get, found)]
    assert described == [("float32", 2), ("int32", 2), ("int64", 2), ("float16", 16), ("bool", 16)]


def test_no_tokens(place):
    logits = place.put(np.zeros((3, 0, 16), np.float32))
    weights, indices = moe.route(logits, 4)
    assert weights.shape == indices.shape == (3, 0, 4)
    assert moe.route_backward(weights, logits, indices).shape == moe.aux_scores(logits, 4).mask.shape == (3, 0, 16)


@pytest.mark.parametrize("columns", [slice(1, 65), slice(0, 128, 2)])
def test_gaps_in_out_stay_untouched(place, columns):
    logits = normal((5, 64))
    probs, mask = place.put(np.full((5, 128), 7, np.float32)), place.put(np.ones((5, 128), bool))
    moe.route_dense(place.put(logits), 4, out=(probs[:, columns], mask[:, columns]))
    for found, result, gap in zip((probs, mask), running.route_dense(place, logits, 4), (7, True), strict=True):
        expected = np.full((5, 128), gap, result.dtype)
        expected[:, columns] = result
        np.testing.assert_array_equal(place.get(found), expected)


def test_out_may_be_the_input_with_scratch_from_a_workspace(place):
    logits = normal((9, 300))
    given, mask = place.put(logits), place.junk(logits.shape, np.bool_)
    scratch_bytes = dpsort.explain(moe.route_dense, given, 8, out=(given, mask.array)).scratch_bytes
    workspace = place.junk(scratch_bytes, np.uint8)
    dpsort.warmup(moe.route_dense, given, 8, out=(given, mask.array), workspace=workspace.array)
    moe.route_dense(given, 8, out=(given, mask.array), workspace=workspace.array)
    workspace.read()
    np.testing.assert_array_equal(place.get(given), running.route_dense(place, logits, 8)[0])

    indices, grad = reference.marked(mask.read(), 8), place.put(logits)
    moe.route_dense_backward(grad, place.put(logits), mask.array, out=grad)
    expected = reference.gradient(np.take_along_axis(logits, indices, -1), logits, indices)
    reference.assert_close(place.get(grad), expected, 3e-6)


LOGITS, GRAD, INDICES = np.zeros((2, 12), np.float32), np.zeros((2, 3), np.float32), np.zeros((2, 3), np.int32)
COUNTS = np.zeros(12, np.int64)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"score": "relu"}, ValueError, "score must be one of 'softmax'"),
        ({"normalize": 1}, TypeError, "normalize must be True or False"),
        ({"scale": "2"}, TypeError, "scale must be a real number"),
        ({"scale": np.nan}, ValueError, "scale must be finite"),
        ({"scale": 1e39}, ValueError, "scale must be finite"),
        ({"bias": np.zeros(11, np.float32)}, ValueError, r"bias has shape \(11,\)"),
        ({"bias": np.zeros(12)}, TypeError, "bias has dtype float64"),
        ({"bias": [0.0] * 12}, TypeError, "bias must be"),
        ({"groups": 5, "top_groups": 1}, ValueError, "12 is not divisible by 5"),
        ({"groups": 6, "top_groups": 1}, ValueError, "keeps 2 experts.*too few for k=3"),
        ({"groups": 0, "top_groups": 1}, ValueError, "groups must be from 1 to 12"),
        ({"groups": 2, "top_groups": 3}, ValueError, "top_groups must be from 1 to 2"),
        ({"groups": 2}, ValueError, "top_groups is None"),
        ({"top_groups": 2}, ValueError, "groups is None"),
        ({"group_score_k": 2}, ValueError, "groups is None"),
        ({"groups": 2, "top_groups": 1, "group_score_k": 7}, ValueError, "group_score_k must be from 1 to 6"),
        ({"group_score": "sum"}, ValueError, "group_score must be one of 'scores', 'logits'"),
        ({"group_score": "logits", "bias": LOGITS[0]}, ValueError, "a bias is added to scores"),
        ({"index_dtype": "int16"}, TypeError, "index_dtype must be int32 or int64"),
        ({"out": GRAD}, TypeError, "out must be a pair"),
        ({"out": (INDICES, GRAD)}, TypeError, r"out\[0\] has dtype int32"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        moe.route(LOGITS, 3, **options)


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (moe.route, (LOGITS, 0), ValueError, "k must be from 1 to 12"),
        (moe.route_dense, (LOGITS, 13), ValueError, "k must be from 1 to 12"),
        (moe.aux_scores, (LOGITS, 2.0), TypeError, "k must be an integer"),
        (moe.route, (LOGITS.astype(np.float64), 1), TypeError, "logits has dtype float64"),
        (moe.route, (np.zeros((), np.float32), 1), ValueError, "at least one expert"),
        (moe.route, (np.zeros(16_385, np.float32), 1), ValueError, "at most 16384.*top_k"),
        (moe.route_backward, (GRAD, LOGITS, GRAD), TypeError, "indices has dtype float32"),
        (moe.route_backward, (GRAD[:1], LOGITS, INDICES[:1]), ValueError, "indices has shape"),
        (moe.route_backward, (LOGITS, LOGITS, INDICES), ValueError, "grad has shape"),
        (moe.route_dense_backward, (LOGITS, LOGITS, LOGITS), TypeError, "mask has dtype float32"),
        (moe.route_dense_backward, (LOGITS, LOGITS, GRAD > 0), ValueError, "mask has shape"),
        (moe.aux_scores_backward, (GRAD, LOGITS), ValueError, "grad has shape"),
        (moe.aux_loss, (LOGITS, COUNTS[1:], 1), ValueError, "tokens_per_expert has shape"),
        (moe.aux_loss, (LOGITS, COUNTS > 0, 1), TypeError, "tokens_per_expert has dtype bool"),
        (moe.aux_loss_backward, (GRAD, LOGITS, COUNTS, 1), ValueError, "grad has shape.*0-d"),
    ],
)
def test_bad_arrays(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(*arguments)


@pytest.mark.parametrize(
    ("total_tokens", "error", "message"),
    [
        (0, ValueError, "total_tokens must be at least 1"),
        (np.array(0), ValueError, "total_tokens must be at least 1"),
        (2.5, TypeError, "total_tokens must be an integer"),
        ([2], TypeError, "total_tokens must be"),
        (np.array([2]), ValueError, r"total_tokens has shape \(1,\); it must be 0-d"),
        (np.array(True), TypeError, "total_tokens has dtype bool"),
    ],
)
def test_bad_total_tokens(total_tokens, error, message):
    with pytest.raises(error, match=message):
        moe.aux_loss(LOGITS, COUNTS, 1, total_tokens=total_tokens)
    with pytest.raises(error, match=message):
        moe.aux_loss_backward(1.0, LOGITS, COUNTS, 1, total_tokens=total_tokens)
