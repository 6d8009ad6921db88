"""Benchmark inputs as PyTorch tensors on the GPU."""

from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.distributions import generate
from benchmarks.timing import rotation_count

_FEW_INPUTS = 20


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


def few_rotated(make: Callable[[], Any]) -> list[Any]:
    """For `cold_time`, whose flush of the L2 makes up for their small number."""
    first = make()
    return [first, *(make() for _ in range(min(_FEW_INPUTS, rotation_count(first.nbytes)) - 1))]


def normal_scores(shape: Sequence[int], pattern: Callable[[Any], Any] = lambda x: x) -> list[Any]:
    """A few float32 inputs, each of which `pattern` makes of normal scores."""
    import torch

    random = torch.Generator("cuda").manual_seed(0)
    return few_rotated(lambda: pattern(torch.randn(shape, generator=random, device="cuda")).contiguous())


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


def require_top_k(x: Any, k: int, found: Any, axis: int = -1, mode: str = "largest", sorted: bool = True) -> None:
    """Compares indices with those of PyTorch's stable sort. NaNs come last."""
    is_descending = mode == "largest"
    scores = x.masked_fill(x.isnan(), -float("inf")) if is_descending and x.is_floating_point() else x
    expected = (scores + 0).argsort(dim=axis, descending=is_descending, stable=True).narrow(axis, 0, k)  # -0 + 0 is 0.
    values, indices = found
    require(indices.equal(expected) if sorted else indices.sort(axis)[0].equal(expected.sort(axis)[0]), "indices")
    require(values.equal(x.gather(axis, indices)), "values")


def require_quantiles(x: Any, q: Sequence[float], found: Any, axis: int = -1) -> None:
    """Linear ones, with NaNs left out, to within the rounding of the result's type."""
    import torch

    ordered = x.movedim(axis, -1).sort().values
    places = ((~ordered.isnan()).sum(-1, keepdim=True) - 1) * torch.tensor(q, dtype=torch.float64, device=x.device)
    low, high = (ordered.gather(-1, each.long()).double() for each in (places.floor(), places.ceil()))
    expected, facts = torch.where(low == high, low, low.lerp(high, places.frac())), torch.finfo(found.dtype)
    rounding = 2 * facts.eps * low.abs().maximum(high.abs()).nan_to_num(posinf=0) + facts.eps * facts.tiny
    got = found.movedim(0, -1).double()
    require(bool(((got == expected) | ((got - expected).abs() <= rounding)).all()), "differs from a sort")
