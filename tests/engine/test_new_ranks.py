"""q and `kth` are arguments of a launch: new values, as many as before, plan nothing."""

import random
import types

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort import ArraySpec
from dpsort.engine.calls import forget
from dpsort.engine.family import Family
from dpsort.patching import cupy_routes
from dpsort.statistics import quantile_backward
from tests.statistics.checks import stable_partition
from tests.support.planning import H100
from tests.support.recording_gpu import RecordingGpu, expected_launches
from tests.support.reference import assert_same_bits

LENGTH = 301
X = generate("normal", (2, LENGTH), "float32")
COUNTS = [None, 1, 3]
"""None stands for a number that isn't in a sequence."""


@pytest.fixture
def plans(monkeypatch):
    """One item for each plan that is made of a size class."""
    forget()
    made, make = [], Family._make_blueprint
    monkeypatch.setattr(Family, "_make_blueprint", lambda *given: made.append(None) or make(*given))
    return made


def drawn(one, count):
    return [one() if count is None else [one() for _ in range(count)] for _ in range(100)]


def new_q(count):
    """Half of them lie one bit from an item's place, so that the last bit decides which is the "lower" item."""
    draw = random.Random(0)

    def one():
        beside_an_item = float(np.nextafter(draw.randrange(LENGTH) / (LENGTH - 1), draw.choice([0, 1])))
        return draw.choice([beside_an_item] * 6 + [draw.random()] * 3 + [0, 1, -0.0])

    return drawn(one, count)


def new_kth(count):
    """In any order, from both ends, and often with a place twice."""
    draw = random.Random(0)
    return drawn(lambda: draw.choice([draw.randrange(-LENGTH, LENGTH), 7, 7 - LENGTH]), count)


def lower_places(q):
    return np.floor(np.asarray(q, np.float64) * (LENGTH - 1)).astype(int)


def lower_quantiles(q):
    return np.sort(X)[:, lower_places(q)].T


@pytest.mark.parametrize("count", COUNTS)
def test_new_q(device, count, plans):
    x = device.put(X)
    for q in new_q(count):
        assert_same_bits(device.get(dpsort.quantile(x, q, axis=1, interpolation="lower")), lower_quantiles(q))
    assert len(plans) == 1


@pytest.mark.parametrize("count", [None, 3])
def test_new_q_of_a_gradient(device, count, plans):
    x, grad = device.put(X), device.put(np.ones((2,) if count is None else (count, 2), np.float32))
    for q in new_q(count):
        times_picked = np.bincount(lower_places(q).ravel(), minlength=LENGTH).astype(np.float32)
        found = quantile_backward(grad, x, q, axis=1, interpolation="lower")
        assert_same_bits(device.get(found), times_picked[X.argsort(stable=True).argsort()])
    assert len(plans) == 1


@pytest.mark.parametrize("count", COUNTS)
def test_new_kth(device, count, plans):
    x = device.put(X)
    for kth in new_kth(count):
        expected = stable_partition(X, kth)
        assert_same_bits(device.get(dpsort.argpartition(x, kth)), expected)
        assert_same_bits(device.get(dpsort.partition(x, kth)), np.take_along_axis(X, expected, 1))
    assert len(plans) == 2


@pytest.mark.parametrize("count", [*COUNTS, 130])
@pytest.mark.parametrize("length", [LENGTH, 10_000_000])
@pytest.mark.parametrize(("function", "values"), [(dpsort.quantile, new_q), (dpsort.argpartition, new_kth)])
def test_the_driver_gets_the_words_of_a_plan_made_for_those_values(function, values, length, count, plans):
    gpu, pointers = RecordingGpu(H100), [slot + 1 << 44 for slot in range(3)]
    for value in values(count)[:20]:
        bound = function.operation.caller.resolve((ArraySpec((length,), "float32", gpu), value), {})
        gpu.launched.clear()
        bound.load().launch(pointers, 5)
        assert gpu.launched == expected_launches(bound.plan, pointers)
    assert len(plans) == 1


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("count", [None, 3])
def test_cupys_routes(count, plans):
    library = types.SimpleNamespace(ndarray=np.ndarray, result_type=np.result_type)
    for q, kth in zip(new_q(count), new_kth(count), strict=True):
        fractions = float(q) if count is None else [*map(float, q)]
        found = cupy_routes.ROUTES["quantile"](library, X, fractions, axis=1, method="lower")
        assert_same_bits(found, lower_quantiles(q))
        assert_same_bits(cupy_routes.ROUTES["ndarray.argpartition"](library, X, kth), stable_partition(X, kth))
    assert len(plans) == 2


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("count", [None, 3])
def test_pytorchs_operators(count, plans):
    torch = pytest.importorskip("torch")
    x, counts = torch.tensor(X, requires_grad=True), set()
    for q, kth in zip(new_q(count), new_kth(count), strict=True):
        found, parted = dpsort.quantile(x, q, axis=1, interpolation="lower"), dpsort.partition(x, kth)
        assert found.requires_grad
        assert_same_bits(found.detach().numpy(), lower_quantiles(q))
        assert_same_bits(parted.detach().numpy(), np.take_along_axis(X, stable_partition(X, kth), 1))
        counts.add(len(plans))
    assert len(counts) == 1


@pytest.mark.parametrize(
    ("function", "good", "bad", "error", "message"),
    [
        (dpsort.quantile, 0.5, 1.0000000000000002, ValueError, "q must be from 0 to 1, got 1.0000000000000002"),
        (dpsort.quantile, 0.5, -5e-324, ValueError, "q must be from 0 to 1, got -5e-324"),
        (dpsort.quantile, 1, 2, ValueError, "q must be from 0 to 1, got 2$"),
        (dpsort.quantile, 1, True, TypeError, "q must be a real number"),
        (dpsort.quantile, [0.1, 0.2], [0.1, np.nan], ValueError, "q must be from 0 to 1, got nan"),
        (dpsort.quantile, [0.1, 0.2], [np.inf, 0.2], ValueError, "q must be from 0 to 1, got inf"),
        (dpsort.partition, [1, 2, 3], [1, 9, 3], ValueError, "kth must be from -9 to 8, got 9"),
        (dpsort.partition, [1, 2, 3], [1, 2, -10], ValueError, "kth must be from -9 to 8, got -10"),
        (dpsort.partition, [1, 2, 3], [1, 2**70, 3], ValueError, f"kth must be from -9 to 8, got {2**70}"),
        (dpsort.partition, [1, 2, 3], [True, 2, 3], TypeError, "kth must be an integer, got True"),
        (dpsort.partition, [1, 2, 3], [1, 2.0, 3], TypeError, "kth must be an integer, got 2.0"),
    ],
)
def test_a_known_plan_lets_no_bad_value_through(function, good, bad, error, message):
    x, resolve = ArraySpec((9,), "float32", H100), function.operation.caller.resolve
    resolve((x, good), {}).bind()
    with pytest.raises(error, match=message):
        resolve((x, bad), {}).bind()
