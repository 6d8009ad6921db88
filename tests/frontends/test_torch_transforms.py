"""Under PyTorch's transforms and tracers, calls give what `torch.sort` and `torch.topk` do, or are refused by name."""

import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import dpsort
from dpsort import moe
from dpsort.engine.outputs import leaves
from dpsort.ops.operation import OPERATIONS
from tests.frontends.batches import BATCHES, one_by_one, tied
from tests.support.reference import assert_same_bits

torch = pytest.importorskip("torch")
func, forward_ad = torch.func, torch.autograd.forward_ad


def same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def stable(x, dim=-1):
    return x.sort(dim=dim, descending=True, stable=True)


TWINS = {
    "sort": (lambda x: dpsort.sort(x, axis=0, descending=True), lambda x: stable(x, 0).values),
    "flat": (
        lambda x: dpsort.sort_with_indices(x, axis=None, descending=True).values,
        lambda x: stable(x.flatten()).values,
    ),
    "sort_by_key": (lambda x: dpsort.sort_by_key(x, x * x, descending=True).values, lambda x: stable(x).values ** 2),
    "top_k": (lambda x: dpsort.top_k(x, 3, index_dtype="int32").values, lambda x: stable(x).values[..., :3]),
    "kth_value": (lambda x: dpsort.kth_value(x, 1, mode="largest").values, lambda x: stable(x).values[..., 1]),
    "segments": (
        lambda x: dpsort.top_k(x.flatten(), 2, segments=torch.tensor([0, 3, 6], device=x.device)).values,
        lambda x: stable(x.flatten()[:6].reshape(2, 3)).values[:, :2],
    ),
    "argsort": (lambda x: dpsort.argsort(x, descending=True) * x, lambda x: stable(x).indices * x),
}


def loss_of(function):
    return lambda x: (function(x).flatten().cumsum(0) ** 2).sum()


def with_dual(function, x):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.cos()))))


