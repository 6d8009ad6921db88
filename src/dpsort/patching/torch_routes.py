"""Stand-ins for PyTorch's kernels, by operator. Each takes the arguments of its operator's schema.

As in routes.py, a `TypeError` or a `ValueError` sends the call on to PyTorch, which does it or raises its own error.
Most go straight to the engine, since autograd and the transforms have already seen the call.
`argsort` and `msort` have no route, since PyTorch makes them of `sort`.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from dpsort import statistics
from dpsort.arrays.torch import has_tangent, is_watched
from dpsort.engine.outputs import leaves
from dpsort.ops.options import NanPolicy
from dpsort.ops.searching import isin, searchsorted
from dpsort.ops.selection import _kth_or_nan, kth_value, top_k
from dpsort.ops.sorting import sort_with_indices
from dpsort.patching.routes import require

_HALVES = {torch.float16, torch.bfloat16}
_NUMBERS = {*_HALVES, torch.float32, torch.float64, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
_KEYS = {*_NUMBERS, torch.bool}
_ROUNDINGS: dict[str, list[Callable[[float], int]]] = {
    "lower": [math.floor],
    "higher": [math.ceil],
    "nearest": [round],
    "linear": [math.floor, math.ceil],
    "midpoint": [math.floor, math.ceil],
}
_FEW_WINNERS, _KEYS_PER_FEW_WINNER = 256, 1024
_MOST_AXES = 24
_LONGEST_QUANTILE = 2**24
"""PyTorch refuses more than these."""


def _keys(tensor: Any, dtypes: set[Any] = _NUMBERS) -> Any:
    require(tensor.dtype in dtypes, "the types that PyTorch takes on every device")
    require(0 < tensor.ndim <= _MOST_AXES and tensor.numel(), "a tensor with items, and from 1 to 24 axes")
    return tensor


def _length(tensor: Any, dim: int | None) -> Any:
    require(dim is None or -tensor.ndim <= dim < tensor.ndim, "an axis that the tensor has")
    return tensor.numel() if dim is None else tensor.shape[dim]


def _sort(self: Any, *, stable: Any, dim: int = -1, descending: bool = False, out: Any = None) -> Any:
    x = _keys(self, _KEYS)
    require(stable is not None, "a call that says whether it is stable")
    if out is None and not x.is_contiguous():  # PyTorch's results are laid out as its input is.
        out = torch.empty_like(x), torch.empty_like(x, dtype=torch.int64)
    return sort_with_indices.caller.execute((x,), {"axis": dim, "descending": descending, "nan": "largest", "out": out})


def _sort_into(self: Any, *, values: Any, indices: Any, **options: Any) -> Any:
    """The results are as large as the input, so they go straight to their place."""
    _check_targets(self, (values, indices), (self.dtype, torch.int64))
    require(all(each.shape == self.shape or not each.numel() for each in (values, indices)), "an out that fits")
    for each in (values, indices):
        if each.shape != self.shape:
            each.resize_(self.shape).as_strided_(self.shape, torch.empty_like(self, device="meta").stride())
    _sort(self, **options, out=(values.detach(), indices))
    return values, indices


def _topk(self: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    x, mode = _keys(self), "largest" if largest else "smallest"
    # Our unsorted order may vary from run to run. Of those that don't, the best first is quicker for a few winners.
    order = sorted or k <= max(_FEW_WINNERS, _length(x, dim) // _KEYS_PER_FEW_WINNER) or "index"
    values, indices = top_k.caller.execute((x, k), {"axis": dim, "mode": mode, "sorted": order, "nan": "largest"})
    return values.contiguous(), indices.contiguous()


def _kept(results: Any, dim: int, keepdim: bool) -> Any:
    return (results[0].unsqueeze(dim), results[1].unsqueeze(dim)) if keepdim else results


def _kthvalue(self: Any, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    return _kept(kth_value.caller.execute((_keys(self), k - 1), {"axis": dim}), dim, keepdim)


def _median(nan: NanPolicy, self: Any) -> Any:
    return _median_along(nan, self, None)[0]


def _median_along(nan: NanPolicy, self: Any, dim: Any, keepdim: bool = False) -> Any:
    k = None if nan == "omit" else (_length(self, dim) - 1) // 2
    return _kept(_kth_or_nan.caller.execute((_keys(self), k), {"axis": dim}), dim, keepdim)


def _unique(self: Any, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False) -> Any:
    x = _keys(self, _KEYS)

    def find(*, equal_nan: bool) -> Any:
        found = statistics.unique(x, return_inverse=return_inverse, return_counts=return_counts, equal_nan=equal_nan)
        return found if return_inverse or return_counts else (found,)

    # PyTorch keeps NaNs apart. Counting 16-bit floats is quicker than sorting them, but can't do that.
    values, *rest = find(equal_nan=x.dtype in _HALVES)
    if x.dtype in _HALVES and math.isnan(values[-1].item()):
        values, *rest = find(equal_nan=False)
    inverse = rest[0].contiguous() if return_inverse else x.new_empty(0, dtype=torch.int64)
    return values, inverse, rest[-1] if return_counts else x.new_empty(0, dtype=torch.int64)


def _unique_dim(
    self: Any, dim: int, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    _length(_keys(self, _KEYS), dim)
    flags: Any = {"return_inverse": return_inverse, "return_counts": return_counts}
    found = statistics.unique(self.movedim(dim, 0), **flags, axis=0, equal_nan=False)
    values, *rest = found if return_inverse or return_counts else (found,)
    # PyTorch's strides: its CPU kernel leaves `dim` outermost, and a GPU's result is contiguous.
    values = values.contiguous().movedim(0, dim) if self.is_cpu else values.movedim(0, dim).contiguous()
    absent = partial(self.new_empty, 0, dtype=torch.int64)
    return values, rest[0] if return_inverse else absent(), rest[-1] if return_counts else absent()


def _promoted(first: Any, second: Any) -> tuple[Any, Any]:
    _keys(first), _keys(second)
    require(first.device == second.device, "tensors on one device")
    if first.dtype == second.dtype:
        return first, second
    dtype = torch.promote_types(first.dtype, second.dtype)
    return first.to(dtype), second.to(dtype)


def _searchsorted(
    keys: Any, self: Any, *, out_int32: bool = False, right: bool = False, side: Any = None, sorter: Any = None
) -> Any:
    arrays = _promoted(keys, self)
    require(not (right and side == "left"), "one side")
    if sorter is not None:
        require(sorter.dtype == torch.int64 and sorter.shape == keys.shape, "an int64 sorter in the keys' shape")
        least, greatest = torch.stack(sorter.aminmax()).tolist()  # PyTorch waits for these too.
        require(least >= 0 and greatest < keys.shape[-1], "a sorter within the keys")
    options = {"side": ("right" if right else "left") if side is None else side, "sorter": sorter}
    return searchsorted.caller.execute(arrays, options | {"index_dtype": "int32" if out_int32 else "int64"})


def _bucketize(self: Any, boundaries: Any, **options: Any) -> Any:
    require(boundaries.ndim == 1, "1-D boundaries")
    return _searchsorted(boundaries, self, **options)


def _isin(self: Any, test: Any, *, assume_unique: bool = False, invert: bool = False) -> Any:
    return isin.caller.execute(_promoted(self, test), {"invert": invert})


def _quantile(
    nan: NanPolicy, self: Any, q: Any, dim: Any = None, keepdim: bool = False, *, interpolation: Any = "linear"
) -> Any:
    length = _length(self, dim)
    require(isinstance(length, int) and self.dtype in (torch.float32, torch.float64), "float32 and float64")
    if length <= _LONGEST_QUANTILE:
        is_simple = nan == "propagate" and isinstance(q, float) and 0 <= q <= 1 and interpolation in _ROUNDINGS
        is_transformed = is_watched() or has_tangent(self) or (self.requires_grad and torch.is_grad_enabled())
        require(is_simple and not is_transformed, "one number q, no NaNs left out and no gradient; it sorts for others")
        return _quantile_by_pytorchs_arithmetic(_keys(self), q, length, dim, keepdim, interpolation)
    if isinstance(q, torch.Tensor):
        require(q.ndim <= 1 and q.dtype == self.dtype and not q.requires_grad, "a constant q of the input's type")
    found = statistics.quantile(self, q, axis=dim, interpolation=interpolation, nan=nan, keepdims=keepdim)
    return found.movedim(0, -1).contiguous().movedim(-1, 0) if getattr(q, "ndim", 0) else found  # PyTorch's strides.


def _quantile_by_pytorchs_arithmetic(x: Any, q: float, length: int, dim: Any, keepdim: bool, rule: str) -> Any:
    """PyTorch works out the rank in the input's type. Selection finds the items on both sides of that."""
    real = np.float32 if x.dtype == torch.float32 else np.float64
    rank = float(real(q) * real(length - 1))
    below, *above = [_kth_or_nan.caller.execute((x, rounded(rank)), {"axis": dim})[0] for rounded in _ROUNDINGS[rule]]
    found = below.lerp_(above[0], rank % 1 if rule == "linear" else 0.5) if above else below
    if not keepdim:
        return found
    return found.view([1] * x.ndim) if dim is None else found.unsqueeze(dim)


