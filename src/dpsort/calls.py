"""The way of every call: look at the arrays, find the prepared call, allocate the results, launch."""

import functools
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from dpsort import arrays
from dpsort.overlap import overwritten_inputs
from dpsort.plans.problem import Problem
from dpsort.plans.tuning import forced_rows
from dpsort.prepared import PreparedCall, prepare

Returned = TypeVar("Returned")

_NOTHING_OVERWRITTEN: frozenset[int] = frozenset()


class Request(NamedTuple, Generic[Returned]):
    """A call as it was made, with nothing checked yet."""

    state: Callable[..., Problem]
    """Takes the inputs' operands and the options, checks them and states the problem. Runs only on a cache miss."""
    options: tuple[Any, ...]
    names: tuple[str, ...]
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...] | None
    workspace: Any
    pack: Callable[..., Returned]


def only(result: Any) -> Any:
    return result


def execute(request: Request[Returned]) -> Returned:
    call, pointers = resolve(request)
    library, outputs = call.library, request.outputs
    if outputs is None:
        outputs = tuple([allocate() for allocate in call.allocators])
        pointers += map(library.pointer, outputs)
    else:
        library.note_overwritten(outputs)
    if call.plan.launches:
        library.run(call, request.inputs, outputs, request.workspace, pointers)
    return request.pack(*outputs)


def resolve(request: Request[Any]) -> tuple[PreparedCall, list[int]]:
    """The prepared call, and the addresses of the workspace (or 0), the inputs and the given outputs."""
    state, options, names, inputs, outputs, workspace, _ = request
    library = arrays.library_of(inputs[0], names[0])
    pointers, signatures = [], []
    given = (workspace, *inputs) if outputs is None else (workspace, *inputs, *outputs)
    for slot, array in enumerate(given):
        if slot == 0 and array is None:
            pointer, signature = 0, None
        else:
            if type(array) is not type(inputs[0]):
                arrays.check_library(array, library, names, slot)
            pointer, signature = library.inspect(array)
        pointers.append(pointer)
        signatures.append(signature)

    key = (state, library, names, tuple(signatures), forced_rows.get())
    call = _find(key, _NOTHING_OVERWRITTEN, options)
    if outputs is not None or workspace is not None:
        overwritten = overwritten_inputs(call.given, call.may_overlap_out, len(inputs), pointers)
        if overwritten:
            call = _find(key, overwritten, options)
    return call, pointers


# `typed` keeps 1.0 and True from passing as the 1 that was checked before them.
_prepare_once = functools.lru_cache(maxsize=2048, typed=True)(prepare)


def _find(key: tuple[Any, ...], overwritten: frozenset[int], options: tuple[Any, ...]) -> PreparedCall:
    try:
        return _prepare_once(key, overwritten, *options)
    except TypeError:
        pass  # Perhaps an option can't be hashed. Without the cache, its check gets to say what is wrong with it.
    return prepare(key, overwritten, *options)
