"""Real programs give the same results with `patch(torch)` as without it."""

import pytest

import dpsort

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.exhaustive, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


@pytest.fixture
def compare(served):
    def compare(program, least_served, **tolerances):
        torch.manual_seed(1)
        expected = program()
        torch.manual_seed(1)
        with dpsort.patch(torch, cpu=True):
            torch.testing.assert_close(program(), expected, **({"rtol": 0, "atol": 0} | tolerances))
        assert len(served) >= least_served

    torch.manual_seed(0)
    return compare


def test_a_graphs_edges_are_coalesced(where, compare):
    utils = pytest.importorskip("torch_geometric.utils")
    edges, weights = torch.randint(700, (2, 300_000), device=where), torch.randint(9, (300_000,), device=where)
    compare(lambda: (utils.coalesce(edges, weights), utils.to_undirected(edges)), 2)


def test_metrics(where, compare):
    metrics = pytest.importorskip("torchmetrics.functional")
    scores, labels = torch.rand(300_000, device=where).round(decimals=3), torch.randint(2, (300_000,), device=where)
    logits, classes = torch.randn(3000, 100, device=where), torch.randint(100, (3000,), device=where)

    def program():
        return (
            metrics.auroc(scores, labels, task="binary"),
            metrics.average_precision(scores, labels, task="binary"),
            metrics.accuracy(logits, classes, task="multiclass", num_classes=100, top_k=5),
        )

    compare(program, 3)


def test_a_language_model_generates_the_same_text(where, compare):
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(vocab_size=2000, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    model, prompt = transformers.GPT2LMHeadModel(config).to(where).eval(), torch.tensor([[5, 6], [7, 8]], device=where)
    compare(lambda: model.generate(prompt, do_sample=True, top_p=0.8, top_k=50, min_new_tokens=8, max_new_tokens=8), 16)


def test_a_mixture_of_experts_learns_the_same_weights(where, compare):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 100, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.MixtralConfig(**sizes, **heads, num_local_experts=8, output_router_logits=True)
    tokens = torch.randint(100, (4, 64), device=where)

    def train():
        model = transformers.MixtralForCausalLM(config).to(where)
        optimizer, losses = torch.optim.SGD(model.parameters(), lr=1.0), []
        for _ in range(3):
            optimizer.zero_grad()
            losses.append(model(tokens, labels=tokens).loss)
            losses[-1].backward()
            optimizer.step()
        return losses, model.state_dict()

    compare(train, 6, atol=1e-5)  # PyTorch's own sums on a GPU vary from run to run.
