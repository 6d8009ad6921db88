"""A bad item in a host array gets the error that a number would, on every call and before anything is written."""

import ml_dtypes
import numpy as np
import pytest

import dpsort
from dpsort import moe, sampling
from dpsort.ops.item_checks import ITEM_CHECKS
from dpsort.ops.operation import OPERATIONS
from dpsort.statistics import quantile_backward

pytestmark = pytest.mark.usefixtures("device")

X, LOGITS = np.array([4, 3, 2, 1], np.float32), np.zeros((3, 5), np.float32)


@pytest.fixture(params=["numpy", "torch"])
def on_host(request):
    if request.param == "numpy":
        return np.asarray
    torch = pytest.importorskip("torch")

    def tensor(array):
        is_bfloat16 = array.dtype == ml_dtypes.bfloat16
        return torch.tensor(array.astype(np.float32)).bfloat16() if is_bfloat16 else torch.tensor(array)

    return tensor


def error_of(function, *arguments, **options):
    with pytest.raises(ValueError, match="must") as error:
        function(*arguments, **options)
    return str(error.value)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("bad", [95.0, -0.5, np.nan])
def test_q(on_host, bad, dtype):
    x, q = on_host(X), on_host(np.array([0.5, bad, 1], dtype))
    assert error_of(dpsort.quantile, x, q) == error_of(dpsort.quantile, x, bad) == f"q must be from 0 to 1, got {bad}"
    assert error_of(quantile_backward, x[:3], x, q) == error_of(dpsort.quantile, x, bad)


@pytest.mark.parametrize(
    ("name", "bad"),
    [("top_p", 90.0), ("top_p", -1.0), ("min_p", 1.5), ("temperature", -1.0), ("temperature", np.inf), ("step", -1)],
)
def test_sampling_settings(on_host, name, bad):
    logits, items = on_host(LOGITS), on_host(np.array([1, bad, 0]))
    expected = error_of(sampling.sample, logits, seed=0, **{name: bad})
    assert error_of(sampling.sample, logits, seed=0, **{name: items}) == expected
    for function in (sampling.probs, sampling.mask_logits) * (name != "step"):
        assert error_of(function, logits, **{name: items}) == expected


def test_a_nan_turns_a_setting_off_and_hides_no_other_item():
    assert sampling.probs(LOGITS, top_p=np.full(3, np.nan)).tolist() == np.full((3, 5), 0.2, np.float32).tolist()
    assert "got 90.0" in error_of(sampling.probs, LOGITS, top_p=np.array([np.nan, 90, 1]))


def test_total_tokens(on_host):
    arguments = on_host(LOGITS), on_host(np.ones(5, np.int64)), 1
    expected = error_of(moe.aux_loss, *arguments, total_tokens=0)
    assert error_of(moe.aux_loss, *arguments, total_tokens=on_host(np.array(0))) == expected


@pytest.mark.parametrize("dtype", ["int64", "uint8"])
def test_segments_of_every_function(on_host, dtype):
    x, segments = on_host(X), on_host(np.array([0, 3, 2, 4], dtype))
    calls = {"sort": (), "argsort": (), "sort_with_indices": (), "sort_by_key": (x,), "top_k": (1,)}
    calls |= {"quantile": (0.5,), "median": (), "quantile_backward": (x,)}
    assert calls.keys() == {name for name, each in OPERATIONS.items() if "segments" in each.keywords}
    for name, others in calls.items():
        function = getattr(dpsort, name, None) or getattr(dpsort.statistics, name)
        message = error_of(function, x[:3] if name == "quantile_backward" else x, *others, segments=segments)
        assert message == "segments must not decrease, but segments[2] is 2, after 3"


def test_a_cached_call_is_checked_again_and_writes_nothing():
    segments, out = np.array([0, 9, 2, 9, 2, 9, 4], ">i4")[::2], np.zeros(4, np.float32)
    for _ in range(3):
        assert dpsort.sort(X, segments=segments, out=out).tolist() == [3, 4, 1, 2]
    segments[1] = 3
    assert "must not decrease" in error_of(dpsort.sort, X, segments=segments, out=out)
    assert out.tolist() == [3, 4, 1, 2]


def test_each_check_names_a_parameter():
    assert ITEM_CHECKS.keys() <= {each.name for operation in OPERATIONS.values() for each in operation.parameters}
