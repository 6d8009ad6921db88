"""Gradients of quantiles, partitions and values with further axes, against PyTorch's and JAX's own functions."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.statistics.checks import stable_partition, tuned
from tests.support.jax_arrays import jax_or_skip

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
            np.testing.assert_allclose(each, model, rtol=1e-5)
    assert dpsort.median(jnp.arange(4)).dtype == jax.jit(dpsort.median)(jnp.arange(4)).dtype == np.float32
    with pytest.raises(TypeError, match="unique needs size while it is traced"):
        jax.jit(dpsort.unique)(x)
