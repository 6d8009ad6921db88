"""`patch(torch)`, on PyTorch's own samples and in the places where it must be safe. Stock PyTorch is the reference."""

import os
import threading
import warnings
from functools import partial

import pytest

import dpsort

torch = pytest.importorskip("torch")

FUNCTIONS = ("sort", "argsort", "msort", "topk", "kthvalue", "median", "nanmedian", "quantile", "nanquantile", "unique")
_OPEN_TIES = ("sort", "topk", "kthvalue", "median", "nanmedian")
_FURTHER_TYPES = ("float64", "float16", "bfloat16", "int32", "int16", "int8", "uint8", "bool")


def patched():
    return dpsort.patch(torch, cpu=True)


def op_infos(name):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return [each for each in op_db if each.name == name]


def listed(results):
    return list(results) if isinstance(results, tuple) else [results]


def outcome(call):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return listed(call())
        except (RuntimeError, IndexError, TypeError, ValueError) as error:
            return type(error), str(error).splitlines()[0]


def strides(tensor):
    return [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]


def _axis(name, args, kwargs):
    place = 1 if name in ("topk", "kthvalue") else 0
    return args[place] if len(args) > place else kwargs.get("dim", -1)


def compare(name, function, x, *args, rtol=0, **kwargs):
    """Returns stock PyTorch's results. Where it leaves ties open, an index need only point at its value."""
    expected = outcome(partial(function, x, *args, **kwargs))
    with patched():
        found = outcome(partial(function, x, *args, **kwargs))
    if not isinstance(expected, list):
        assert found == expected
        return None
    assert [(each.shape, each.dtype, strides(each)) for each in found] == [
        (each.shape, each.dtype, strides(each)) for each in expected
    ]
    same = partial(torch.testing.assert_close, rtol=rtol, atol=rtol, equal_nan=True)
    axis = _axis(name, args, kwargs)
    if name == "argsort" and x.ndim and not kwargs.get("stable"):
        same(x.gather(axis, found[0]), x.gather(axis, expected[0]))
    elif name in _OPEN_TIES and len(found) == 2 and x.ndim and not kwargs.get("stable"):
        values, indices = found
        same(x.gather(axis, indices if indices.ndim == x.ndim else indices.unsqueeze(axis)).view_as(values), values)
        is_sorted = name != "topk" or (args[3] if len(args) > 3 else kwargs.get("sorted", True))
        same(*[each if is_sorted else each.sort(axis).values for each in (values, expected[0])])
    else:
        same(found, expected)
    return expected


def _compare_out(name, op, sample, expected):
    for make in (torch.empty_like, lambda each: each.new_empty(0), lambda each: each.new_empty(each.numel() + 1)):

        def into(x, *args, make=make, **kwargs):
            out = tuple(make(each.detach()) for each in expected)
            results = listed(op(x, *args, **kwargs, out=out if len(out) > 1 else out[0]))
            assert all(each is target for each, target in zip(results, out, strict=True))
            return out

        compare(name, into, sample.input, *sample.args, rtol=1e-5 * ("quantile" in name), **sample.kwargs)


def _gradient(op, sample):
    x = sample.input.detach().requires_grad_()
    return torch.autograd.grad(listed(op(x, *sample.args, **sample.kwargs))[0].square().nansum(), x)


@pytest.mark.parametrize(
    "dtype", ["float32", "int64", *(pytest.param(each, marks=pytest.mark.exhaustive) for each in _FURTHER_TYPES)]
)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_pytorchs_own_samples(where, name, dtype, served):
    dtype, count = getattr(torch, dtype), 0
    for op in op_infos(name):
        if dtype not in op.supported_dtypes(where):
            pytest.skip(f"PyTorch's {name} takes no {dtype}")
        for sample in op.sample_inputs(where, dtype):
            count += sample.input.numel() > 1
            expected = compare(name, op, sample.input, *sample.args, **sample.kwargs)
            if expected and (op.supports_out or len(expected) == 2) and name != "unique":
                _compare_out(name, op, sample, expected)
            is_untied = sample.input.unique().numel() == sample.input.numel()
            if expected and op.supports_autograd and dtype.is_floating_point and is_untied:
                stock = _gradient(op, sample)
                with patched():
                    torch.testing.assert_close(_gradient(op, sample), stock, rtol=0, atol=0)
    assert len(served) >= count > 0


