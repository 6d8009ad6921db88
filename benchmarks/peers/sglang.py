"""SGLang's kernels, through its own Python functions, which build them and choose among them."""

import importlib.util
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

_MOST_WINNERS = 2048
_SHORT_BFLOAT16_ROW = 16_384
_PAGE = 64
_ALIGNED_WINNERS = 8


def is_available() -> bool:
    return importlib.util.find_spec("sglang") is not None


def top_k_forms(inputs: Sequence[Any], k: int) -> dict[str, list[Callable[[], Any]]]:
    """By name, a call for each input, which returns int32 indices in any order, with ties left to chance."""
    return _top_k_v2(inputs, k) | _deep_select(inputs, k) if k <= _MOST_WINNERS else {}


def top_k_forms_with_values(inputs: Sequence[Any], k: int) -> dict[str, list[Callable[[], Any]]]:
    """The same for the form that writes pairs of a score and an index. It alone has clusters of two and four blocks."""
    import torch
    from sglang.kernels.ops.attention.dsv4.topk import topk_transform_candidates_v2

    if k > _MOST_WINNERS or inputs[0].dtype != torch.float32:
        return {}
    rows, n = inputs[0].shape
    lengths = torch.full((rows,), n, dtype=torch.int32, device="cuda")
    pairs = lengths.new_empty(rows, k, 2)

    def indices_from(x: Any) -> Any:
        topk_transform_candidates_v2(x, lengths, out_candidates=pairs, dcp_size=1, dcp_rank=0)
        return pairs[..., 1]

    return {"SGLang, pairs": [partial(indices_from, x) for x in inputs]}


def route(
    logits: Any, k: int, *, score: str, scale: float, bias: Any = None, groups: int = 1, top_groups: int = 1
) -> Any:
    from sglang.kernels.ops.moe.moe_route_warp import moe_route_warp

    return moe_route_warp(
        logits,
        bias,
        k,
        score,
        routed_scaling_factor=scale,
        apply_routed_scaling_factor_on_output=True,
        num_expert_group=groups,
        topk_group=top_groups,
    )


def _top_k_v2(inputs: Sequence[Any], k: int) -> dict[str, list[Callable[[], Any]]]:
    """Its plan is made once a step for all layers, so it is not timed."""
    import torch
    from sglang.kernels.ops.attention.dsv4 import topk

    rows, n = inputs[0].shape
    integers = {"dtype": torch.int32, "device": "cuda"}
    lengths = torch.full((rows,), n, **integers)
    plan, offsets = topk.plan_topk_v2(lengths), torch.zeros_like(lengths)
    # No public function gives bfloat16 scores the clusters, though the kernel has them.
    paged, early = (
        topk._jit_topk_v2_module(False, inputs[0].dtype == torch.bfloat16, *releases_at_entry).topk_transform_paged
        for releases_at_entry in ((), (True,))
    )
    forms = {
        "SGLang": lambda x, out: paged(x, lengths, None, out, 1, plan, None),
        "SGLang, releasing at entry": lambda x, out: early(x, lengths, None, out, 1, plan, None),
        "SGLang, one block": lambda x, out: topk.topk_transform_ragged_v2(
            x, lengths, out_offsets=offsets, out_indices=out
        ),
    }
    if inputs[0].dtype == torch.bfloat16 and n <= _SHORT_BFLOAT16_ROW:
        pages = torch.arange(-(-n // _PAGE), **integers).repeat(rows, 1)
        forms["SGLang, short rows"] = lambda x, out: topk.topk_transform_bf16_small(x, lengths, pages, out, _PAGE)

    def indices_from(form: Callable[[Any, Any], None], x: Any, out: Any) -> Any:
        form(x, out)
        return out

    outs = {name: torch.full((rows, k), -1, **integers) for name in forms}
    return {name: [partial(indices_from, form, x, outs[name]) for x in inputs] for name, form in forms.items()}


def _deep_select(inputs: Sequence[Any], k: int) -> dict[str, list[Callable[[], Any]]]:
    """It gets the aligned rows that it needs for nothing, and takes no k whose results aren't aligned."""
    import torch
    from sglang.kernels.ops.attention import deep_select

    if k % _ALIGNED_WINNERS:
        return {}
    n, step = inputs[0].shape[1], deep_select.get_input_stride_alignment_bytes() // inputs[0].itemsize
    aligned = [torch.nn.functional.pad(x, (0, -n % step))[:, :n] for x in inputs]
    return {"DeepSelect": [lambda x=x: deep_select.topk(x, k)[1] for x in aligned]}
