"""The way of every call: look at the arrays, find the prepared call, allocate the results, launch.

It is compiled because small calls cost the host more than the device.
"""

import functools
import types

from dpsort import arrays
from dpsort.overlap import overwritten_inputs
from dpsort.plans.tuning import forced_rows
from dpsort.prepared import prepare

cdef frozenset NOTHING_OVERWRITTEN = frozenset()

# `typed` keeps 1.0 and True from passing as the 1 that was checked before them.
_prepare_once = functools.lru_cache(maxsize=2048, typed=True)(prepare)


cdef class Request:
    cdef readonly object state, workspace, pack
    cdef readonly tuple options, names, inputs, outputs

    def __cinit__(self, state, tuple options, tuple names, tuple inputs, tuple outputs, workspace, pack):
        self.state, self.options, self.names, self.inputs = state, options, names, inputs
        self.outputs, self.workspace, self.pack = outputs, workspace, pack

    @classmethod
    def __class_getitem__(cls, returned):
        return types.GenericAlias(cls, returned)


def only(result):
    return result


def execute(Request request not None):
    cdef list pointers = []
    cdef tuple outputs = request.outputs
    call = find_call(request, pointers)
    library = call.library
    if outputs is None:
        outputs = tuple([allocate() for allocate in <tuple>call.allocators])
        pointer_of = library.pointer
        for output in outputs:
            pointers.append(pointer_of(output))
    else:
        library.note_overwritten(outputs)
    if call.plan.launches:
        if pointers.count(0) > (request.workspace is None):
            call.refuse_null_pointers(pointers)
        library.run(call, request.inputs, outputs, request.workspace, pointers)
    if isinstance(request.pack, type):  # A named tuple, whose own constructor is Python code.
        return tuple.__new__(request.pack, outputs)
    return request.pack(*outputs)


def resolve(Request request not None):
    return find_call(request, [])


cdef find_call(Request request, list pointers):
    """Also appends the addresses of the workspace (or 0), the inputs and the given outputs."""
    cdef list signatures = []
    first = request.inputs[0]
    library = arrays.library_of(first, request.names[0])
    given = (request.workspace,) + request.inputs + (request.outputs or ())
    for slot, array in enumerate(<tuple>given):
        if slot == 0 and array is None:
            pointer, signature = 0, None
        else:
            if type(array) is not type(first):
                arrays.check_library(array, library, request.names, slot)
            pointer, signature = library.inspect(array)
        pointers.append(pointer)
        signatures.append(signature)

    key = (request.state, library, request.names, tuple(signatures), forced_rows.get())
    call = prepared(key, NOTHING_OVERWRITTEN, request.options)
    if request.outputs is not None or request.workspace is not None:
        overwritten = overwritten_inputs(call.given, call.may_overlap_out, len(request.inputs), pointers)
        if overwritten:
            call = prepared(key, overwritten, request.options)
    return call


cdef prepared(tuple key, frozenset overwritten, tuple options):
    arguments = (key, overwritten) + options
    try:
        return _prepare_once(*arguments)
    except TypeError:
        pass  # Perhaps an option can't be hashed. Without the cache, its check gets to say what is wrong with it.
    return prepare(*arguments)