def backward_through_vmap(function, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(loss_of(torch.vmap(function))(x), x)


def traced(function, x, **options):
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(lambda x: function(x + 10), **options)(torch.zeros_like(x))(x)


TRANSFORMS = {
    "vmap": lambda f, x: torch.vmap(f, 1)(x),
    "nested vmap": lambda f, x: torch.vmap(torch.vmap(f))(x),
    "grad": lambda f, x: func.grad(loss_of(f))(x),
    "jvp": lambda f, x: func.jvp(f, (x,), (x.cos(),)),
    "forward mode": with_dual,
    "jvp of jvp": lambda f, x: func.jvp(lambda x: func.jvp(f, (x,), (x.sin(),))[1], (x,), (x.cos(),)),
    "hessian": lambda f, x: func.hessian(loss_of(f))(x[0]),
    "vmap of grad": lambda f, x: torch.vmap(func.grad(loss_of(f)))(x),
    "grad of vmap": lambda f, x: func.grad(loss_of(torch.vmap(f)))(x),
    "backward through vmap": backward_through_vmap,
    "jvp around a grad of something else": lambda f, x: func.jvp(
        lambda x: func.grad(lambda w: (w * f(x)).sum())(x.sum()), (x,), (x.cos(),)
    ),
    "functionalize": lambda f, x: func.functionalize(lambda x: f(x + 10))(x),
    "make_fx": traced,
    "make_fx, symbolic": lambda f, x: traced(f, x, tracing_mode="symbolic"),
    "make_fx, before dispatch": lambda f, x: traced(f, x, pre_dispatch=True),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", TWINS)
def test_a_transform_gives_what_pytorchs_own_sort_does(where, name, transform):
    x = torch.from_numpy(tied(6, 6)).to(where)
    ours, theirs = (TRANSFORMS[transform](function, x) for function in TWINS[name])
    torch.testing.assert_close(ours, theirs)


def test_transforms_compile(where):
    x = torch.from_numpy(tied(4, 16)).to(where)
    for function in (TWINS["top_k"][0], lambda x: moe.route(x, 2).weights):
        step = torch.vmap(func.grad(loss_of(function)))
        torch.testing.assert_close(torch.compile(step, fullgraph=True, backend="aot_eager")(x), step(x))


def test_the_tangent_of_a_sum_with_the_sort(where):
    x, tangent = torch.tensor([[3.0, 1, 2, 5], [10, 20, 30, 40]], device=where)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, tangent)
        assert forward_ad.unpack_dual(dpsort.sort(dual) + dual).tangent.tolist() == [30, 50, 40, 80]


def test_padding_has_no_tangent(where):
    x, lengths = torch.ones(2, 4, device=where), torch.tensor([1, 0], device=where)
    values, tangents = func.jvp(lambda x: dpsort.top_k(x, 2, lengths=lengths).values, (x,), (2 * x,))
    assert (values.tolist(), tangents.tolist()) == ([[1, -torch.inf], [-torch.inf] * 2], [[2, 0], [0, 0]])
    nothing = x[:, :0].requires_grad_()
    assert (
        func.jvp(lambda x: dpsort.top_k(x, 2, lengths=lengths).values, (nothing,), (nothing,))[1].tolist()
        == [[0, 0]] * 2
    )
    assert torch.autograd.grad(dpsort.top_k(nothing, 2, lengths=lengths).values.sum(), nothing)[0].shape == (2, 0)


def test_later_parameters_compile_through_a_second_operator(where):
    def step(x, lengths, table):
        paged = dpsort.attention.decode_top_k(x, lengths, 3, page_table=table, page_size=8, sorted=True)
        return paged, dpsort.top_k(x.flatten(), 3, segments=lengths).values

    x, lengths = torch.from_numpy(tied(16)).to(where), torch.tensor([2, 9, 16], device=where)
    table = torch.arange(6, 0, -1, device=where).reshape(3, 2)
    same(torch.compile(step, fullgraph=True, backend="aot_eager")(x, lengths, table), step(x, lengths, table))
    torch.library.opcheck(
        torch.ops.dpsort.top_k_v2,
        (x[0].clone().requires_grad_(), None, lengths, None),
        {
            "k": 3,
            "axis": -1,
            "mode": "largest",
            "sorted": "True",
            "nan": "last",
            "index_dtype": "int64",
            "method": "auto",
        },
    )


def test_every_operation_has_a_batch():
    assert {name.partition(",")[0] for name in BATCHES} == {name for name in OPERATIONS if name[0] != "_"}


@pytest.mark.parametrize("name", BATCHES)
def test_vmap_makes_one_call_with_the_results_of_many(where, name, monkeypatch):
    from dpsort.arrays.torch import LIBRARY

    batch, runs, run = BATCHES[name], [], LIBRARY.run
    monkeypatch.setattr(LIBRARY, "run", lambda *given: runs.append(run(*given)))
    tensors = [torch.from_numpy(each).to(where) for each in batch.arrays]
    found = torch.vmap(batch.run, -1)(*(each.movedim(0, -1) for each in tensors))
    assert (len(runs) == 1) == batch.is_one_call
    same([each.cpu() for each in leaves(found)], [*map(torch.from_numpy, one_by_one(batch))])
    for shared in range(len(tensors)) if len(tensors) > 1 else ():
        axes = tuple(None if number == shared else 0 for number in range(len(tensors)))
        found = torch.vmap(batch.run, axes)(*(x if axis == 0 else x[0] for x, axis in zip(tensors, axes, strict=True)))
        same([each.cpu() for each in leaves(found)], [*map(torch.from_numpy, one_by_one(batch, [shared]))])


def test_a_batch_with_no_members(where):
    offsets = torch.tensor([0, 2, 4], device=where)
    found = torch.vmap(lambda x: dpsort.top_k(x, 3, segments=offsets))(torch.ones(0, 4, device=where))
    assert [(each.shape, each.dtype) for each in found] == [((0, 2, 3), torch.float32), ((0, 2, 3), torch.int64)]


def test_errors_under_a_transform_speak_of_one_member(where):
    with pytest.raises(ValueError, match="k must be from 0 to 4, got 5"):
        torch.vmap(lambda x: dpsort.top_k(x, 5))(torch.ones(9, 4, device=where))


def router_loss(x):
    scores, mask = moe.aux_scores(x, 2)
    return (moe.route(x, 2).weights[..., 0] + moe.route_dense(x, 2).probs[..., 1]).sum() + moe.aux_loss(
        scores, mask.sum(0), 2
    )


def test_the_router_has_reverse_mode_and_refuses_the_rest_by_name(where):
    x = torch.from_numpy(tied(5, 16)).to(where).requires_grad_()
    expected = torch.stack([torch.autograd.grad(router_loss(each), each)[0] for each in x.unbind()])
    torch.testing.assert_close(torch.vmap(func.grad(router_loss))(x), expected)
    for forward in (lambda f: func.jvp(f, (x[0],), (x[1],)), lambda f: with_dual(f, x[0].detach())):
        with pytest.raises(NotImplementedError, match="aux_scores has no forward-mode derivative"):
            forward(router_loss)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        func.grad(lambda x: func.grad(router_loss)(x).square().sum())(x[0])


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="needs a PyTorch with torch.jit.trace")
@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_jit_tracing_is_refused_by_name(where):
    with pytest.raises(RuntimeError, match=r"torch\.jit\.trace can't record dpsort's sort"):
        torch.jit.trace(lambda x: dpsort.sort(x), torch.ones(4, device=where))


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_what_cannot_be_served_is_refused_by_name(where):
    x = torch.tensor([3.0, 1, 2, 5], device=where)
    for tensor, message in [
        (torch.nested.as_nested_tensor([x, x[:2]], layout=torch.jagged), "for a jagged tensor, pass"),
        (torch.nested.as_nested_tensor([x, x[:2]]), "is a nested tensor"),
        (x.to_sparse(), "has layout torch.sparse_coo"),
    ]:
        with pytest.raises(TypeError, match=message):
            dpsort.sort(tensor)


