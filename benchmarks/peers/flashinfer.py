"""FlashInfer's top-k and samplers."""

import importlib.util
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from unittest import mock

from benchmarks.timing import cuda_time


def is_available() -> bool:
    return importlib.util.find_spec("flashinfer") is not None


def fastest_time(inputs: Sequence[Any], k: int, *, cold: bool = False) -> float:
    """The best of its algorithms, unsorted and with ties left to chance.

    They are called below its public function, which adds a conversion of the indices to int64.
    """
    import torch
    from flashinfer.topk import get_topk_module

    states = torch.zeros(1 << 20, dtype=torch.uint8, device="cuda")
    values = inputs[0].new_empty(len(inputs[0]), k)
    runs = [partial(get_topk_module().radix_topk, x, k, False, False, 0, states, values) for x in inputs]

    def time_of(algorithm: str) -> float:
        with mock.patch.dict(os.environ, FLASHINFER_TOPK_ALGO=algorithm):
            return cuda_time(runs, repeats=3, cold=cold)

    return min(map(time_of, ("filtered", "multi_cta")))


def sampling_forms(function: str, top_k: int | None = None, top_p: float = 1.0) -> dict[str, Callable[[Any], Any]]:
    """By name, functions of the logits that do the work of that function of `dpsort.sampling`."""
    from flashinfer import cake_sampling, sampling

    def by_cake(logits: Any) -> Any:
        probs = sampling.softmax(logits)
        return cake_sampling.top_k_top_p_sampling_from_probs(probs, top_k, top_p, philox_seed=1, philox_offset=0)

    if function == "mask_logits":
        return {"FlashInfer": lambda logits: sampling.top_k_mask_logits(logits, top_k)}
    if function == "probs":
        return {"FlashInfer": lambda logits: sampling.top_p_renorm_probs(sampling.softmax(logits), top_p)}
    seeds = {"seed": 1, "offset": 0}
    if top_k is None:
        return {
            "FlashInfer": lambda logits: sampling.top_p_sampling_from_probs(sampling.softmax(logits), top_p, **seeds)
        }
    return {
        "FlashInfer's cake_sampling": by_cake,
        "FlashInfer": lambda logits: sampling.top_k_top_p_sampling_from_logits(logits, top_k, top_p, **seeds),
    }
