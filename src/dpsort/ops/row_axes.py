"""The axes along which a call can be cut into smaller calls. They follow from the operation's batching rule."""

from dpsort.engine.definition import Arguments, Role, parameter_of
from dpsort.ops import batching
from dpsort.ops.operation import Operation


def row_axes(operation: Operation, arguments: Arguments, axis: int) -> dict[str, int] | None:
    """If that axis of the first array runs over independent rows, the same axis in each array that has it."""
    rule, arrays = operation.batching, operation.arrays(arguments)
    if rule is None or not rule.serves(dict.fromkeys(arrays, False)):
        return None
    if rule is batching.ROWS:
        return _across_rows(operation, arguments, axis)
    last = next(iter(arrays.values())).ndim - 1
    if rule is batching.REDUCED_AXES:
        reduced = range(last + 1) if arguments["axis"] is None else arguments["axis"]
        is_free = all(each % (last + 1) != axis for each in (reduced if hasattr(reduced, "__len__") else [reduced]))
    elif rule is batching.SEEDED_ROWS:
        is_free = axis < getattr(arguments["seed"], "ndim", 0)  # Rows that share a seed are told apart by their number.
    else:
        is_free = axis < last and rule in (batching.TOKENS, batching.FIRST_AXES)
    having = [name for name, array in arrays.items() if parameter_of(name) not in rule.shared and axis < array.ndim]
    return dict.fromkeys(having, axis) if is_free else None


def _across_rows(operation: Operation, arguments: Arguments, axis: int) -> dict[str, int] | None:
    first, arrays = operation.parameters[0], operation.arrays(arguments)
    is_stacked = first.role == Role.ARRAY_OR_SEQUENCE and first.name in arrays
    ndim = next(iter(arrays.values())).ndim - is_stacked
    if arguments["axis"] is None or axis < is_stacked:
        return None
    along = arguments["axis"] % ndim + is_stacked
    if axis == along:
        return None
    axes = dict.fromkeys(arrays, axis)
    if "lengths" in arrays:
        axes["lengths"] = axis - (axis > along)
        if axes["lengths"] >= arrays["lengths"].ndim:  # It is flat, so only the outermost axis cuts it into runs.
            return None
    return axes