@pytest.mark.parametrize(
    ("shape", "dtype", "error", "message"),
    [((300,), "uint8", TypeError, "out has dtype uint8"), ((2, 300), "int64", ValueError, r"out has shape \(2, 300\)")],
)
def test_a_compiled_call_checks_its_out(where, shape, dtype, error, message):
    out = torch.zeros(shape, dtype=getattr(torch, dtype), device=where)
    compiled = torch.compile(lambda x, out: dpsort.argsort(x, out=out), fullgraph=True, backend="aot_eager")
    with pytest.raises(error, match=message):
        compiled(torch.randn(300, device=where), out)
    assert not out.any()


def test_unsigned_keys_with_values_that_need_gradients(where):
    keys = torch.tensor([2**31, 1, 2], dtype=torch.uint32, device=where)
    values = torch.tensor([1.0, 2, 3], device=where, requires_grad=True)
    found, (moved, ids) = dpsort.sort_by_key(keys, (values, keys))
    assert found.tolist() == ids.tolist() == [1, 2, 2**31]
    assert torch.autograd.grad(moved, values, values)[0].tolist() == [3, 1, 2]


def test_a_new_coefficient_compiles_no_new_graph(where):
    graphs, counts = [], torch.arange(16, device=where)
    scores = torch.from_numpy(tied(16)).to(where).requires_grad_()

    def counting(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def loss(scores, coeff):
        return moe.aux_loss(scores, counts, 2, coeff=coeff)

    compiled = torch.compile(loss, fullgraph=True, backend=counting)
    for step in range(12):
        found, expected = compiled(scores, 0.9**step), loss(scores, 0.9**step)
        torch.testing.assert_close(
            (found, torch.autograd.grad(found, scores)), (expected, torch.autograd.grad(expected, scores))
        )
    assert len(graphs) <= 2


def test_a_parameter_is_an_out_only_without_gradients(where):
    parameter = torch.nn.Parameter(torch.tensor([3.0, 1, 2, 5], device=where))
    with torch.no_grad():
        assert dpsort.sort(parameter, out=parameter).tolist() == [1, 2, 3, 5]
    with pytest.raises(ValueError, match="out is read-only, immutable or requires gradients"):
        dpsort.sort(parameter.detach() + 1, out=parameter)


class Model(torch.nn.Module):
    def forward(self, x):
        return dpsort.top_k(x, 2), dpsort.sort(x[x > 1])


@pytest.mark.parametrize("imports", ["dpsort, torch", "torch, dpsort"])
def test_an_exported_program_loads_after_a_plain_import(tmp_path, imports):
    program = torch.export.export(Model(), (torch.ones(9),), dynamic_shapes=({0: torch.export.Dim("n", min=2)},))
    torch.export.save(program, tmp_path / "model.pt2")
    script = f"""if True:
        import {imports}
        pair, rest = torch.export.load("{tmp_path}/model.pt2").module()(torch.tensor([3.0, 1, 2, 5]))
        print(pair.values.tolist(), pair.indices.tolist(), rest.tolist())"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "[5.0, 3.0] [3, 0] [2.0, 3.0, 5.0]\n", result.stderr


def test_a_program_exported_without_gradients_has_them_all_the_same(where):
    class Sorts(torch.nn.Module):
        def forward(self, x):
            keys, (values, _) = dpsort.sort_by_key(x, (x * x, x > 0), axis=0)
            return dpsort.sort(x, axis=None).reshape(x.shape) + 2 * keys + 3 * values

    x = torch.from_numpy(tied(6)).to(where)
    program = torch.export.export(Sorts(), (x,)).module()
    x.requires_grad_()
    torch.testing.assert_close(*(torch.autograd.grad(loss_of(each)(x), x) for each in (program, Sorts())))


def exported(function, x):
    return torch.export.export(
        type("Model", (torch.nn.Module,), {"forward": lambda _, x: function(x)})(), (x,)
    ).module()


def doubled_plus_input(sort):
    return lambda x: sort(x) * 2 + x


SUMS = {
    "sort": (dpsort.sort, lambda x: x.sort(stable=True).values),
    "sort_by_key": TWINS["sort_by_key"],
    "sort_by_key, values alone": (
        lambda x: dpsort.sort_by_key(x.detach(), x, descending=True).values,
        lambda x: stable(x).values,
    ),
    "top_k": (lambda x: dpsort.top_k(x, 6).values, lambda x: stable(x).values),
    "partition": (lambda x: dpsort.partition(x, 2), lambda x: x.gather(-1, dpsort.argpartition(x, 2))),
}


@pytest.mark.parametrize("name", SUMS)
def test_an_exported_program_has_every_derivative(where, name):
    x, (ours, theirs) = torch.from_numpy(tied(6)).to(where), map(doubled_plus_input, SUMS[name])
    program = exported(ours, x)
    for transform in ("jvp", "forward mode", "grad", "jvp of jvp"):
        torch.testing.assert_close(TRANSFORMS[transform](program, x), TRANSFORMS[transform](theirs, x))


@pytest.mark.parametrize("function", [router_loss, lambda x: dpsort.median(x) * 2 + x], ids=["router", "median"])
def test_an_exported_program_refuses_a_tangent_that_has_no_rule(where, function):
    x = torch.from_numpy(tied(16)).to(where)
    program = exported(function, x)
    torch.testing.assert_close(func.grad(loss_of(program))(x), func.grad(loss_of(function))(x))
    for transform in ("jvp", "forward mode"):
        with pytest.raises(NotImplementedError, match="has no forward-mode derivative"):
            TRANSFORMS[transform](program, x)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("name", SUMS)
def test_tangents_into_and_inside_compiled_functions(where, name, backend):
    x, (ours, theirs) = torch.from_numpy(tied(6)).to(where), map(doubled_plus_input, SUMS[name])
    expected = with_dual(theirs, x)
    torch.compiler.reset()
    torch.testing.assert_close(with_dual(torch.compile(ours, backend=backend), x), expected)
    for inside in (with_dual, TRANSFORMS["jvp"]):
        torch.compiler.reset()
        torch.testing.assert_close(torch.compile(inside, backend=backend, fullgraph=True)(ours, x), expected)


def test_dynamo_compiles_no_part_of_a_call_on_another_librarys_arrays():
    host, compiled = tied(7), []
    handle = torch._dynamo.convert_frame.register_bytecode_hook(lambda code, _: compiled.append(code.co_filename))
    torch.compiler.reset()
    with handle:
        found = torch.compile(lambda host: dpsort.sort(host + 1), backend="eager")(host)
    assert_same_bits(found, np.sort(host + 1))
    assert __file__ in compiled
    assert {Path(each).name for each in compiled} <= {Path(__file__).name, "dispatch.py"}


def test_the_graph_keeps_no_input_alive(where):
    x = torch.from_numpy(tied(6)).to(where).requires_grad_() * 2
    alive, values = weakref.ref(x), dpsort.top_k(x, 3).values
    del x
    assert values.requires_grad
    assert alive() is None


def test_registering_the_operators_loads_no_compiler():
    script = """if True:
        import importlib, sys, dpsort
        importlib.reload(dpsort)
        sys.meta_path.insert(2, type("OldFinder", (), {"find_module": lambda *_: None})())
        import torch
        print(torch.ops.dpsort.sort, "torch._dynamo" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "dpsort.sort False\n"