def _check_targets(self: Any, targets: Sequence[Any], dtypes: Sequence[Any]) -> None:
    for target, dtype in zip(targets, dtypes, strict=True):
        require(target.dtype == dtype and target.device == self.device, "an out of the results' type and device")


def _into(route: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
    """An operator's `out=` form. PyTorch resizes an empty tensor silently, and any other with a warning."""
    targets = [kwargs.pop(name) for name in ("values", "indices", "out") if name in kwargs]
    results = leaves(route(self, *args, **kwargs))
    _check_targets(self, targets, [each.dtype for each in results])
    pairs = list(zip(targets, results, strict=True))
    require(all(target.shape == each.shape or not target.numel() for target, each in pairs), "an out that fits")
    for target, each in pairs:
        (target if target.shape == each.shape else target.resize_(each.shape)).copy_(each)
    return tuple(targets) if len(targets) > 1 else targets[0]


ROUTES: dict[str, Callable[..., Any]] = {
    "sort.stable": _sort,
    "sort.values_stable": _sort_into,
    "topk": _topk,
    "topk.values": partial(_into, _topk),
    "kthvalue": _kthvalue,
    "kthvalue.values": partial(_into, _kthvalue),
    "median": partial(_median, "propagate"),
    "median.dim": partial(_median_along, "propagate"),
    "median.dim_values": partial(_into, partial(_median_along, "propagate")),
    "nanmedian": partial(_median, "omit"),
    "nanmedian.dim": partial(_median_along, "omit"),
    "nanmedian.dim_values": partial(_into, partial(_median_along, "omit")),
    "_unique2": _unique,
    "unique_dim": _unique_dim,
    "searchsorted.Tensor": _searchsorted,
    "searchsorted.Tensor_out": partial(_into, _searchsorted),
    "bucketize.Tensor": _bucketize,
    "bucketize.Tensor_out": partial(_into, _bucketize),
    "isin.Tensor_Tensor": _isin,
    "isin.Tensor_Tensor_out": partial(_into, _isin),
}

COMPOSITE_ROUTES: dict[str, Callable[..., Any]] = {
    "quantile": partial(_quantile, "propagate"),
    "quantile.scalar": partial(_quantile, "propagate"),
    "quantile.out": partial(_into, partial(_quantile, "propagate")),
    "quantile.scalar_out": partial(_into, partial(_quantile, "propagate")),
    "nanquantile": partial(_quantile, "omit"),
    "nanquantile.scalar": partial(_quantile, "omit"),
    "nanquantile.out": partial(_into, partial(_quantile, "omit")),
    "nanquantile.scalar_out": partial(_into, partial(_quantile, "omit")),
}
"""PyTorch has no derivative for these but that of their steps, so they stand above autograd and record their own."""
