"""JAX arrays."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.router import reference
from tests.support.reference import assert_same_bits, stable_argsort, take

jax = pytest.importorskip("jax")


@pytest.fixture
def put():
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX with a GPU")
    return jax.device_put


@pytest.mark.parametrize(("dtype", "shape"), [("float32", (300_001,)), ("bfloat16", (70, 300)), ("int32", (9, 1))])
def test_results_are_jax_arrays(put, dtype, shape):
    host = generate("nans_and_zeros", shape, jax.numpy.dtype(dtype))
    x = put(host)
    values, indices = dpsort.sort_with_indices(x, axis=0, descending=True)
    expected = stable_argsort(host, 0, descending=True)
    assert isinstance(values, jax.Array)
    assert values.devices() == x.devices()
    assert_same_bits(indices, expected)
    assert_same_bits(values, take(host, expected, 0))
    assert_same_bits(x, host)
    assert_same_bits(dpsort.top_k(x, 5, axis=0, index_dtype=jax.numpy.int32).indices, expected[:5].astype(np.int32))


def test_each_call_has_results_of_its_own(put):
    results = [dpsort.kth_value(put(np.arange(5, dtype=np.float32)), k) for k in range(3)]
    assert [(float(values), int(indices)) for values, indices in results] == [(0, 0), (1, 1), (2, 2)]
    assert float(jax.numpy.zeros(())) == 0
    assert dpsort.sort(put(np.zeros((0, 3), np.float32))).shape == (0, 3)


def test_pending_work_comes_first(put):
    @jax.jit
    def slowly(x):
        return jax.lax.fori_loop(0, 2000, lambda _, y: y * np.uint32(1_664_525) + np.uint32(1), x)

    for seed in range(3):
        x = slowly(put(generate("uniform", 1 << 22, "uint32", seed)))
        assert_same_bits(x[dpsort.argsort(x, index_dtype="int32")], np.sort(np.asarray(x)))


def test_the_router(put):
    logits = reference.normal((9, 64))
    reference.assert_choice(np.asarray(dpsort.moe.route(put(logits), 4).indices), logits, 4)


def test_no_out_and_no_workspace(put):
    x = put(np.ones(3, np.uint8))
    for name in ("out", "workspace"):
        with pytest.raises(ValueError, match=f"{name} is read-only, immutable"):
            dpsort.sort(x, **{name: x + 1})


def test_tracers_and_host_arrays_are_refused():
    x = jax.device_put(np.ones(3, np.float32), jax.devices("cpu")[0])
    with pytest.raises(TypeError, match="x is being traced by JAX"):
        jax.jit(lambda x: dpsort.sort(x))(x)
    with pytest.raises(TypeError, match=r"x is a JAX array on .*numpy\.asarray"):
        dpsort.sort(x)
