"""FlashInfer's top-k kernels, called below its public function, which adds a conversion of the indices to int64."""

import importlib.util
import os
from collections.abc import Sequence
from functools import partial
from typing import Any
from unittest import mock

from benchmarks.timing import cuda_time


def is_available() -> bool:
    return importlib.util.find_spec("flashinfer") is not None


def fastest_time(inputs: Sequence[Any], k: int, *, cold: bool = False) -> float:
    """The best of its algorithms, unsorted and with ties left to chance."""
    import torch
    from flashinfer.topk import get_topk_module

    states = torch.zeros(1 << 20, dtype=torch.uint8, device="cuda")
    values = inputs[0].new_empty(len(inputs[0]), k)
    runs = [partial(get_topk_module().radix_topk, x, k, False, False, 0, states, values) for x in inputs]

    def time_of(algorithm: str) -> float:
        with mock.patch.dict(os.environ, FLASHINFER_TOPK_ALGO=algorithm):
            return cuda_time(runs, repeats=3, cold=cold)

    return min(map(time_of, ("filtered", "multi_cta")))
