"""The sorts and selections with PyTorch: host tensors, gradients, and `torch.compile`."""

import numpy as np
import pytest

import dpsort
from dpsort import attention

torch = pytest.importorskip("torch")


def tied(where, *shape, seed=0):
    numbers = np.random.default_rng(seed).normal(size=shape).round(1)
    return torch.tensor(numbers, dtype=torch.float32, device=where).requires_grad_()


def assert_same_with_gradients(ours, theirs, *inputs):
    assert torch.equal(ours, theirs)
    grad = torch.arange(1.0, ours.numel() + 1, device=ours.device).reshape(ours.shape)
    found, expected = (torch.autograd.grad(each, inputs, grad, retain_graph=True) for each in (ours, theirs))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int16, torch.bfloat16, torch.float32], ids=str)
def test_host_tensors_go_the_way_of_numpy(dtype):
    x = (tied("cpu", 50, 60).detach() * 10).to(dtype)[::2, 5:].T
    found, expected = dpsort.sort_with_indices(x, descending=True), x.sort(descending=True, stable=True)
    torch.testing.assert_close(tuple(found), tuple(expected), rtol=0, atol=0)
    version = x._version
    assert dpsort.sort(x, descending=True, out=x) is x
    assert torch.equal(x, expected.values)
    assert x._version > version


@pytest.mark.only("torch")
def test_host_and_device_tensors_do_not_mix(place):
    with pytest.raises(ValueError, match="values is on the host, but must be with keys on cuda"):
        dpsort.sort_by_key(torch.ones(3, device="cuda"), torch.ones(3))


@pytest.mark.parametrize("axis", [0, -1, None])
def test_gradients_are_those_of_torch_sort(where, axis):
    x, y = tied(where, 9, 40), tied(where, 9, 40, seed=1)
    flat_x, flat_y, dim = (x.flatten(), y.flatten(), 0) if axis is None else (x, y, axis)
    values, indices = flat_x.sort(dim=dim, descending=True, stable=True)
    options = {"axis": axis, "descending": True}
    assert_same_with_gradients(dpsort.sort(x, **options), values, x)
    assert_same_with_gradients(dpsort.sort_with_indices(x, index_dtype="int32", **options).values, values, x)
    assert_same_with_gradients(dpsort.top_k(x, 5, axis=axis).values, values.narrow(dim, 0, 5), x)
    assert_same_with_gradients(dpsort.kth_value(x, 5, axis=axis, mode="largest").values, values.select(dim, 5), x)
    keys, (payload,) = dpsort.sort_by_key(x, (y,), **options)
    assert_same_with_gradients(keys + 2 * payload, values + 2 * flat_y.gather(dim, indices), x, y)
    assert_same_with_gradients(dpsort.sort_by_key(x.detach(), y, **options).values, flat_y.gather(dim, indices), y)
    assert torch.equal(dpsort.argsort(x, **options), indices)


def test_padding_has_no_gradient(where):
    x = tied(where, 2, 4)
    values, _ = dpsort.top_k(x, 3, lengths=torch.tensor([1, 0], device=where), sorted="index")
    (grad,) = torch.autograd.grad(values, x, torch.ones_like(values))
    assert grad.tolist() == [[1, 0, 0, 0], [0, 0, 0, 0]]


def test_second_derivatives_and_0d(where):
    x = tied(where, 7)
    (first,) = torch.autograd.grad(dpsort.sort(x).pow(3).sum(), x, create_graph=True)
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], 6 * x)
    for value in (dpsort.sort(x[2]), dpsort.top_k(x[2], 1).values, dpsort.kth_value(x[2], 0).values):
        assert_same_with_gradients(value, x[2], x)


def test_calls_that_need_no_gradient_bypass_the_operators(where, monkeypatch):
    monkeypatch.setattr("dpsort.frontends.torch.call", lambda *_, **__: pytest.fail("dispatched"))
    x = tied(where, 9)
    assert torch.equal(dpsort.argsort(x), dpsort.sort_with_indices(x.detach()).indices)
    with torch.no_grad():
        assert not dpsort.top_k(x, 3).values.requires_grad


def test_errors_are_the_same_with_gradients(where):
    x = tied(where, 9)
    with pytest.raises(ValueError, match="k must be from 0 to 9"):
        dpsort.top_k(x, 10)
    with pytest.raises(ValueError, match="out can't be given"):
        dpsort.sort(x, out=x.detach().clone())


