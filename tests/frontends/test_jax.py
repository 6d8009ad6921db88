"""JAX arrays, eagerly and under JAX's transforms, on its CPU and on its GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort import moe
from dpsort.backends.discovery import survey_sycl
from dpsort.engine.outputs import leaves
from tests.frontends.batches import BATCHES, one_by_one, tied
from tests.router import reference
from tests.support.reference import assert_same_bits, stable_argsort, take

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(params=["cpu", "gpu"])
def put(request, monkeypatch):
    if request.param == "gpu" and jax.default_backend() != "gpu":
        pytest.skip("needs JAX with a GPU")
    if request.param == "cpu" and not survey_sycl().selectors:
        pytest.skip("needs sycl")
    if request.param == "cpu":
        monkeypatch.setenv("DPSORT_DEVICE", "cpu")  # NumPy's arrays must go there too, to be rounded alike.
    with jax.default_device(jax.devices(request.param)[0]):
        yield jnp.asarray


@pytest.mark.parametrize(("dtype", "shape"), [("float32", (300_001,)), ("bfloat16", (70, 300)), ("int32", (9, 1))])
def test_results_are_jax_arrays(put, dtype, shape):
    host = generate("nans_and_zeros", shape, jnp.dtype(dtype))
    x = put(host)
    values, indices = dpsort.sort_with_indices(x, axis=0, descending=True)
    expected = stable_argsort(host, 0, descending=True)
    assert isinstance(values, jax.Array)
    assert values.devices() == x.devices()
    assert_same_bits(indices, expected)
    assert_same_bits(values, take(host, expected, 0))
    assert_same_bits(x, host)
    assert_same_bits(dpsort.top_k(x, 5, axis=0, index_dtype=jnp.int32).indices, expected[:5].astype(np.int32))


def test_each_call_has_results_of_its_own(put):
    results = [dpsort.kth_value(put(np.arange(5, dtype=np.float32)), k) for k in range(3)]
    assert [(float(values), int(indices)) for values, indices in results] == [(0, 0), (1, 1), (2, 2)]
    assert float(jnp.zeros(())) == 0
    assert dpsort.sort(put(np.zeros((0, 3), np.float32))).shape == (0, 3)


def test_pending_work_comes_first(put):
    @jax.jit
    def slowly(x):
        return jax.lax.fori_loop(0, 2000, lambda _, y: y * np.uint32(1_664_525) + np.uint32(1), x)

    length = 1 << (22 if put(0).device.platform == "gpu" else 16)
    for seed in range(3):
        x = slowly(put(generate("uniform", length, "uint32", seed)))
        assert_same_bits(x[dpsort.argsort(x, index_dtype="int32")], np.sort(np.asarray(x)))


def test_the_router(put):
    logits = reference.normal((9, 64))
    reference.assert_choice(np.asarray(moe.route(put(logits), 4).indices), logits, 4)


def test_bad_arguments(put):
    x = put(np.ones(3, np.uint8))
    for name in ("out", "workspace"):
        with pytest.raises(ValueError, match=f"{name} is read-only, immutable"):
            dpsort.sort(x, **{name: x + 1})
    with pytest.raises(ValueError, match="k must be from 0 to 3, got 4"):
        jax.jit(lambda x: dpsort.top_k(x, 4))(x)
    with pytest.raises(TypeError, match="k is being traced by JAX"):
        jax.jit(dpsort.top_k)(x, 2)
    with pytest.raises(TypeError, match="values is a NumPy array; it must be a JAX array"):
        dpsort.sort_by_key(x, np.ones(3))
    with pytest.raises(ValueError, match="method 'on_chip' sorts rows of up to"):
        dpsort.sort(jnp.zeros(200_000), method="on_chip")


@pytest.mark.parametrize("name", BATCHES)
def test_every_function_under_jit_and_vmap(put, name):
    batch = BATCHES[name]
    arrays, run = [*map(put, batch.arrays)], jax.vmap(batch.run, -1)
    last = [jnp.moveaxis(each, 0, -1) for each in arrays]
    for found, expected in zip(leaves(jax.jit(run)(*last)), one_by_one(batch), strict=True):
        np.testing.assert_array_equal(found, expected)
    assert ("scan" not in str(jax.make_jaxpr(run)(*last))) == batch.is_one_call
    if len(arrays) > 1:
        found = jax.vmap(batch.run, (None, *[0] * len(arrays[1:])))(arrays[0][0], *arrays[1:])
        for each, expected in zip(leaves(found), one_by_one(batch, [0]), strict=True):
            np.testing.assert_array_equal(each, expected)


def test_indices_in_a_trace_are_as_wide_as_jaxs_own(put):
    x = put(tied(9))
    assert jax.jit(dpsort.argsort)(x).dtype == jax.jit(lambda: dpsort.argsort(x) + 1)().dtype == np.int32
    with jax.enable_x64():
        assert_same_bits(jax.jit(dpsort.argsort)(x), stable_argsort(np.asarray(x)))


def test_a_traced_program_runs_no_python(put):
    compiled = jax.jit(lambda x: dpsort.top_k(x, 3)).lower(put(tied(9))).as_text()
    assert "custom_call @dpsort" in compiled
    assert "callback" not in compiled


def descending(x, axis=-1):
    return jnp.take_along_axis(x, jnp.argsort(-x, axis, stable=True), axis)


TWINS = {
    "sort": (lambda x: dpsort.sort(x, axis=0, descending=True), lambda x: descending(x, 0)),
    "flat": (lambda x: dpsort.sort_with_indices(x, axis=None, descending=True)[0], lambda x: descending(x.ravel())),
    "sort_by_key": (
        lambda x: dpsort.sort_by_key(x, (x * x, x > 0), descending=True).values[0],
        lambda x: descending(x) ** 2,
    ),
    "top_k": (lambda x: dpsort.top_k(x, 3).values, lambda x: descending(x)[..., :3]),
    "kth_value": (lambda x: dpsort.kth_value(x, 1, mode="largest").values, lambda x: descending(x)[..., 1]),
    "segments": (
        lambda x: dpsort.top_k(x.ravel(), 2, segments=jnp.array([0, 3, 6])).values,
        lambda x: descending(x.ravel()[:6].reshape(2, 3))[:, :2],
    ),
    "argsort": (lambda x: dpsort.argsort(x) * x, lambda x: jnp.argsort(x, stable=True) * x),
}


@pytest.mark.parametrize("name", TWINS)
def test_derivatives_are_those_of_a_gather(put, name):
    def derivatives(function, x):
        def loss(x):
            return (function(x).ravel().cumsum() ** 2).sum()

        return jax.vmap(jax.grad(loss))(x), jax.jvp(function, (x,), (jnp.cos(x),))[1], jax.hessian(loss)(x[0])

    x = put(tied(4, 6) + 0)  # No -0, which jnp.argsort tells from 0.
    found, expected = (jax.jit(derivatives, static_argnums=0)(function, x) for function in TWINS[name])
    for pair in zip(found, expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-3)


def test_padding_has_no_gradient(put):
    _, pull = jax.vjp(lambda x: dpsort.top_k(x, 2, lengths=put([1, 0])).values, jnp.ones((2, 3)))
    assert pull(jnp.ones((2, 2)))[0].tolist() == [[1, 0, 0], [0, 0, 0]]


def test_the_routers_gradients(put):
    def ours(x):
        scores, mask = moe.aux_scores(x, 2)
        chosen = moe.route(x, 2).weights[:, 0] + moe.route_dense(x, 2).probs.max(-1)
        return chosen.sum() + moe.aux_loss(scores, mask.sum(0), 2, coeff=0.5)

    def theirs(x):
        best, indices = jax.lax.top_k(x, 2)
        counts = jnp.zeros(16).at[indices].add(1)
        return 2 * jax.nn.softmax(best)[:, 0].sum() + 0.5 * 16 / (2 * 5**2) * (jax.nn.softmax(x) * counts).sum()

    x = put(reference.normal((3, 5, 16)))
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(ours)))(x), jax.vmap(jax.grad(theirs))(x), atol=1e-5)
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        jax.grad(lambda x: jax.grad(ours)(x).sum())(x[0])


@pytest.mark.only("sycl")
def test_shard_map_and_sharded_arrays(device):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "6", "DPSORT_DEVICE": "cpu"}
    command = [sys.executable, "-m", "tests.frontends.sharded"]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("spec", [(), ("x",), (None, "x")], ids=str)
def test_a_matrix_on_the_default_kind_of_mesh(put, spec):
    host, mesh = tied(40), jax.make_mesh((1,), ("x",), devices=[put(0).device])
    x = jax.device_put(host, jax.NamedSharding(mesh, jax.P(*spec)))
    for run in (dpsort.sort, jax.jit(dpsort.sort)):
        assert_same_bits(run(x), take(host, stable_argsort(host), -1))


@pytest.mark.parametrize("setting", ["temperature", "top_p", "min_p"])
@pytest.mark.parametrize("value", [0.0, 1e-46, 1e-40])
def test_a_tiny_setting_is_not_zero(put, setting, value):
    logits = np.float32([[3, -90, 3, 0]])
    expected = dpsort.sampling.mask_logits(logits, **{setting: value})
    assert_same_bits(dpsort.sampling.mask_logits(put(logits), **{setting: value}), expected)
    if setting == "temperature":
        assert dpsort.sampling.probs(put(logits), temperature=value).tolist() == [
            [0.5, 0, 0.5, 0] if value else [1, 0, 0, 0]
        ]


@pytest.mark.parametrize("is_listed", [True, False])
def test_each_new_q_takes_the_same_program(put, is_listed):
    from dpsort.frontends.jax.lowering import _offered

    x, programs = put(np.arange(1001, dtype=np.float32)), set()
    for first in range(3):
        places = np.arange(first, 1000, 100) if is_listed else np.array(first)
        found = dpsort.quantile(x, ((places + 0.5) / 1000).tolist(), interpolation="lower")
        assert_same_bits(found, places.astype(np.float32))
        programs.add(len(_offered))
    assert len(programs) == 1


def test_explain_and_warmup_take_jax_arrays(put):
    x = put(tied(100))
    dpsort.warmup(dpsort.sort, x)
    assert dpsort.explain(dpsort.sort, x).path == "on_chip"


@pytest.mark.parametrize(
    "mode", [jax.disable_jit, lambda: jax.debug_nans(True), lambda: jax.transfer_guard("disallow")]
)
def test_jaxs_debugging_modes(put, mode):
    x = put(np.array([np.nan, 2, 1], np.float32))
    with mode():
        found = dpsort.top_k(x, np.int64(3), mode="smallest").values
    np.testing.assert_array_equal(found, [1, 2, np.nan])
