"""Autograd, torch.compile and CUDA graphs, and the routers of the transformers package."""

from types import SimpleNamespace

import pytest

from dpsort import moe
from tests.router.reference import SCORES, normal, random_bias

torch = pytest.importorskip("torch")

DEEPSEEK = {"score": "sigmoid", "groups": 8, "top_groups": 4, "scale": 2.5}


@pytest.fixture(params=["cpu", "cuda"], name="tensors")
def place_of_tensors(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs cuda")
    return SimpleNamespace(name=request.param, put=lambda host: torch.from_numpy(host).to(request.param))


def leaf(tensors, shape=(33, 256), seed=0):
    return tensors.put(normal(shape, seed=seed)).clone().requires_grad_()


def scores_of(logits, score):
    x = logits.double()
    return {"softmax": x.softmax(-1), "sigmoid": x.sigmoid(), "sqrtsoftplus": torch.nn.functional.softplus(x).sqrt()}[
        score
    ]


def assert_same_gradient(ours, theirs, logits):
    torch.testing.assert_close(ours, theirs.to(ours.dtype))
    grad = torch.arange(ours.numel(), device=ours.device).sin().reshape(ours.shape) + 0.5
    found, expected = (
        torch.autograd.grad(each, logits, grad.to(each.dtype), retain_graph=True) for each in (ours, theirs)
    )
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5 * float(expected[0].abs().max()) + 1e-7)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("normalize", [True, False])
def test_routing_against_autograd(tensors, score, normalize):
    logits, bias = leaf(tensors), tensors.put(random_bias(256)).clone().requires_grad_()
    options = DEEPSEEK | {"score": score, "normalize": normalize, "bias": bias}
    weights, indices = moe.route(logits, 8, index_dtype=torch.int64, **options)
    chosen = scores_of(logits, score).gather(1, indices)
    expected = 2.5 * (chosen / chosen.sum(-1, keepdim=True) if normalize else chosen)
    assert_same_gradient(weights, expected, logits)
    probs = moe.route_dense(logits, 8, **options).probs
    assert_same_gradient(probs, torch.zeros_like(logits.double()).scatter(1, indices, expected), logits)
    weights.sum().backward()
    assert bias.grad is None


@pytest.mark.parametrize("score", SCORES)
def test_balancing_against_autograd(tensors, score):
    logits = leaf(tensors)
    scores, mask = moe.aux_scores(logits, 8, score=score)
    expected = torch.nn.functional.normalize(scores_of(logits, score), p=1)
    assert_same_gradient(scores, expected, logits)
    loss = moe.aux_loss(scores, mask.sum(0), 8, coeff=0.5, total_tokens=40)
    assert_same_gradient(loss, 0.5 * 256 / (8 * 40**2) * (expected * mask.sum(0)).sum(), logits)


def test_calls_that_need_no_gradient_bypass_the_operators(tensors, monkeypatch):
    monkeypatch.setattr("dpsort.frontends.torch.call", lambda *_, **__: pytest.fail("dispatched"))
    logits = leaf(tensors)
    with torch.no_grad():
        assert torch.equal(moe.route(logits, 8).indices, moe.route(logits.detach(), 8).indices)
    assert not moe.route(logits.detach(), 8).weights.requires_grad


def test_errors_are_the_same_with_gradients(tensors):
    logits = leaf(tensors)
    with pytest.raises(TypeError, match="k must be an integer"):
        moe.route(logits, 1.5)
    with pytest.raises(ValueError, match="out can't be given"):
        moe.route(logits, 8, out=moe.route(logits.detach(), 8))


def test_operators_pass_pytorch_s_own_checks(tensors):
    logits, operators = leaf(tensors, (5, 64)), torch.ops.dpsort
    counts = moe.aux_scores(logits, 4).mask.sum(0)
    torch.library.opcheck(operators.route, (logits, 4, None), {"score": "sigmoid", "index_dtype": "int64"})
    torch.library.opcheck(operators.route_dense, (logits, 4, logits[0].detach()), {"normalize": False})
    torch.library.opcheck(operators.aux_scores, (logits, 4))
    torch.library.opcheck(operators.aux_loss, (logits, counts, 4, None))
    torch.library.opcheck(
        operators.aux_loss_v2, (logits, counts, counts.sum()), {"k": 4, "coeff": 1.0, "total_tokens": None}
    )


def later_options(logits, total):
    options = {"groups": 8, "top_groups": 4, "group_score": "logits"}
    scores, mask = moe.aux_scores(logits, 8)
    chosen = moe.route(logits, 8, **options).weights[:, 0] + moe.route_dense(logits, 8, **options).probs.square().sum(1)
    return chosen.sum() + moe.aux_loss(scores, mask.sum(0), 8, coeff=50.0, total_tokens=total)


def later_options_in_pytorch(logits, total):
    kept = logits.unflatten(1, (8, 32)).topk(2).values.sum(2).topk(4).indices
    competes = torch.zeros_like(logits[:, :8], dtype=torch.bool).scatter(1, kept, True).repeat_interleave(32, 1)
    weights = logits.masked_fill(~competes, -torch.inf).topk(8).values.softmax(1)
    counts = logits.topk(8).indices.flatten().bincount(minlength=256)
    balance = 50.0 * 256 / (8 * total.item() ** 2) * (logits.softmax(1) * counts).sum()
    return weights[:, 0].sum() + weights.square().sum() + balance


