"""The functions of tables in compiled PyTorch and JAX programs, and the gradients of `lengths` and `segments`."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.support.jax_arrays import jax_or_skip

pytestmark = pytest.mark.xdist_group("statistics")

KEYS, VALUES = generate("small_values", 40, "int32") % 5, generate("normal", 40, "float32")
WEIGHTS = np.arange(40, dtype=np.float32)


def program(keys, values):
    order, offsets, count = dpsort.group_by(keys, size=6)
    return (
        dpsort.median(values[order], segments=offsets),
        dpsort.sort(values, lengths=count),
        dpsort.searchsorted(keys[order], keys, side="right"),
        dpsort.searchsorted(dpsort.sort(values), 0.25),
        dpsort.isin(keys, keys[:2]),
        dpsort.rankdata(values, float_dtype="float32"),
        *dpsort.unique(keys.reshape(20, 2), axis=0, size=20),
    )


def loss(keys, values, weights):
    medians, partly_sorted, *_ = program(keys, values)
    return medians[:5].sum() + (partly_sorted * weights).sum()


def expected_gradient():
    gradient = WEIGHTS.copy()
    gradient[np.argsort(VALUES[:5])] = WEIGHTS[:5]
    for key in range(5):
        items = np.flatnonzero(key == KEYS)
        np.add.at(gradient, items[np.argsort(VALUES[items])][[(len(items) - 1) // 2, len(items) // 2]], 0.5)
    return gradient


def assert_as_on_numpy(results):
    for found, expected in zip(results, program(KEYS, VALUES), strict=True):
        np.testing.assert_array_equal(found.tolist(), expected.tolist())


@pytest.mark.parametrize("is_compiled", [False, True])
def test_in_pytorch(device, is_compiled):
    torch = pytest.importorskip("torch")
    keys, values, weights = (
        torch.tensor(each, device="cuda" if device.backend == "cuda" else "cpu") for each in (KEYS, VALUES, WEIGHTS)
    )
    run, score = (torch.compile(f, fullgraph=True, backend="aot_eager") if is_compiled else f for f in (program, loss))
    assert_as_on_numpy(run(keys, values))
    score(keys, values.requires_grad_(), weights).backward()
    assert values.grad.tolist() == expected_gradient().tolist()


def test_in_jax(device):
    jax = jax_or_skip()
    keys, values, weights = map(jax.numpy.asarray, (KEYS, VALUES, WEIGHTS))
    assert_as_on_numpy(program(keys, values))
    assert_as_on_numpy(jax.jit(program)(keys, values))
    assert jax.jit(jax.grad(loss, 1))(keys, values, weights).tolist() == expected_gradient().tolist()
    assert dpsort.group_by(keys)[1].tolist() == np.cumsum([0, *np.bincount(KEYS)]).tolist()
    assert dpsort.unique(keys.reshape(2, 20), axis=1).tolist() == np.unique(KEYS.reshape(2, 20), axis=1).tolist()
    with pytest.raises(TypeError, match="group_by needs size while it is traced"):
        jax.jit(dpsort.group_by)(keys)