@pytest.mark.parametrize("name", FUNCTIONS)
def test_pytorchs_own_errors(where, name, served):
    x = torch.arange(12.0, device=where).reshape(3, 4)
    k = {"topk": (2,), "kthvalue": (2,), "quantile": (0.5,), "nanquantile": (0.5,)}.get(name, ())
    function = getattr(torch, name)
    assert compare(name, function, x, *k, dim=2) is None
    if k:
        assert compare(name, function, x, 5) is None
        assert compare(name, function, x, -1) is None
    for op in op_infos(name):
        for error in op.error_inputs(where) if op.error_inputs_func else ():
            sample = error.sample_input
            with patched(), pytest.raises(error.error_type, match=error.error_regex):
                op(sample.input, *sample.args, **sample.kwargs)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("name", ["searchsorted", "bucketize", "isin"])
def test_pytorchs_own_samples_of_searches(where, name, dtype, served):
    (op,) = op_infos(name)
    for sample in list(op.sample_inputs(where, getattr(torch, dtype)))[:: 5 if name == "searchsorted" else 1]:
        if name == "bucketize":  # Its samples' boundaries aren't sorted.
            sample.args = (sample.args[0].sort().values,)
        _compare_out(name, op, sample, compare(name, op, sample.input, *sample.args, **sample.kwargs))
    assert served
    for error in op.error_inputs(where) if op.error_inputs_func else ():
        sample = error.sample_input
        with patched(), pytest.raises(error.error_type, match=error.error_regex):
            op(sample.input, *sample.args, **sample.kwargs)


def test_searches_with_nans_mixed_types_and_views(where, served):
    x, keys = _awkward(where), torch.arange(-3, 4, device=where)
    for name, first, second in (
        ("searchsorted", keys, x),
        ("bucketize", x, keys),
        ("isin", x.contiguous(), x[::9, 2].flatten().double()),
    ):
        before = len(served)
        assert compare(name, getattr(torch, name), first, second)
        assert len(served) > before, name
    assert compare("searchsorted", torch.searchsorted, keys, x, sorter=keys) is None


def _awkward(where):
    """Ties, NaNs, a row of NaNs and infinities, in a layout that isn't C's."""
    x = torch.randn(6, 5, 40, generator=torch.Generator().manual_seed(0)).round(decimals=1)
    x[0, 0, ::3], x[1, 1], x[2, :, 7], x[3, 2, :30] = torch.nan, torch.nan, torch.inf, -torch.inf
    return x.to(where).permute(2, 0, 1)


@pytest.mark.parametrize("dim", [0, -1])
def test_nans_ties_and_layouts(where, dim, served):
    for x in (_awkward(where), _awkward(where)[::2, 1:]):
        for name, args, kwargs in [
            ("sort", (), {"stable": True, "descending": True}),
            ("topk", (3,), {}),
            ("topk", (3,), {"largest": False, "sorted": False}),
            ("kthvalue", (4,), {"keepdim": True}),
            ("median", (), {}),
            ("nanmedian", (), {}),
            ("nanquantile", (0.3,), {}),
        ]:
            before = len(served)
            assert compare(name, getattr(torch, name), x, *args, dim=dim, **kwargs)
            assert len(served) > before, name
        assert compare("median", torch.median, x)
        assert compare("nanmedian", torch.nanmedian, x)
        assert compare("unique", torch.unique, x, return_counts=True)


