"""Benchmark inputs as PyTorch tensors on the GPU."""

from typing import Any

from benchmarks.distributions import generate
from benchmarks.timing import rotation_count


def rotated(distribution: str, shape: tuple[int, ...], dtype: str, seed: int = 0, most: int = 256) -> list[Any]:
    """Enough different inputs to pass the L2 together, but no more than `most`."""
    import cupy
    import torch

    free, total = torch.cuda.mem_get_info()
    if free < total / 2:
        torch.cuda.empty_cache()  # CuPy can't take memory from PyTorch's pool.
    native = getattr(torch, dtype)
    made_as = "float32" if dtype == "bfloat16" else dtype
    count = min(most, rotation_count(native.itemsize * torch.Size(shape).numel()))
    # Each input is made on its own, since a piece of a long ramp is no ramp over the same range.
    random = cupy.random.default_rng(seed)
    arrays = (generate(distribution, shape, made_as, random, cupy) for _ in range(count))
    inputs = [torch.from_dlpack(array).to(native, copy=True) for array in arrays]
    cupy.get_default_memory_pool().free_all_blocks()
    return inputs


def same_bits(first: Any, second: Any) -> bool:
    import torch

    return bool(torch.equal(first.contiguous().view(torch.uint8), second.contiguous().view(torch.uint8)))


def require(condition: bool, what: str) -> None:
    if not condition:
        raise RuntimeError(f"wrong result: {what}")


def require_winners(x: Any, k: int, indices: Any) -> None:
    """They may come in any order, and ties either way."""
    scores, distinct = x.float().masked_fill(x.isnan(), -float("inf")), indices.long().sort().values
    require(bool((distinct.diff() > 0).all()), "an index repeats")
    require(scores.gather(1, distinct).sort(descending=True).values.equal(scores.topk(k).values), "values")
