"""Top-k as operators. `CALLS` reach them with the public functions' arguments."""

from collections.abc import Callable
from typing import Any

import torch

from dpsort import attention, selection
from dpsort.results import ValuesAndIndices
from dpsort.torch_ops import operators
from dpsort.torch_ops.operators import PAIR, index_type, shape_along

_OPTIONS = 'int? axis=-1, str nan="last", str index_dtype="int64", str method="auto"'
# A schema has no type for a flag that may be a string, so `sorted` is spelled out.
_SORTED = {"True": True, "False": False}


def _top_k(x: Any, k: Any, lengths: Any = None, hint: Any = None, sorted: Any = True, **options: Any) -> Any:
    return ValuesAndIndices(*torch.ops.dpsort.top_k(x, k, lengths, hint, sorted=str(sorted), **options))


def _kth_value(x: Any, k: Any, **options: Any) -> ValuesAndIndices:
    return ValuesAndIndices(*torch.ops.dpsort.kth_value(x, k, **options))


def _decode_top_k(logits: Any, seq_lens: Any, k: Any, previous: Any = None, sorted: Any = False, **options: Any) -> Any:
    return torch.ops.dpsort.decode_top_k(logits.detach(), seq_lens, k, previous, sorted=str(sorted), **options)


def _prefill_top_k(logits: Any, starts: Any, ends: Any, k: Any, sorted: Any = False, **options: Any) -> Any:
    return torch.ops.dpsort.prefill_top_k(logits.detach(), starts, ends, k, sorted=str(sorted), **options)


CALLS: dict[str, Callable[..., Any]] = {
    "top_k": _top_k,
    "kth_value": _kth_value,
    "decode_top_k": _decode_top_k,
    "prefill_top_k": _prefill_top_k,
}


def _fake_pair(x: Any, shape: list[Any], index_dtype: str) -> tuple[Any, Any]:
    return x.new_empty(shape), x.new_empty(shape, dtype=index_type(index_dtype))


def _fake_top_k(x: Any, k: Any, *_: Any, axis: int | None = -1, index_dtype: str = "int64", **__: Any) -> Any:
    return _fake_pair(x, shape_along(x, axis, k), index_dtype)


def _fake_kth_value(x: Any, _: Any, *, axis: int | None = -1, index_dtype: str = "int64", **__: Any) -> Any:
    kept = [] if axis is None or x.ndim == 0 else [size for place, size in enumerate(x.shape) if place != axis % x.ndim]
    return _fake_pair(x, kept, index_dtype)


def _fake_attention(logits: Any, k: Any) -> Any:
    return logits.new_empty((logits.shape[0], k), dtype=torch.int32)


def _register() -> None:
    def define(function: Any, schema: str, fake: Callable[..., Any], passed_last: list[str]) -> None:
        def unspelled(*, sorted: str, **options: Any) -> dict[str, Any]:
            return {"sorted": _SORTED.get(sorted, sorted), **options}

        operators.define_twin(function, schema, fake, passed_last, unspelled)

    top_k = f'Tensor x, SymInt k, Tensor? lengths, Tensor? hint, *, str sorted, str mode="largest", {_OPTIONS}'
    define(selection.top_k, f"({top_k}) -> {PAIR}", _fake_top_k, ["lengths", "hint"])
    kth_value = f'Tensor x, SymInt k, *, str mode="smallest", {_OPTIONS}'
    operators.define_twin(selection.kth_value, f"({kth_value}) -> {PAIR}", _fake_kth_value)
    for name in ("top_k", "kth_value"):
        operators.define_gradient(name, operators.scatter_gradient, operators.save_indices)

    decode = (
        'Tensor logits, Tensor seq_lens, SymInt k, Tensor? previous, *, str sorted, int next_n=1, str method="auto"'
    )
    define(attention.decode_top_k, f"({decode}) -> Tensor", lambda *a, **_: _fake_attention(a[0], a[2]), ["previous"])
    prefill = 'Tensor logits, Tensor starts, Tensor ends, SymInt k, *, str sorted, str method="auto"'
    define(attention.prefill_top_k, f"({prefill}) -> Tensor", lambda *a, **_: _fake_attention(a[0], a[3]), [])


_register()