@pytest.mark.parametrize("has_nans", [False, True])
def test_unique_of_16_bit_floats_keeps_nans_apart(where, has_nans, served):
    x = torch.randn(20_000, generator=torch.Generator().manual_seed(0)).to(where, torch.float16)
    x[:3] = torch.nan if has_nans else torch.inf
    assert compare("unique", torch.unique, x, return_counts=True)
    assert len(served) == 1 + has_nans


@pytest.mark.parametrize("name", ["median", "nanmedian"])
def test_a_median_keeps_the_sign_of_a_zero(where, name, served):
    x, function = torch.full((2, 3), -0.0, device=where), getattr(torch, name)
    with patched():
        assert function(x).signbit()
        assert function(x, 1).values.signbit().all()
    assert served


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
def test_quantiles_by_selection(where, name, served, monkeypatch):
    monkeypatch.setattr("dpsort.patching.torch_routes._LONGEST_QUANTILE", 0)
    (op,) = op_infos(name)
    for sample in op.sample_inputs(where, torch.float64):
        if sample.input.ndim:
            expected = compare(name, op, sample.input, *sample.args, rtol=1e-12, **sample.kwargs)
            _compare_out(name, op, sample, expected)
            stock = _gradient(op, sample)
            with patched():
                torch.testing.assert_close(_gradient(op, sample), stock)
    with patched():
        assert op(_awkward(where).requires_grad_(), 0.5).grad_fn.name() == "_RecordBackward"


@pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "nearest", "midpoint"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_one_quantile_is_selected_and_rounded_as_pytorchs_is(where, dtype, interpolation, served, monkeypatch):
    monkeypatch.setattr("dpsort.patching.torch_routes.sort_with_indices", None)
    long = torch.randn(3_000_002, generator=torch.Generator().manual_seed(0)).to(where, getattr(torch, dtype))
    for q in (0.0, 0.3, 0.5, 0.987654, 1.0):
        for x, dim in ((long, None), (long[:1], 0), (_awkward(where).to(long.dtype), 0)):
            assert compare("quantile", torch.quantile, x, q, dim, q > 0.4, interpolation=interpolation)
    assert len(served) == 15 * (2 if interpolation in ("linear", "midpoint") else 1)


@pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_a_quantile_keeps_the_sign_of_a_zero(where, interpolation, served):
    x = torch.full((2, 4), -0.0, device=where)
    for q in (0.1, 0.6):
        expected = x.quantile(q, 1, interpolation=interpolation).signbit()
        with patched():
            assert torch.equal(x.quantile(q, 1, interpolation=interpolation).signbit(), expected)
    assert served


@pytest.mark.parametrize("k", [3, 300])
def test_an_unsorted_topk_repeats(where, k, served):
    x = torch.randn(5000, generator=torch.Generator().manual_seed(0)).to(where)
    best = x.topk(k).indices
    with patched():
        assert torch.equal(x.topk(k, sorted=False).indices, best if k == 3 else best.sort().values)


def test_quantile_has_no_limit_on_length(where):
    x = torch.arange(2**24 + 1, dtype=torch.float32, device=where).flip(0)
    with patched():
        assert x.quantile(0.25).item() == 2**22
        with torch.inference_mode():
            assert x.clone().nanquantile(0.5).item() == 2**23


def test_it_may_be_applied_twice_and_undone_in_any_order(where, served):
    def is_served():
        before = len(served)
        assert torch.tensor([2, 1], device=where).argsort().tolist() == [1, 0]
        return len(served) > before

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gpus, first, second = dpsort.patch(torch), patched(), patched()
    first.undo()
    first.undo()
    assert is_served()
    second.undo()
    assert is_served() == (where == "cuda")
    gpus.undo()
    assert not is_served()


