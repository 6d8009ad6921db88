"""Every operation as one JAX primitive: its results' shapes, and its batches."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching

from dpsort.engine.definition import Arguments
from dpsort.frontends.jax import sharding
from dpsort.frontends.shapes import Settings, results_of, run_as_batch
from dpsort.ops.operation import Operation

PRIMITIVE = Primitive("dpsort")
PRIMITIVE.multiple_results = True


def with_jaxs_types(arguments: Arguments) -> Arguments:
    """Without `jax_enable_x64`, a trace can hold no int64."""
    narrows = "index_dtype" in arguments and not jax.config.jax_enable_x64
    return with_jaxs_floats({**arguments, "index_dtype": "int32"} if narrows else arguments)


def with_jaxs_floats(arguments: Arguments) -> Arguments:
    """Without it, ranks and the quantiles of integers are float32, as JAX's own are."""
    if "float_dtype" not in arguments or jax.config.jax_enable_x64:
        return arguments
    is_float, gives_ranks = jnp.issubdtype(arguments["x"].dtype, jnp.floating), "ties" in arguments
    keeps_type = arguments["float_dtype"] is None and is_float and not gives_ranks
    return arguments if keeps_type else {**arguments, "float_dtype": "float32"}


def bind(operation: Operation, arguments: Arguments) -> list[Any]:
    given = varying_alike(list(operation.arrays(arguments).values()))
    return list(PRIMITIVE.bind(*given, settings=Settings(operation, arguments)))


def varying_alike(given: list[Any]) -> list[Any]:
    """Under `shard_map`, each input must vary along the same axes of the mesh as the results."""
    axes = [_varying_axes(jax.typeof(each)) for each in given]
    union = frozenset().union(*axes)
    return [
        each if own == union else jax.lax.pcast(each, tuple(union - own), to="varying")
        for each, own in zip(given, axes, strict=True)
    ]


def _varying_axes(aval: Any) -> frozenset[Any]:
    return frozenset(aval.manual_axis_type.varying if hasattr(aval, "manual_axis_type") else aval.vma)


def replicated(model: Any, shape: tuple[int, ...], dtype: str) -> Any:
    """The type of an array on the same mesh as `model`, of which each device has all."""
    whole = model.sharding.update(spec=jax.sharding.PartitionSpec())
    return model.update(shape=shape, dtype=jnp.dtype(dtype), weak_type=False, sharding=whole)


def _abstract_results(*avals: Any, settings: Settings) -> list[Any]:
    results = results_of(settings.operation, settings.with_arrays(avals))
    return [replicated(avals[0], each.shape, each.dtype.name) for each in results]


def _batch(given: Any, dims: Any, *, settings: Settings) -> tuple[list[Any], list[int]]:
    results = sharding.over_batch(lambda *shards: _run_batch(shards, dims, settings), given, dims)
    return results, [0] * len(results)


def _run_batch(given: Any, dims: Any, settings: Settings) -> list[Any]:
    operation, arguments = settings.operation, settings.with_arrays(given)
    size = next(each.shape[axis] for each, axis in zip(given, dims, strict=True) if axis is not None)

    def to_front(array: Any, axis: int | None) -> Any:
        return jnp.broadcast_to(array, (size, *array.shape)) if axis is None else jnp.moveaxis(array, axis, 0)

    axes = dict(zip(operation.arrays(arguments), dims, strict=True))
    results = run_as_batch(operation, arguments, axes, size, to_front, functools.partial(bind, operation))
    if results is None:
        results = jax.lax.map(lambda own: PRIMITIVE.bind(*own, settings=settings), list(map(to_front, given, dims)))
    return list(results)


@functools.lru_cache(maxsize=1024)
def _jitted(settings: Settings) -> Any:
    return jax.jit(functools.partial(sharding.over_rows, bind, settings))


def _run_eagerly(*given: Any, settings: Settings) -> Any:
    """Each of these modes would send the `jit` straight back here."""
    with jax.disable_jit(False), jax.debug_nans(False), jax.debug_infs(False):
        return _jitted(settings)(*given)


PRIMITIVE.def_impl(_run_eagerly)
PRIMITIVE.def_abstract_eval(_abstract_results)
batching.primitive_batchers[PRIMITIVE] = _batch
