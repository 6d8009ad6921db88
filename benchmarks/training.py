"""Eager PyTorch calls that record a gradient, in wall time: the host's part counts."""

import statistics
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import dpsort
from benchmarks.report import Case, Row
from benchmarks.timing import back_to_back, host_cost
from dpsort import moe


class _Work(NamedTuple):
    ours: Callable[[Any], Any]
    in_pytorch: Callable[[Any], Any]
    shapes: tuple[tuple[int, int], ...]
    """The first is a small one."""


_ROWS = ((16, 256), (1024, 256), (64, 50_000), (16_384, 1024), (1, 20_000_000))
_WORKS = {
    "top_k": _Work(lambda x: dpsort.top_k(x, 8)[0], lambda x: x.topk(8)[0], _ROWS),
    "sort": _Work(dpsort.sort, lambda x: x.sort()[0], _ROWS),
    "route": _Work(
        lambda x: moe.route(x, 8)[0],
        lambda x: x.topk(8)[0].softmax(-1),
        ((16, 256), (1024, 64), (16_384, 256), (131_072, 256)),
    ),
}


def cuda_cases() -> Iterator[Case]:
    for name, work in _WORKS.items():
        yield Case(f"host cost, {name} that records a gradient", partial(_host_cost, work, records=True))
    for name, work in _WORKS.items():
        yield Case(f"host cost, {name} under a default device", partial(_host_cost, work, records=False))
    for name, work in _WORKS.items():
        for shape in work.shapes:
            yield Case(
                f"{name} and its backward pass, {shape[0]:,} x {shape[1]:,}",
                partial(_with_backward, work, shape),
                mean_of=f"{name} and its backward pass",
            )


def _normal(shape: tuple[int, int]) -> Any:
    import torch

    return torch.randn(shape, generator=torch.Generator("cuda").manual_seed(0), device="cuda")


def _host_cost(work: _Work, *, records: bool) -> Row:
    import torch

    x = _normal(work.shapes[0]).requires_grad_(records)
    torch.testing.assert_close(work.ours(x), work.in_pytorch(x))
    with nullcontext() if records else torch.device("cuda"):  # It is the mode of `torch.set_default_device`.
        turns = [[host_cost(partial(each, x), 20) for each in (work.ours, work.in_pytorch)] for _ in range(9)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    return Row(ours, {"PyTorch": theirs})


def _with_backward(work: _Work, shape: tuple[int, int]) -> Row:
    import torch

    x = _normal(shape).requires_grad_()
    grad = work.in_pytorch(x).detach()  # Tied keys then have equal gradients, whatever their order.

    def step(function: Callable[[Any], Any]) -> Any:
        return torch.autograd.grad(function(x), x, grad)[0]

    torch.testing.assert_close(*(step(each).sort().values for each in (work.ours, work.in_pytorch)))
    ours, theirs = back_to_back([partial(step, work.ours)], [partial(step, work.in_pytorch)])
    return Row(ours, {"PyTorch": theirs})