def test_threads_may_call_while_it_comes_and_goes(where, served):
    x, failures, done = torch.randperm(500, device=where), [], threading.Event()

    def work():
        while not done.is_set():
            if (found := outcome(lambda: x.sort()[0].cpu()))[0].__class__ is not torch.Tensor or found[0][7] != 7:
                failures.append(found)

    threads = [threading.Thread(target=work) for _ in range(2)]
    for each in threads:
        each.start()
    for _ in range(50):
        with patched():
            x.sort()
    done.set()
    for each in threads:
        each.join()
    assert (failures, len(served) >= 50) == ([], True)


def _model(x):
    return x.sort().values.square().sum() + x.topk(2).values.sum() + x.quantile(0.5) + x.median(0).values.sum()


@pytest.mark.parametrize(
    "transformed",
    [
        lambda f: torch.compile(f, backend="aot_eager"),
        lambda f: torch.func.grad(f),
        lambda f: lambda x: torch.vmap(f)(x[None]),
        lambda f: lambda x: torch.func.jvp(f, (x,), (x,))[1],
    ],
    ids=["compile", "grad", "vmap", "jvp"],
)
def test_under_compilers_and_transforms(where, transformed, served):
    x = torch.randn(5, 9, generator=torch.Generator().manual_seed(0)).to(where)
    expected = transformed(_model)(x)
    torch.compiler.reset()
    with patched():
        torch.testing.assert_close(transformed(_model)(x), expected, rtol=0, atol=0)
    assert len(served) >= 4


def test_in_deterministic_and_inference_mode(where, served):
    x = _awkward(where)
    torch.use_deterministic_algorithms(True)
    try:
        with torch.inference_mode():
            assert compare("sort", torch.sort, x.clone(), stable=True)
            assert compare("topk", torch.topk, x.clone(), 2)
    finally:
        torch.use_deterministic_algorithms(False)
    assert len(served) == 2


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda x: x.sort(), None),
        (lambda x: x[1:].sort(), "CPU tensors of 262144 items or more"),
        (lambda x: torch.searchsorted(x[:9], x).sort(), "CPU tensors of 262144 items or more"),
        (lambda x: x.view(16, -1).sort(dim=0), "CPU rows of 256 or more"),
        (lambda x: x.view(64, -1).median(1), "CPU rows of 16384 or more"),
        (lambda x: x.float().view(64, -1).quantile(0.5, 1).sort(), "CPU rows of 16384 or more"),
        (lambda x: x.topk(2), "top-k on a GPU"),
    ],
)
def test_what_is_left_to_pytorch_shows_in_the_trace(call, reason, monkeypatch, capfd):
    monkeypatch.setenv("DPSORT_TRACE", "1")
    x = torch.randperm(2**18)
    with patched():
        found = call(x)
    assert torch.equal(found.indices, call(x).indices)
    trace = capfd.readouterr().err
    assert f"takes this call itself: dpsort stands in only for {reason}" in trace if reason else "itself" not in trace


def test_a_forked_worker_keeps_to_pytorch(served):
    x = torch.tensor([2, 1])
    with patched():
        x.sort()
        if not (child := os.fork()):
            os._exit(outcome(lambda: x.sort()[0])[0].__class__ is not torch.Tensor or len(served) != 1)
    assert os.waitpid(child, 0)[1] == 0


def test_cpu_is_for_pytorch_alone():
    with pytest.raises(ValueError, match="cpu is for torch alone"):
        dpsort.patch(pytest.importorskip("dpnp"), cpu=True)


def test_in_a_cuda_graph_and_on_another_gpu(served):
    if not torch.cuda.is_available():
        pytest.skip("needs cuda")
    x = torch.randn(100_000, device=f"cuda:{torch.cuda.device_count() - 1}")
    assert compare("sort", torch.sort, x, stable=True)
    graph = torch.cuda.CUDAGraph()
    with patched(), torch.cuda.device(x.device), torch.cuda.graph(graph):
        values = x.sort().values
    x.normal_()
    graph.replay()
    assert torch.equal(values, x.sort().values)
    assert len(served) == 2