def test_operators_pass_pytorchs_own_checks(where):
    x = tied(where, 40, 9).T
    dpsort.sort(x)
    operators, plain, ends = torch.ops.dpsort, x.detach(), torch.full((9,), 30, device=where)
    torch.library.opcheck(operators.sort, (plain, None), {"axis": None})
    torch.library.opcheck(operators.argsort, (plain[0], ends[:2]), {"index_dtype": "int32"})
    torch.library.opcheck(operators.sort_with_indices, (x, None), {"axis": 0})
    torch.library.opcheck(operators.sort_by_key, ([plain, plain * 2], None))
    torch.library.opcheck(operators.lexsort, ([plain, plain * 2],), {"descending": [True, False]})
    torch.library.opcheck(operators.top_k, (x, 4, ends, None), {"sorted": "index"})
    torch.library.opcheck(operators.kth_value, (x, 4), {"axis": 0})
    torch.library.opcheck(operators.decode_top_k, (plain, ends, 4, None), {"sorted": "True"})


def model(x, ends, out):
    values, indices = dpsort.top_k(x, x.shape[1] // 4, lengths=ends, index_dtype=torch.int32)
    keys, payload = dpsort.sort_by_key(x, 2 * x, descending=True)
    loss = values.sum() + (dpsort.sort(x, axis=0) * keys * payload).sum() + dpsort.kth_value(x, 2).values.sum()
    chosen = attention.decode_top_k(x, ends, 3, previous=indices, sorted="index")
    return (
        loss,
        chosen + attention.prefill_top_k(x, ends - 9, ends, 3, sorted=True),
        dpsort.argsort(x, out=out) + dpsort.lexsort((x, x.round()), descending=(True, False)),
        dpsort.sort_by_key(ends, (ends + 1, ends + 2)).values[1] + dpsort.sort_with_indices(ends).indices,
    )


def test_compiles_into_one_graph_for_any_shape(where):
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend="inductor" if where == "cuda" else "aot_eager")
    for shape in ((5, 40), (7, 52), (3, 33)):
        x, ends = tied(where, *shape), 30 - torch.arange(shape[0], device=where)
        outs = [torch.empty(shape, dtype=torch.int64, device=where) for _ in range(2)]
        found, expected = compiled(x, ends, outs[0]), model(x, ends, outs[1])
        gradients = [torch.autograd.grad(each[0], x) for each in (found, expected)]
        torch.testing.assert_close(
            (found, outs[0], gradients[0]), (expected, outs[1], gradients[1]), rtol=1e-4, atol=1e-4
        )


def _freed(tensor):
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize("start", [0, 2])
def test_freed_storage_is_refused(where, start):
    x = torch.ones(9, device=where)[start:]
    with pytest.raises(TypeError, match="x has no memory: its storage was freed"):
        dpsort.sort(_freed(torch.ones(9, device=where)[start:]))
    with pytest.raises(TypeError, match="out has no memory"):
        dpsort.sort(x, out=_freed(torch.ones(9, device=where)[start:]))


def test_fake_tensors_are_served_in_their_mode_alone(where):
    real = torch.ones(1 << 20, device=where)
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        fake = dpsort.top_k(torch.ones(2, 9, device=where), 4).indices
        assert (fake.shape, fake.dtype, fake.device.type) == ((2, 4), torch.int64, where)
        assert type(dpsort.sort(real)) is type(fake)
    with pytest.raises(TypeError, match=r"x is a FakeTensor.*trace with torch\.compile"):
        dpsort.sort(fake)


def test_distributed_tensors_are_refused_with_the_way_out(where):
    from torch import distributed
    from torch.distributed._functional_collectives import AsyncCollectiveTensor
    from torch.distributed.tensor import DTensor, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    x = torch.tensor([3.0, 1, 2, 5], device=where)
    distributed.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
    try:
        sharded, pending = DTensor.from_local(x, init_device_mesh(where, (1,))), AsyncCollectiveTensor(x)
        for wrapped, way_out in ((sharded, "full_tensor"), (sharded, "to_local"), (pending, "wait")):
            with pytest.raises(TypeError, match=rf"values is a {type(wrapped).__name__}.* tensor\.{way_out}\(\)"):
                dpsort.sort_by_key(x, wrapped)
            assert dpsort.sort(getattr(wrapped, way_out)()).tolist() == [1, 2, 3, 5]
    finally:
        distributed.destroy_process_group()


def test_plain_subclasses_are_served(where):
    parameter = torch.nn.Parameter(torch.tensor([3.0, 1, 2], device=where), requires_grad=False)
    assert dpsort.sort(parameter).tolist() == [1, 2, 3]


def test_compiling_a_call_never_traces_the_table_of_modules():
    """PyTorch 2.11 imports while it walks that table, and then fails."""
    sources = []

    def note(guards):
        sources.extend(each.name for each in guards)
        return [True] * len(guards)

    options = {"guard_filter_fn": note}
    torch.compile(lambda x: dpsort.argsort(x), fullgraph=True, backend="eager", options=options)(tied("cpu", 5))
    assert any("dispatch" in each for each in sources)
    assert [each for each in sources if ".modules" in each] == []
