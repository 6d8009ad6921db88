"""The sorts by one key."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dpsort.dtypes import DType
from dpsort.engine.definition import Array, ArrayOrTuple, Planner, Result
from dpsort.engine.outputs import leaves, map_leaves
from dpsort.ops import arguments, batching
from dpsort.ops.gradients import Reordering
from dpsort.ops.operation import operation
from dpsort.ops.options import NanOrder
from dpsort.ops.shapes import along, indices_along, values_along, without_axis
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import WIDEST_ACCESS, Operand
from dpsort.plans.offsets import raise_offsets, row_prefixes
from dpsort.plans.plan import Choice
from dpsort.plans.sort import METHODS, SortMethod, plan_sort
from dpsort.plans.sort.task import Payload, RowSort
from dpsort.results import KeysAndValues, ValuesAndIndices


def _values_and_indices(**given: Any) -> ValuesAndIndices:
    return ValuesAndIndices(values_along(**given), indices_along(**given))


def _reordered(values: Operand, keys: Operand, axis: object) -> Any:
    if values.ndim <= keys.ndim:
        return values_along(values, axis)
    return Result((*along(keys, axis, keys.dtype).shape, *values.shape[keys.ndim :]), values.dtype)


def _keys_and_values(keys: Operand, values: Any, axis: object, **_: Any) -> KeysAndValues:
    return KeysAndValues(values_along(keys, axis), map_leaves(lambda each: _reordered(each, keys, axis), values))


@operation(indices_along, batching=batching.ROWS)
def argsort(
    x: Array,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    nan: NanOrder = "last",
    segments: Array = None,
    lengths: Array = None,
    bits: tuple[int, int] | None = None,
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
    method: SortMethod = "auto",
) -> Planner:
    """Returns the indices that sort `x`, as `index_dtype` (int32 or int64). The other arguments are those of `sort`.

    >>> import dpsort, numpy as np
    >>> dpsort.argsort(np.array([0, 1, 0]), descending=True)
    array([1, 0, 2])
    """
    planner = _planner(
        x, (), segments, lengths, axis, descending, stable, nan, bits, method, keeps_keys=False, has_indices=True
    )
    arguments.index_type(index_dtype, x.length(arguments.axis_of(x, axis)))
    return planner


@operation(_values_and_indices, batching=batching.ROWS, gradient=Reordering(("x",)))
def sort_with_indices(
    x: Array,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    nan: NanOrder = "last",
    segments: Array = None,
    lengths: Array = None,
    bits: tuple[int, int] | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: SortMethod = "auto",
) -> Planner:
    """Returns the results of `sort` and `argsort` from one sort. `out` is a pair.

    >>> import dpsort, numpy as np
    >>> dpsort.sort_with_indices(np.array([30, 10, 20]))
    ValuesAndIndices(values=array([10, 20, 30]), indices=array([1, 2, 0]))
    """
    planner = _planner(x, (), segments, lengths, axis, descending, stable, nan, bits, method, has_indices=True)
    arguments.index_type(index_dtype, x.length(arguments.axis_of(x, axis)))
    return planner


@operation(values_along, batching=batching.ROWS, gradient=Reordering(("x",), sort_with_indices))
def sort(
    x: Array,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    nan: NanOrder = "last",
    segments: Array = None,
    lengths: Array = None,
    bits: tuple[int, int] | None = None,
    out: Any = None,
    workspace: Any = None,
    method: SortMethod = "auto",
) -> Planner:
    """Returns `x` sorted along `axis`, as an array of the same library, on the same device.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        axis: The axis to sort along. None flattens `x`.
        descending: Largest first. Equal keys keep their input order in both directions.
        stable: False permits any order of equal keys.
        nan: "last" puts NaNs after all numbers in both directions; "largest" treats NaN as greater than +inf.
        segments: Offsets `[s0, s1, ..., sm]` into a 1-D `x`, as an integer array of its library. Each run from one
            offset up to the next is sorted on its own, and items outside all runs stay in place. An offset below
            the one before is an error on the host, and is raised to it on a device. Offsets are clamped to the
            length of `x`, and indices count from its start.
        lengths: An integer for each row, clamped to the row. Only that many keys are sorted, and the rest stay in
            place. It is how a count that lives on the device is given. In place, the cost follows the lengths.
        bits: `(begin, end)` orders integer keys by those bits alone, as if they were unsigned.
        out: The array that takes the result. `out=x` sorts in place.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.
        method: "auto", or the name of an algorithm. One that can't serve the call raises ValueError.

    >>> import dpsort, numpy as np
    >>> dpsort.sort(np.array([3.0, np.nan, -1.0, 2.0]), descending=True)
    array([ 3.,  2., -1., nan])
    """
    return _planner(x, (), segments, lengths, axis, descending, stable, nan, bits, method)


@operation(_keys_and_values, batching=batching.ROWS, gradient=Reordering(("keys", "values"), sort_with_indices))
def sort_by_key(
    keys: Array,
    values: ArrayOrTuple,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    nan: NanOrder = "last",
    segments: Array = None,
    lengths: Array = None,
    bits: tuple[int, int] | None = None,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: SortMethod = "auto",
) -> Planner:
    """Sorts `keys` and reorders `values` with them. The other arguments are those of `sort`.

    `values` is an array with items of 1 to 16 bytes, or a tuple of such arrays. Each has the keys' shape, and may have
    further axes after those, as `[n, 3]` positions do. `out` has the form of the result, and `out=(keys, values)` sorts
    in place.

    >>> import dpsort, numpy as np
    >>> dpsort.sort_by_key(np.array([2, 1, 2]), np.array([0.5, 1.5, 2.5]))
    KeysAndValues(keys=array([1, 2, 2]), values=array([1.5, 0.5, 2.5]))
    """
    return _planner(keys, leaves(values), segments, lengths, axis, descending, stable, nan, bits, method)


def _planner(
    keys: Operand,
    values: Sequence[Operand],
    offsets: Operand | None,
    lengths: Operand | None,
    given_axis: object,
    descending: object,
    stable: object,
    nan: object,
    bits: object,
    given_method: object,
    *,
    keeps_keys: bool = True,
    has_indices: bool = False,
) -> Planner:
    if offsets is not None:
        arguments.segments_of(keys, offsets)
    order = key_order(
        arguments.key_type(keys),
        descending=arguments.flag("descending", descending),
        nan_largest=arguments.nan_is_largest(nan),
        bits=_checked_bits(keys, bits),
    )
    arguments.flag("stable", stable)
    method = arguments.one_of("method", given_method, METHODS)
    axis = arguments.axis_of(keys, given_axis)
    length = keys.length(axis)
    if lengths is not None:
        _check_lengths(keys, axis, lengths, offsets)
    for payload in values:
        if payload.shape[: keys.ndim] != keys.shape:
            accepted = f"the shape of {keys.name}, {keys.shape}, with or without further axes"
            raise ValueError(f"{payload.name} has shape {payload.shape}; it must have {accepted}")
        if not 1 <= payload.dtype.size <= WIDEST_ACCESS:
            raise TypeError(f"{payload.name} has items of {payload.dtype.size} bytes; 1 to 16 are accepted")

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
        task = RowSort(
            order,
            keys.row_count(axis),
            length,
            axis,
            keys=builder.read_rows(keys, axis, preserve=order.takes_two_words),
            sorted_keys=builder.write_rows(outputs[0], axis) if keeps_keys else None,
            indices=builder.write_indices(outputs[-1], axis) if has_indices else None,
            payloads=tuple(
                _payload(builder, keys, *pair) for pair in zip(values, outputs[1:], strict=False) if pair[0].size
            ),
        )
        if offsets:
            task = task._replace(segments=raise_offsets(builder, offsets, length))
        if lengths:
            task = task._replace(segments=row_prefixes(builder, lengths, length))
        return plan_sort(builder, task, method)

    return plan


def _check_lengths(keys: Operand, axis: int | None, lengths: Operand, offsets: Operand | None) -> None:
    if offsets is not None:
        raise ValueError("segments and lengths are both given; a sort takes one or the other")
    arguments.integer_array(lengths, without_axis(keys, axis), (keys.row_count(axis),))
    arguments.integer("the number of lengths", lengths.size, 0, arguments.MOST_SEGMENTS)


def _payload(builder: PlanBuilder, keys: Operand, source: Operand, target: Operand) -> Payload:
    """All that goes with one key becomes one item."""
    if not (further := source.ndim - keys.ndim):
        return Payload(source, target)

    def as_items(array: Operand, is_output: bool) -> Operand:
        joined = builder.with_axes_joined(
            array, range(array.ndim - further, array.ndim), is_output=is_output, dense=True
        )
        item = DType("items", int(joined.shape[-1] * array.dtype.size), "other")
        return replace(joined, dtype=item, shape=joined.shape[:-1], strides=joined.strides[:-1])

    return Payload(as_items(source, is_output=False), as_items(target, is_output=True))


def _checked_bits(keys: Operand, given: object) -> tuple[int, int] | None:
    if given is None:
        return None
    begin, end = (arguments.integer("bits", bit) for bit in arguments.sequence("bits", given, 2, "a pair (begin, end)"))
    if keys.dtype.kind not in ("signed", "unsigned"):
        raise TypeError(f"bits needs integer keys, but {keys.name} has dtype {keys.dtype.name}")
    width = 8 * keys.dtype.size
    if not 0 <= begin <= end <= width:
        raise ValueError(f"bits must be (begin, end) with 0 <= begin <= end <= {width}, got {(begin, end)}")
    return begin, end
