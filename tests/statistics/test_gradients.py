"""Gradients of quantiles, partitions and values with further axes, against PyTorch's and JAX's own functions."""

import ml_dtypes
import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.statistics import quantile_backward
from tests.intel import devices
from tests.statistics.checks import stable_partition, tuned
from tests.support.calling import call_guarded
from tests.support.jax_arrays import jax_or_skip
from tests.support.planning import Shaped, plan_on
from tests.support.reference import assert_same_bits

pytestmark = pytest.mark.xdist_group("statistics")

ROUNDING = {"rtol": 2e-5, "atol": 1e-6}  # PyTorch finds a float32 quantile's place in float32.


@pytest.fixture
def tensor(device):
    torch = pytest.importorskip("torch")
    return lambda host: torch.tensor(host, device="cuda" if device.backend == "cuda" else "cpu", requires_grad=True)


def assert_same_gradients(ours, theirs, *inputs):
    import torch

    torch.testing.assert_close(ours, theirs, equal_nan=True)
    weights = torch.linspace(1, 2, ours.numel()).reshape(ours.shape).to(ours)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, weights) for each in (ours, theirs)), **ROUNDING)


@pytest.mark.parametrize("length", [9, 4001])
@pytest.mark.parametrize("interpolation", ["linear", "nearest", "midpoint"])
def test_quantiles_in_pytorch(device, tensor, length, interpolation):
    host = generate("normal", (length, 3), "float64")
    host[::4, 1] = np.nan
    x, q = tensor(host), [0.3, 0.31, 0.31, 1]
    with tuned(device):
        ours = dpsort.quantile(x, q, axis=0, interpolation=interpolation, nan="omit")
        assert_same_gradients(ours, x.nanquantile(x.new_tensor(q), 0, interpolation=interpolation), x)


def test_many_terms_of_a_bfloat16_gradient_in_pytorch(tensor):
    x = tensor(np.float32([0, 1]))
    dpsort.quantile(x.bfloat16(), np.linspace(0, 1, 1000).tolist()).sum().backward()
    assert x.grad.tolist() == [500, 500]


def test_many_terms_of_a_bfloat16_gradient_in_jax(device):
    jax = jax_or_skip()
    x, q = jax.numpy.array([0, 1], "bfloat16"), jax.numpy.linspace(0, 1, 1000)
    assert jax.grad(lambda x: dpsort.quantile(x, q).sum())(x).tolist() == [500, 500]


@pytest.mark.parametrize(("dtype", "index_limit"), [(ml_dtypes.bfloat16, 1 << 31), (np.float32, 1)])
@pytest.mark.parametrize(("length", "count"), [(9, 0), (9, 1), (9, 32), (9, 33), (2, 5000), (257, 2049)])
def test_each_items_terms_are_summed_and_then_rounded(device, dtype, index_limit, length, count):
    """The terms are multiples of 1/16, so their sums are exact in any order."""
    random = np.random.default_rng(count)
    x = random.integers(0, 99, (3, length)).astype(np.float32)
    x[1, 0] = np.nan
    q, grad = random.integers(0, 17, count) / 16, random.integers(-3, 9, (count, 3))
    lower, share = (q * (length - 1)).astype(int), q * (length - 1) % 1
    expected = np.zeros(x.shape)
    for row in (0, 2):
        order = np.argsort(x[row], stable=True)
        np.add.at(expected[row], order[lower], grad[:, row] * (1 - share))
        np.add.at(expected[row], order[lower + (share > 0)], grad[:, row] * share)
    arguments, expected = (grad.astype(dtype), x.astype(dtype), q.astype(np.float32)), expected.astype(dtype)
    with tuned(device, narrow_index_limit=index_limit):
        assert_same_bits(call_guarded(device, quantile_backward, arguments, [expected], axis=1)[0], expected)


def test_a_million_quantiles_are_spread_over_a_gpu():
    q = Shaped((10**6,), "float32")
    plan = plan_on(devices.PVC, quantile_backward, q, Shaped((2,), "float32"), q)
    threads = [each.groups * each.kernel.threads for each in plan.launches if "Gradient" in each.kernel.name]
    assert 2 <= len(threads) <= 5
    assert min(threads) >= 2048 * devices.PVC.compute_units


def test_a_median_over_axes_compiled_and_under_func(tensor):
    import torch

    x = tensor(generate("normal", (4, 5, 6), "float32"))

    def ours(x):
        return dpsort.median(x, axis=(0, 2), keepdims=True) + dpsort.quantile(x, [0.2, 0.4])[1]

    def theirs(x):
        return x.transpose(0, 1).flatten(1).quantile(0.5, 1)[None, :, None] + x.quantile(0.4)

    assert_same_gradients(torch.compile(ours, fullgraph=True, backend="aot_eager")(x), theirs(x), x)
    torch.testing.assert_close(
        *(torch.func.grad(lambda x, f=f: f(x).square().sum())(x) for f in (ours, theirs)), **ROUNDING
    )


def test_partition_and_unique_compiled(tensor):
    import torch

    host = generate("normal", (3, 40), "float32")
    x, order = tensor(host), torch.from_numpy(stable_partition(host, 7))
    for run in (dpsort.partition, torch.compile(dpsort.partition, fullgraph=True, backend="aot_eager")):
        assert_same_gradients(run(x, 7), x.gather(1, order.to(x.device)), x)
    unique = torch.compile(lambda x: dpsort.unique(x, return_counts=True, size=2), fullgraph=True, backend="aot_eager")
    assert [each.tolist() for each in unique(x.detach() > 0)] == [
        [False, True],
        np.bincount(host.ravel() > 0).tolist(),
        2,
    ]


@pytest.mark.parametrize("axis", [0, -1, None])
def test_values_with_further_axes(tensor, axis):
    keys, values = tensor(generate("normal", (4, 5), "float32")), tensor(generate("normal", (4, 5, 3), "float32", 1))
    order = keys.flatten().argsort() if axis is None else keys.argsort(axis)
    theirs = values.flatten(0, 1)[order] if axis is None else values.take_along_dim(order[..., None], axis % 2)
    assert_same_gradients(dpsort.sort_by_key(keys, values, axis=axis).values, theirs, values)


def test_in_jax(device):
    jax = jax_or_skip()
    jnp, host = jax.numpy, generate("normal", (3, 40), "float32")
    x, weights = jnp.asarray(host), jnp.arange(40.0)
    for ours, theirs in [
        (lambda x: dpsort.quantile(x, 0.3, axis=0), lambda x: jnp.quantile(x, 0.3, axis=0)),
        (lambda x: dpsort.partition(x, 7), lambda x: jnp.take_along_axis(x, stable_partition(host, 7), 1)),
        (lambda x: dpsort.sort_by_key(x[:, 0], x).values, lambda x: x[jnp.argsort(x[:, 0])]),
    ]:
        found, expected = (
            jax.jit(jax.value_and_grad(lambda x, f=f: (f(x) ** 2 * weights).sum()))(x) for f in (ours, theirs)
        )
        for each, model in zip(found, expected, strict=True):
            np.testing.assert_allclose(each, model, rtol=1e-5, atol=1e-5)
    assert dpsort.median(jnp.arange(4)).dtype == jax.jit(dpsort.median)(jnp.arange(4)).dtype == np.float32
    with pytest.raises(TypeError, match="unique needs size while it is traced"):
        jax.jit(dpsort.unique)(x)
