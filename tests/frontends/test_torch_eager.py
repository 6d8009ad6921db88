"""Eager calls that record a gradient, with no operator. The operators, which other tests check, are the reference."""

from contextlib import nullcontext

import pytest

import dpsort
from dpsort import moe
from dpsort.ops.gradients import Adjoint
from dpsort.ops.operation import OPERATIONS

torch = pytest.importorskip("torch")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint


def integers(x, *items):
    return torch.tensor(items, dtype=torch.int32, device=x.device)


REORDERINGS = {
    "sort": lambda x: dpsort.sort(x, axis=0, descending=True),
    "sort of a transpose": lambda x: dpsort.sort(x.T),
    "sort, flattened": lambda x: dpsort.sort(x, axis=None),
    "sort_with_indices": lambda x: dpsort.sort_with_indices(x, index_dtype="int32").values,
    "sort_by_key": lambda x: dpsort.sort_by_key(-x.detach(), (x, x)).values[1],
    "top_k": lambda x: dpsort.top_k(x, k=3).values,
    "top_k, padded": lambda x: dpsort.top_k(x, 3, lengths=integers(x, 0, 2, 16, 5)).values.clamp(min=-9),
    "top_k of segments": lambda x: dpsort.top_k(x[0], 3, segments=integers(x, 0, 2, 16)).values.clamp(min=-9),
    "kth_value": lambda x: dpsort.kth_value(x, 2, axis=0).values,
    "partition": lambda x: dpsort.partition(x, [2, 5]),
}
CALLS = {
    **REORDERINGS,
    "quantile": lambda x: dpsort.quantile(x, [0.3, 0.9], axis=1),
    "median": dpsort.median,
    "route": lambda x: moe.route(x, 2, score="sigmoid", bias=x[0].detach(), scale=2.5).weights,
    "route_dense": lambda x: moe.route_dense(x, 2, normalize=False).probs,
    "aux_loss": lambda x: moe.aux_loss(moe.aux_scores(x, 2).scores, integers(x, *range(16)), 2, coeff=0.5),
}
each_call = pytest.mark.parametrize("name", CALLS)


@pytest.fixture
def x(where):
    return torch.randn(4, 16, generator=torch.Generator().manual_seed(0)).to(where).requires_grad_()


def step(function, x):
    result = function(x)
    weights = torch.arange(1, result.numel() + 1, device=x.device).reshape(result.shape)
    return result, *torch.autograd.grad((result * weights).sum(), x)


def through_operators(function, x):
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("dpsort.frontends.torch.eager.call", lambda *_: NotImplemented)
        patched.setattr("dpsort.arrays.torch_internals.has_plain_memory", lambda _: False)
        return step(function, x)


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, check_stride=True)


@each_call
@pytest.mark.parametrize("setting", ["plain", "default device", "autocast", "checkpoint", "reentrant checkpoint"])
def test_a_step_needs_no_operator(x, name, setting, monkeypatch):
    expected = through_operators(CALLS[name], x)
    monkeypatch.setattr("dpsort.frontends.torch.operators.Operator.call", lambda *_: pytest.fail("dispatched"))
    if setting == "reentrant checkpoint":  # It refuses `torch.autograd.grad`.
        result = checkpoint(CALLS[name], x, use_reentrant=True)
        result.backward(torch.arange(1.0, result.numel() + 1, device=x.device).reshape(result.shape))
        return assert_same((result, x.grad), (expected[0], expected[1].contiguous()))
    function = (lambda x: checkpoint(CALLS[name], x, use_reentrant=False)) if setting == "checkpoint" else CALLS[name]
    contexts = {"default device": torch.device("meta"), "autocast": torch.autocast(x.device.type)}
    with contexts.get(setting, nullcontext()):
        assert_same(step(function, x), expected)


def test_a_function_mode_sees_nothing_of_a_call(x):
    seen = []

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    plain, out = x.detach(), torch.empty_like(x)
    with Watching():
        assert dpsort.sort(plain, out=out) is out
        values = dpsort.top_k(x, 2).values
    assert (seen, values.requires_grad) == ([], True)


@pytest.mark.parametrize("name", REORDERINGS)
def test_second_derivatives_and_batched_gradients(x, name):
    x = x.detach().double().requires_grad_()
    assert torch.autograd.gradcheck(CALLS[name], x, check_batched_grad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda x: CALLS[name](x) ** 2, x, fast_mode=True)


def test_gradients_that_only_the_dispatcher_can_read(x):
    weights = CALLS["route"](x)
    grads = torch.arange(16.0, device=x.device).reshape(2, 4, 2)
    apart = torch.stack([torch.autograd.grad(weights, x, each, retain_graph=True)[0] for each in grads])
    negated = torch.complex(grads[0], -grads[0]).conj().imag
    assert negated.is_neg()
    assert_same(torch.autograd.grad(weights, x, negated, retain_graph=True)[0], apart[0])
    assert_same(torch.autograd.grad(weights, x, grads, is_grads_batched=True)[0], apart)


def test_a_saved_tensor_that_is_changed_in_place_is_noticed(x):
    values, indices = dpsort.top_k(x, 2)
    indices.zero_()
    weights = moe.route(logits := x * 2, 2).weights
    logits.add_(1)
    for each in (values, weights):
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            each.sum().backward()


@pytest.mark.parametrize("shape", [(4, 16), (64, 1), (1, 64, 1)])
def test_a_result_may_be_changed_in_place(x, shape):
    for source in (x.view(shape), x.view(shape[::-1]).transpose(0, -1)):
        ours, theirs = dpsort.top_k(source, 1, axis=0).values, source.topk(1, 0).values
        assert_same(*(torch.autograd.grad(each.mul_(3).sum(), x, retain_graph=True) for each in (ours, theirs)))


def test_a_list_that_changes_after_the_call_changes_no_gradient(x):
    expected = step(lambda x: dpsort.quantile(x, [0.25, 0.5]), x)[1]
    result = dpsort.quantile(x, q := [0.25, 0.5])
    q[0] = 1.0
    assert_same(torch.autograd.grad(result, x, torch.tensor([1.0, 2.0], device=x.device))[0], expected)


def test_a_backward_operation_has_the_defaults_of_its_forward_one():
    """Only the arguments that were given are saved."""
    for operation in OPERATIONS.values():
        if isinstance(operation.gradient, Adjoint):
            theirs = {each.name: each.default for each in operation.gradient.backward.parameters}
            for each in operation.parameters:
                assert each.is_required or theirs.get(each.name, each.default) == each.default, (operation, each.name)