@pytest.mark.parametrize("dtype", [torch.int64, torch.float32], ids=str)
def test_a_tensor_of_total_tokens_and_summed_logits_in_every_mode(tensors, dtype):
    logits, graphs = leaf(tensors), []

    def counting(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    torch._dynamo.reset()
    compiled = torch.compile(later_options, fullgraph=True, backend=counting)
    for count in (33, 70, 9):
        total = torch.tensor(count, dtype=dtype, device=logits.device)
        expected = with_gradient(later_options_in_pytorch, logits, total)
        for step in (later_options, compiled):
            torch.testing.assert_close(with_gradient(step, logits, total), expected)
        torch.testing.assert_close(torch.func.grad(later_options)(logits, total), expected[1])
    assert len(graphs) == 1


def test_only_later_options_name_the_second_operators(tensors):
    class Step(torch.nn.Module):
        def forward(self, logits, total):
            older = moe.route(logits, 8).weights.sum() + moe.aux_loss(logits, logits[0], 8, total_tokens=40)
            return older + moe.aux_loss_backward(2.0, logits, logits[0], 8, total_tokens=total), later_options(
                logits, total
            )

    logits = leaf(tensors).detach()
    program = torch.export.export(Step(), (logits, torch.tensor(40, device=logits.device)))
    named = [node.target.name() for node in program.graph.nodes if str(node.target).startswith("dpsort.")]
    assert sorted(each.removeprefix("dpsort::") for each in named) == [
        *("aux_loss", "aux_loss_backward_v2", "aux_loss_v2", "aux_scores"),
        *("route", "route_dense_v2", "route_v2"),
    ]
    other = torch.tensor(7, device=logits.device)
    torch.testing.assert_close(program.module()(logits, other), Step()(logits, other))


def training_step(logits, bias):
    weights, indices = moe.route(logits, 8, bias=bias, index_dtype=torch.int64, **DEEPSEEK)
    probs = moe.route_dense(logits, 8, normalize=False).probs
    scores, mask = moe.aux_scores(logits, 8, score="sigmoid")
    balance = moe.aux_loss(scores, mask.sum(0), 8, total_tokens=2 * logits.shape[0])
    return (weights * indices).mean() + probs.square().sum() + balance


def with_gradient(step, logits, bias):
    loss = step(logits, bias)
    return loss.detach(), *torch.autograd.grad(loss, logits)


def test_compiles_into_one_graph_for_any_token_count(tensors):
    backend = "inductor" if tensors.name == "cuda" else "aot_eager"
    compiled, bias = torch.compile(training_step, fullgraph=True, backend=backend), tensors.put(random_bias(256))
    for tokens in (33, 7, 20):
        logits = leaf(tensors, (tokens, 256), seed=tokens)
        torch.testing.assert_close(with_gradient(compiled, logits, bias), with_gradient(training_step, logits, bias))


def test_backward_functions_and_out_compile_too(tensors):
    def step(logits, out):
        weights, indices = moe.route(logits, 8, index_dtype="int32", out=out)
        return moe.route_backward(weights, logits, indices) + moe.aux_loss_backward(2.0, logits, logits[0], 8)

    logits = leaf(tensors).detach()
    first, second = moe.route(-logits, 8), moe.route(-logits, 8)
    found = torch.compile(step, fullgraph=True, backend="aot_eager")(logits, first)
    torch.testing.assert_close((found, first), (step(logits, second), second))


def test_a_cuda_graph_replays_forward_and_backward(tensors):
    if tensors.name != "cuda":
        pytest.skip("needs cuda")
    bias, stream, graph = tensors.put(random_bias(256)), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    fresh = leaf(tensors, seed=1)
    expected = with_gradient(training_step, fresh, bias)
    logits = leaf(tensors)
    with torch.cuda.graph(graph, stream=stream):
        found = with_gradient(training_step, logits, bias)
    logits.detach().copy_(fresh.detach())
    graph.replay()
    torch.testing.assert_close(found, expected)


def test_a_cuda_graph_follows_its_total_tokens(tensors):
    if tensors.name != "cuda":
        pytest.skip("needs cuda")
    total, graph = torch.tensor(33, device="cuda"), torch.cuda.CUDAGraph()
    with_gradient(later_options, leaf(tensors), total)
    logits = leaf(tensors)
    with torch.cuda.graph(graph, stream=torch.cuda.Stream()):
        found = with_gradient(later_options, logits, total)
    for count in (70, 9):
        total.fill_(count)
        graph.replay()
        torch.testing.assert_close(found, with_gradient(later_options_in_pytorch, leaf(tensors), total))


@pytest.mark.parametrize("model", ["deepseek_v3", "mixtral"])
def test_against_transformers(tensors, model):
    modeling = pytest.importorskip(f"transformers.models.{model}.modeling_{model}")
    hidden, k, options = tensors.put(normal((500, 128), spread=1.0)), 2, {}
    if model == "mixtral":
        router = modeling.MixtralTopKRouter(modeling.MixtralConfig(hidden_size=128)).to(hidden.device)
    else:
        router = modeling.DeepseekV3TopkRouter(modeling.DeepseekV3Config(hidden_size=128)).to(hidden.device)
        k, options = 8, DEEPSEEK | {"bias": router.e_score_correction_bias.copy_(tensors.put(random_bias(256)))}
    router.weight.detach().copy_(tensors.put(normal(tuple(router.weight.shape), seed=3, spread=0.1)))
    logits, weights, indices = router(hidden)
    expected = torch.zeros_like(logits).scatter(1, indices, weights)
    assert_same_gradient(moe.route_dense(logits, k, **options).probs, expected, router.weight)
    assert torch.equal(moe.route(logits, k, index_dtype="int64", **options).indices.sort()[0], indices.sort()[0])
