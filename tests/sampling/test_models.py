"""A real model's logits, against the filters of `transformers`; and the functions under PyTorch's compiler and JAX."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from dpsort import sampling
from tests.sampling.reference import check_filters
from tests.sampling.test_filters import rows_of
from tests.support.hub import folder_or_skip
from tests.support.jax_arrays import jax_or_skip

pytestmark = pytest.mark.xdist_group("sampling")

FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
TEXT = "It was late when the ferry reached the island, and nobody on board knew which road led to the old lighthouse."


@pytest.fixture(scope="module")
def example():
    pytest.importorskip("torch"), pytest.importorskip("transformers")
    return runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/generate_text.py"))


@pytest.fixture(scope="module")
def folder(example):
    return folder_or_skip(example["MODEL"], FILES)


@pytest.fixture(scope="module")
def logits(example, folder):
    tokens = example["AutoTokenizer"].from_pretrained(folder)(TEXT, return_tensors="pt")
    return example["AutoModelForCausalLM"].from_pretrained(folder)(**tokens).logits[0].detach()


@pytest.mark.parametrize(
    "settings",
    [
        {"top_k": 50},
        {"top_p": 0.95},
        {"temperature": 0.7, "min_p": 0.05},
        {"temperature": 1.5, "top_k": 20_000, "top_p": 0.9, "min_p": 1e-4},
    ],
    ids=str,
)
def test_the_same_tokens_as_transformers_keeps(device, logits, settings):
    import transformers

    warpers = {"temperature": "Temperature", "top_k": "TopK", "top_p": "TopP", "min_p": "MinP"}
    scores = logits.double()
    for name, value in settings.items():
        scores = getattr(transformers, f"{warpers[name]}LogitsWarper")(value)(None, scores)
    counts = check_filters(device, logits.numpy(), **settings)
    assert np.abs(scores.isfinite().sum(-1).numpy() - counts).max() <= 1  # A tie, or rounding, at the boundary.
    probs = device.get(sampling.probs(device.put(logits.numpy()), **settings))
    assert np.abs(probs - scores.softmax(-1).numpy()).sum(-1).max() < 2e-4
    assert settings != {"top_p": 0.95} or max(counts) > 1024


def test_the_example_gives_each_seed_its_own_text(example, folder):
    first, second, third = example["generate"]("The ferry", seeds=[1, 2, 1], length=8, name=folder)
    assert first == third != second
    assert first.startswith("The ferry")
    assert len(first) > 20


def test_new_settings_compile_no_further_graphs(device):
    torch = pytest.importorskip("torch")
    logits, graphs = torch.from_numpy(rows_of("flat", 3, 500)).to("cuda" if device.backend == "cuda" else "cpu"), []

    def step(logits, seed, step, top_k, top_p):
        return sampling.sample(logits * 2, seed=seed, step=step, top_k=top_k, top_p=top_p)

    def counting(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(step, fullgraph=True, backend=counting)
    for number in range(12):
        settings = 2**40 + number, number + 2, 100 + number, 0.9 - number / 50
        assert compiled(logits, *settings).equal(step(logits, *settings))
    assert len(graphs) <= 3


def test_a_changing_temperature_that_becomes_tiny_is_not_zero(device):
    torch = pytest.importorskip("torch")
    logits = torch.tensor([[3.0, -90, 3, -90]], device="cuda" if device.backend == "cuda" else "cpu")
    compiled = torch.compile(lambda x, t: sampling.probs(x, temperature=t), fullgraph=True, backend="aot_eager")
    for temperature in (0.5, 0.25, 1e-46, 0.0, 1e-50):
        assert compiled(logits, temperature).tolist() == [[0.5, 0, 0.5, 0] if temperature else [1, 0, 0, 0]]


def test_new_settings_compile_no_further_xla_programs(device):
    jax = jax_or_skip()
    from dpsort.frontends.jax.primitive import _jitted

    host = rows_of("flat", 3, 500)
    before = _jitted.cache_info().misses
    for number in range(4):
        settings = {"seed": 2**63 + number, "step": number, "top_k": number * 40 - 1, "top_p": 0.9 - number / 50}
        expected = device.get(sampling.sample(device.put(host), **settings))
        assert sampling.sample(jax.numpy.asarray(host), **settings).tolist() == expected.tolist()
    assert _jitted.cache_info().misses - before <= 1


@pytest.mark.only("torch")
def test_a_captured_graph_advances_its_step(place):
    import torch

    logits, step, graph = place.put(rows_of("flat", 3, 500)), place.put(np.array(0)), torch.cuda.CUDAGraph()
    expected = [sampling.sample(logits, seed=3, step=number).tolist() for number in range(4)]
    with torch.cuda.graph(graph):
        tokens = sampling.sample(logits, seed=3, step=step)
        step += 1
    assert [graph.replay() or tokens.tolist() for _ in range(4)] == expected
