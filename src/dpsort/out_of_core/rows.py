"""Cuts a call between its rows."""

import numpy as np

from dpsort.ops.row_axes import row_axes
from dpsort.out_of_core.calls import Call
from dpsort.out_of_core.job import Job


def cut_between_rows(job: Job, call: Call) -> bool:
    """Along the outermost axis that has several. Returns whether there is one."""
    shape = call.keys.shape
    if (lengths := call.arguments.get("lengths")) is not None and call.arguments["axis"] is not None and shape:
        across = np.delete(shape, call.arguments["axis"])
        call = call.changed(call.outputs, {"lengths": lengths.reshape(across)})  # It may be flat.
    found = {axis: row_axes(call.operation, call.arguments, axis) for axis in range(len(shape))}
    free = {axis: in_arrays for axis, in_arrays in found.items() if in_arrays}
    axis = next((axis for axis in free if shape[axis] > 1), None)
    if axis is None:
        return False
    leading = len(call.q_shape)
    keeps_axes = call.outputs[0].ndim == leading + len(shape)
    in_outputs = leading + (axis if keeps_axes else list(free).index(axis))

    def part(rows: slice) -> Call:
        arrays = {name: _sliced(call.arrays[name], own, rows) for name, own in free[axis].items()}
        return call.changed([_sliced(each, in_outputs, rows) for each in call.outputs], arrays)

    parts = job.parts(shape[axis], lambda rows: [part(rows)])
    for number in job.steps(len(parts)):
        job.serve(part(parts[number]))
    return True


def _sliced(array: np.ndarray, axis: int, items: slice) -> np.ndarray:
    return array[(*[slice(None)] * axis, items)]
