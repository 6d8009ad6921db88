"""The sorts as operators. `CALLS` reach them with the public functions' arguments."""

from collections.abc import Callable
from typing import Any

import torch

from dpsort import lexical_sorting, sorting
from dpsort.results import KeysAndValues, ValuesAndIndices
from dpsort.torch_ops import operators
from dpsort.torch_ops.operators import PAIR, index_type, shape_along

_OPTIONS = 'int? axis=-1, bool descending=False, bool stable=True, str nan="last", int[]? bits=None, str method="auto"'
_INDEX_TYPE = 'str index_dtype="int64"'


def _is_recorded(*tensors: Any) -> bool:
    return bool(torch.is_grad_enabled()) and any(each.requires_grad for each in tensors)


def _sort(x: Any, segments: Any = None, **options: Any) -> Any:
    if _is_recorded(x):
        return torch.ops.dpsort.sort_with_indices(x, segments, **options)[0]
    return torch.ops.dpsort.sort(x, segments, **options)


def _argsort(x: Any, segments: Any = None, **options: Any) -> Any:
    return torch.ops.dpsort.argsort(x.detach(), segments, **options)


def _sort_with_indices(x: Any, segments: Any = None, **options: Any) -> ValuesAndIndices:
    return ValuesAndIndices(*torch.ops.dpsort.sort_with_indices(x, segments, **options))


def _sort_by_key(keys: Any, values: Any, segments: Any = None, **options: Any) -> KeysAndValues:
    columns = [keys, *values] if isinstance(values, tuple) else [keys, values]
    if _is_recorded(*columns):
        indices, axis = _argsort(keys, segments, **options), options.get("axis", -1)
        results = [each.take(indices) if axis is None else each.gather(axis, indices) for each in columns]
    else:
        results = torch.ops.dpsort.sort_by_key(columns, segments, **options)
    return KeysAndValues(results[0], tuple(results[1:]) if isinstance(values, tuple) else results[1])


def _lexsort(keys: Any, descending: Any = False, **options: Any) -> Any:
    columns = [each.detach() for each in (keys if isinstance(keys, tuple | list) else keys.unbind())]
    flags = list(descending) if isinstance(descending, tuple | list) else [descending] * len(columns)
    return torch.ops.dpsort.lexsort(columns, descending=flags, **options)


CALLS: dict[str, Callable[..., Any]] = {
    "sort": _sort,
    "argsort": _argsort,
    "sort_with_indices": _sort_with_indices,
    "sort_by_key": _sort_by_key,
    "lexsort": _lexsort,
}


def _run_sort_by_key(columns: list[Any], segments: Any, **options: Any) -> list[Any]:
    arguments = (columns[0], tuple(columns[1:]))
    keys, values = operators.run_contiguous(sorting.sort_by_key, *arguments, segments=segments, **options)
    return [keys, *values]


def _fake_values(x: Any, *_: Any, axis: int | None = -1, **__: Any) -> Any:
    return x.new_empty(shape_along(x, axis))


def _fake_indices(x: Any, *_: Any, axis: int | None = -1, index_dtype: str = "int64", **__: Any) -> Any:
    return x.new_empty(shape_along(x, axis), dtype=index_type(index_dtype))


def _register() -> None:
    arguments, segments = f"Tensor x, Tensor? segments, *, {_OPTIONS}", ["segments"]
    operators.define_twin(sorting.sort, f"({arguments}) -> Tensor", _fake_values, segments)
    operators.define_twin(sorting.argsort, f"({arguments}, {_INDEX_TYPE}) -> Tensor", _fake_indices, segments)
    operators.define_twin(
        sorting.sort_with_indices,
        f"({arguments}, {_INDEX_TYPE}) -> {PAIR}",
        lambda x, _, **options: (_fake_values(x, **options), _fake_indices(x, **options)),
        segments,
    )
    operators.define_gradient("sort_with_indices", operators.scatter_gradient, operators.save_indices)
    operators.define(
        "sort_by_key",
        f"(Tensor[] columns, Tensor? segments, *, {_OPTIONS}) -> Tensor[]",
        _run_sort_by_key,
        lambda columns, _, **options: [_fake_values(each, **options) for each in columns],
    )
    operators.define_twin(
        lexical_sorting.lexsort,
        f'(Tensor[] keys, *, bool[] descending, int? axis=-1, str nan="last", {_INDEX_TYPE}) -> Tensor',
        lambda keys, **options: _fake_indices(keys[0], **options),
    )


_register()
