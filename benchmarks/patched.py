"""PyTorch's own calls with and without `dpsort.patch`, in wall time."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dpsort
from benchmarks import random_calls
from benchmarks.inputs import require
from benchmarks.report import Case, Row
from benchmarks.timing import back_to_back

_MANY = 20_000_000


def cuda_cases(seed: int) -> Iterator[Case]:
    import torch

    def integers(bound: int, *shape: int) -> Callable[[], Any]:
        return lambda: torch.randint(bound, shape, generator=torch.Generator("cuda").manual_seed(0), device="cuda")

    def floats(length: int) -> Callable[[], Any]:
        return lambda: torch.randn(length, generator=torch.Generator("cuda").manual_seed(0), device="cuda")

    named: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
        "argsort, 20M int64": (integers(2**62, _MANY), torch.argsort),
        "argsort, 20M int64 below 2^24": (integers(2**24, _MANY), torch.argsort),
        "unique, 20M int64": (integers(2**62, _MANY), torch.unique),
        "unique, 20M int64 below 2^24": (integers(2**24, _MANY), torch.unique),
        "kthvalue, 2M float32": (floats(2_000_000), lambda x: x.kthvalue(700_000)[0]),
        "quantile, 2M float32": (floats(2_000_000), lambda x: x.quantile(0.9)),
    }
    if importlib.util.find_spec("torch_geometric"):
        from torch_geometric.utils import coalesce

        named["coalesce, 20M edges"] = integers(1_000_000, 2, _MANY), partial(coalesce, num_nodes=1_000_000)
    for name, (make, call) in named.items():
        yield Case(name, partial(_measure_named, make, call))
    for case, keys, work in random_calls.drawn(seed):
        yield case._replace(
            name=f"random {case.name}",
            measure=partial(_measure_random, keys, work),
            mean_of=("all random calls", f"random {case.mean_of}"),
        )


def _measure_named(make: Callable[[], Any], call: Callable[[Any], Any]) -> Row:
    import torch

    run = partial(call, make())
    expected = run()
    with dpsort.patch(torch):
        require(run().equal(expected), "differs from stock PyTorch")
    stock, patched = back_to_back([run], [run], last_within=partial(dpsort.patch, torch))
    return Row(patched, {"stock": stock})


def _measure_random(keys: random_calls.Keys, work: random_calls.Work) -> Row:
    """The call is the first of PyTorch's forms, which is the one that a program would make."""
    import torch

    inputs, call = random_calls.inputs_of(keys), next(iter(work.in_pytorch.values()))
    runs = [partial(call, x) for x in inputs]
    expected = runs[0]()
    with dpsort.patch(torch):
        values = [each[0] if isinstance(each, tuple) else each for each in (runs[0](), expected)]
    require(torch.equal(*(each.flatten().sort().values for each in values)), "differs from stock PyTorch")
    own = [partial(work.ours, x) for x in inputs]
    stock, direct, patched = back_to_back(runs, own, runs, last_within=partial(dpsort.patch, torch))
    return Row(patched, {"stock": stock, "dpsort called directly": direct})
