"""Calls on arrays whose types say how they are split over a mesh, as on the one that `jax.make_mesh` gives.

The primitive knows only whole arrays. Axes that run over independent rows stay split, and `shard_map` gives each
device a call on its own rows. All other axes are gathered first.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from dpsort.engine.definition import Arguments
from dpsort.frontends.shapes import Settings, results_of
from dpsort.ops.operation import Operation
from dpsort.ops.row_axes import row_axes


def is_split(given: Iterable[Any]) -> bool:
    return any(any(_spec(each)) for each in given)


def over_rows(run: Callable[[Operation, Arguments], list[Any]], settings: Settings, *given: Any) -> list[Any]:
    operation, arguments = settings.operation, settings.with_arrays(given)
    if not is_split(given):
        return run(operation, arguments)
    names, results = operation.arrays(arguments), results_of(operation, arguments)
    inputs, outputs = [[None] * each.ndim for each in given], [[None] * len(each.shape) for each in results]
    for axis, mesh_axes in enumerate(_spec(given[0])):
        if not mesh_axes or (axes := row_axes(operation, arguments, axis)) is None:
            continue
        shards = _count_shards(given, mesh_axes)
        if any(name in axes and array.shape[axes[name]] % shards for name, array in names.items()):
            continue
        for spec, name in zip(inputs, names, strict=True):
            if name in axes:
                spec[axes[name]] = mesh_axes
        for spec, own in zip(outputs, _axes_in_results(operation, arguments, axes), strict=True):
            spec[own] = mesh_axes
    out_specs = [PartitionSpec(*each) for each in outputs]
    return _map_shards(lambda *shards: run(operation, settings.with_arrays(shards)), given, inputs, out_specs)


def over_batch(run: Callable[..., list[Any]], given: Sequence[Any], axes: Sequence[int | None]) -> list[Any]:
    """For `vmap`, whose axis in each array is named by `axes`, and comes first in the results."""
    if not is_split(given):
        return run(*given)
    mesh_axes = next(_spec(each)[axis] for each, axis in zip(given, axes, strict=True) if axis is not None)
    inputs = [[] if axis is None else [*[None] * axis, mesh_axes] for axis in axes]
    return _map_shards(run, given, inputs, PartitionSpec(mesh_axes))


def _axes_in_results(operation: Operation, arguments: Arguments, axes: dict[str, int]) -> list[int]:
    """In each result, the one axis whose size follows that of `axes` in the inputs."""

    def results_with(size: int) -> Any:
        def resized(name: str, array: Any) -> Any:
            shape = [size if axis == axes.get(name) else each for axis, each in enumerate(array.shape)]
            return jax.ShapeDtypeStruct(shape, array.dtype)

        return results_of(operation, operation.map_arrays(arguments, resized))

    return [
        next(axis for axis, size in enumerate(one.shape) if size != two.shape[axis])
        for one, two in zip(results_with(1), results_with(2), strict=True)
    ]


def _map_shards(run: Callable[..., list[Any]], given: Sequence[Any], inputs: list[Any], outputs: Any) -> list[Any]:
    mesh, in_specs = _mesh(given), tuple(PartitionSpec(*each) for each in inputs)
    placed = [jax.sharding.reshard(each, NamedSharding(mesh, spec)) for each, spec in zip(given, in_specs, strict=True)]
    used = {name for spec in inputs for each in spec for name in _names(each)}
    if not used:
        return run(*placed)

    return list(jax.shard_map(run, mesh=mesh, in_specs=in_specs, out_specs=outputs, axis_names=used)(*placed))


def _spec(array: Any) -> tuple[Any, ...]:
    """For each of the array's axes, the axes of the mesh that it is split over, or None."""
    return tuple(jax.typeof(array).sharding.spec)


def _mesh(given: Sequence[Any]) -> Any:
    return next(jax.typeof(each).sharding.mesh for each in given if any(_spec(each)))


def _names(mesh_axes: Any) -> tuple[Any, ...]:
    return () if mesh_axes is None else mesh_axes if isinstance(mesh_axes, tuple) else (mesh_axes,)


def _count_shards(given: Sequence[Any], mesh_axes: Any) -> Any:
    return math.prod(_mesh(given).shape[name] for name in _names(mesh_axes))
