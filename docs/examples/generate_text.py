"""Writes text with a small language model. It needs `pip install torch transformers`."""

import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from dpsort import sampling

MODEL = "distilbert/distilgpt2"


@torch.no_grad()
def generate(prompt: str, seeds: list[int], length: int = 20, name: str = MODEL) -> list[str]:
    """A text for each seed. `name` is a model on the Hugging Face Hub, or a folder."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name).to(device)
    tokens = tokenizer([prompt] * len(seeds), return_tensors="pt").input_ids.to(device)
    seed = torch.tensor(seeds, device=device)
    for step in range(length):
        logits = model(tokens).logits[:, -1]
        drawn = sampling.sample(logits, seed=seed, step=step, temperature=0.8, top_p=0.95)
        tokens = torch.cat([tokens, drawn[:, None]], dim=1)
    return tokenizer.batch_decode(tokens)


if __name__ == "__main__":
    print(*generate(" ".join(sys.argv[1:]) or "The quickest way to sort", seeds=[1, 2, 3]), sep="\n---\n")
