"""One sort of given inputs, checked and timed beside CUB or PyTorch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dpsort
from benchmarks.inputs import require, same_bits
from benchmarks.peers import cub
from benchmarks.report import Row
from benchmarks.timing import copy_rate, cuda_time


def beside_cub(inputs: Sequence[Sequence[Any]], bits: int | None = None, method: str = "auto") -> Row:
    """Each input is keys alone, or keys and values. CUB gets `bits` too, and the quicker of its forms for integers."""
    import torch

    ours, theirs = ([torch.empty_like(column) for column in inputs[0]] for _ in range(2))
    function, out = (dpsort.sort, ours[0]) if len(ours) == 1 else (dpsort.sort_by_key, ours)
    options = {"bits": (0, bits) if bits else None, "method": method}
    runs = [partial(function, *each, out=out, **options) for each in inputs]
    own_form, *other_forms = [
        cub.sorts(form, [[*each, *theirs] for each in inputs], bits) for form in cub.forms_of(ours[0].dtype)
    ]
    runs[0](), own_form[0]()
    if ours[0].is_floating_point() and ours[0][-1].isnan():  # CUB puts NaNs at both ends, by their signs.
        require(same_bits(*(each[0][~each[0].isnan()] for each in (ours, theirs))), "differs from CUB")
    else:
        require(all(map(same_bits, ours, theirs)), "differs from CUB")
    size, plan = sum(each.nbytes for each in ours), dpsort.explain(function, *inputs[0], **options)
    note = f"{plan.path}; {len(plan.launches)} launches; scratch {plan.scratch_bytes / size:.2f} copies"
    peer = min(map(cuda_time, (own_form, *other_forms)))
    return Row(cuda_time(runs), {cub.label(): peer}, 2 * size / copy_rate(), note)


def beside_torch(function: Any, inputs: Sequence[Any], **options: Any) -> Row:
    import torch

    runs, only_indices = [partial(function, x, **options) for x in inputs], function is dpsort.argsort
    # Only NaNs without a sign are sure to come last in PyTorch.
    model = torch.where(inputs[0].isnan(), torch.nan, inputs[0]) if inputs[0].is_floating_point() else inputs[0]
    require(same_bits(runs[0]() if only_indices else runs[0]()[1], torch.sort(model, stable=True)[1]), "indices")
    peers = {"torch.sort": cuda_time([partial(torch.sort, x, stable=True) for x in inputs])}
    moved = inputs[0].nbytes * (1 if only_indices else 2) + 8 * inputs[0].numel()
    note = f"{dpsort.explain(function, inputs[0], **options).path}; int64 indices"
    return Row(cuda_time(runs), peers, moved / copy_rate(), note)
