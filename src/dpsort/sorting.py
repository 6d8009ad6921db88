"""The sort functions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dpsort import arguments
from dpsort.calls import Request, only
from dpsort.dispatch import differentiable_operation, differentiable_pair_operation, operation
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import WIDEST_ACCESS, Operand
from dpsort.plans.plan import Plan
from dpsort.plans.problem import Problem, result_along
from dpsort.plans.sort import METHODS, plan_sort
from dpsort.plans.sort.task import Payload, RowSort, Segments
from dpsort.results import KeysAndValues, ValuesAndIndices

_MOST_SEGMENTS = 2**31


@differentiable_operation
def sort(
    x: Any,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    nan: str = "last",
    segments: Any = None,
    bits: tuple[int, int] | None = None,
    out: Any = None,
    workspace: Any = None,
    method: str = "auto",
) -> Request[Any]:
    """Returns `x` sorted along `axis`, as an array of the same library, on the same device.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        axis: The axis to sort along. None flattens `x`.
        descending: Largest first. Equal keys keep their input order in both directions.
        stable: False permits any order of equal keys.
        nan: "last" puts NaNs after all numbers in both directions; "largest" treats NaN as greater than +inf.
        segments: Offsets `[s0, s1, ..., sm]` into a 1-D `x`, as an integer array of its library. Each run from one
            offset up to the next is sorted on its own, and items outside all runs stay in place.
        bits: `(begin, end)` orders integer keys by those bits alone, as if they were unsigned.
        out: The array that takes the result. `out=x` sorts in place.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.
        method: "auto", or the name of a path, which raises if it can't serve the call.

    >>> import dpsort, numpy as np
    >>> dpsort.sort(np.array([3.0, np.nan, -1.0, 2.0]), descending=True)
    array([ 3.,  2., -1., nan])
    """
    options = (axis, descending, stable, nan, _hashable(bits), method)
    outputs = None if out is None else (out,)
    return Request(_state_sort, options, *_inputs(("x",), (x,), segments), outputs, workspace, only)


@operation
def argsort(
    x: Any,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    nan: str = "last",
    segments: Any = None,
    bits: tuple[int, int] | None = None,
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
    method: str = "auto",
) -> Request[Any]:
    """Returns the indices that sort `x`, as `index_dtype` (int32 or int64). The other arguments are those of `sort`.

    >>> import dpsort, numpy as np
    >>> dpsort.argsort(np.array([0, 1, 0]), descending=True)
    array([1, 0, 2])
    """
    options = (index_dtype, axis, descending, stable, nan, _hashable(bits), method)
    outputs = None if out is None else (out,)
    return Request(_state_argsort, options, *_inputs(("x",), (x,), segments), outputs, workspace, only)


@differentiable_operation
def sort_with_indices(
    x: Any,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    nan: str = "last",
    segments: Any = None,
    bits: tuple[int, int] | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: str = "auto",
) -> Request[ValuesAndIndices]:
    """Returns the results of `sort` and `argsort` from one sort. `out` is a pair.

    >>> import dpsort, numpy as np
    >>> dpsort.sort_with_indices(np.array([30, 10, 20]))
    ValuesAndIndices(values=array([10, 20, 30]), indices=array([1, 2, 0]))
    """
    options = (index_dtype, axis, descending, stable, nan, _hashable(bits), method)
    outputs = None if out is None else arguments.sequence("out", out, 2, "a pair (values, indices)")
    names, inputs = _inputs(("x",), (x,), segments)
    return Request(_state_sort_with_indices, options, names, inputs, outputs, workspace, ValuesAndIndices)


@differentiable_pair_operation
def sort_by_key(
    keys: Any,
    values: Any,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    nan: str = "last",
    segments: Any = None,
    bits: tuple[int, int] | None = None,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: str = "auto",
) -> Request[KeysAndValues]:
    """Sorts `keys` and reorders `values` with them. The other arguments are those of `sort`.

    `values` is an array of the keys' shape with items of 1 to 16 bytes, or a tuple of such arrays. `out` has the form
    of the result, and `out=(keys, values)` sorts in place.

    >>> import dpsort, numpy as np
    >>> dpsort.sort_by_key(np.array([2, 1, 2]), np.array([0.5, 1.5, 2.5]))
    KeysAndValues(keys=array([1, 2, 2]), values=array([1.5, 0.5, 2.5]))
    """
    options = (axis, descending, stable, nan, _hashable(bits), method)
    outputs = None if out is None else arguments.sequence("out", out, 2, "a pair (keys, values)")
    if not isinstance(values, tuple):
        names, inputs = _inputs(("keys", "values"), (keys, values), segments)
        return Request(_state_sort, options, names, inputs, outputs, workspace, KeysAndValues)
    if outputs is not None:
        meaning = f"a tuple of {len(values)} arrays, as values is"
        outputs = (outputs[0], *arguments.sequence("out[1]", outputs[1], len(values), meaning))
    names = ("keys", *(f"values[{index}]" for index in range(len(values))))
    return Request(
        _state_sort, options, *_inputs(names, (keys, *values), segments), outputs, workspace, _keys_and_tuple
    )


def _inputs(names: tuple[str, ...], arrays: tuple[Any, ...], segments: Any) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    return (names, arrays) if segments is None else ((*names, "segments"), (*arrays, segments))


def _keys_and_tuple(keys: Any, *values: Any) -> KeysAndValues:
    return KeysAndValues(keys, values)


def _hashable(bits: object) -> object:
    if bits is None:
        return None
    return tuple(arguments.integer("bits", bit) for bit in arguments.sequence("bits", bits, 2, "a pair (begin, end)"))


class _Wanted(NamedTuple):
    keys: bool
    indices: bool
    index_dtype: object = None


def _state_sort(inputs: Sequence[Operand], *options: Any) -> Problem:
    return _state(inputs, _Wanted(keys=True, indices=False), *options)


def _state_argsort(inputs: Sequence[Operand], index_dtype: object, *options: Any) -> Problem:
    return _state(inputs, _Wanted(keys=False, indices=True, index_dtype=index_dtype), *options)


def _state_sort_with_indices(inputs: Sequence[Operand], index_dtype: object, *options: Any) -> Problem:
    return _state(inputs, _Wanted(keys=True, indices=True, index_dtype=index_dtype), *options)


def _state(
    inputs: Sequence[Operand],
    wanted: _Wanted,
    given_axis: object,
    descending: object,
    stable: object,
    nan: object,
    bits: tuple[int, int] | None,
    given_method: object,
) -> Problem:
    keys, *values = (each for each in inputs if each.name != "segments")
    offsets = _checked_offsets(keys, inputs[-1]) if inputs[-1].name == "segments" else None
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
    for payload in values:
        arguments.same_shape(payload, keys)
        if not 1 <= payload.dtype.size <= WIDEST_ACCESS:
            raise TypeError(f"{payload.name} has items of {payload.dtype.size} bytes; 1 to 16 are accepted")

    results = [result_along(each, axis, length, each.dtype) for each in (keys, *values) if wanted.keys]
    if wanted.indices:
        results.append(result_along(keys, axis, length, arguments.index_type(wanted.index_dtype, length)))

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Plan:
        task = RowSort(
            order,
            keys.row_count(axis),
            length,
            axis,
            keys=builder.read_rows(keys, axis, preserve=order.takes_two_words),
            sorted_keys=builder.write_rows(outputs[0], axis) if wanted.keys else None,
            indices=builder.write_indices(outputs[-1], axis) if wanted.indices else None,
            payloads=tuple(map(Payload, values, outputs[1:])),
            segments=Segments(builder.read_integers(offsets, 0, preserve=True), offsets.size) if offsets else None,
        )
        return builder.finish(*plan_sort(builder, task, method))

    return Problem(tuple(results), plan)


def _checked_offsets(keys: Operand, offsets: Operand) -> Operand:
    if keys.ndim != 1:
        raise ValueError(f"segments needs 1-D keys, but {keys.name} has shape {keys.shape}")
    arguments.integer_array(offsets, (None,))
    if offsets.size > _MOST_SEGMENTS:
        raise ValueError(f"segments has {offsets.size} offsets; up to {_MOST_SEGMENTS} are accepted")
    return offsets


def _checked_bits(keys: Operand, bits: tuple[int, int] | None) -> tuple[int, int] | None:
    if bits is None:
        return None
    if keys.dtype.kind not in ("signed", "unsigned"):
        raise TypeError(f"bits needs integer keys, but {keys.name} has dtype {keys.dtype.name}")
    width = 8 * keys.dtype.size
    if not 0 <= bits[0] <= bits[1] <= width:
        raise ValueError(f"bits must be (begin, end) with 0 <= begin <= end <= {width}, got {bits}")
    return bits
