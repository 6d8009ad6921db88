"""The rules of ops/gradients.py in JAX."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad

from dpsort.engine.definition import Arguments, parameter_of
from dpsort.frontends.jax.primitive import PRIMITIVE, bind, varying_alike, with_jaxs_types
from dpsort.frontends.shapes import Settings
from dpsort.ops.gradients import Adjoint, Reordering
from dpsort.ops.operation import Operation


def register() -> None:
    ad.primitive_jvps[PRIMITIVE] = _push_tangents


def differentiate(operation: Operation, arguments: Arguments) -> list[Any]:
    rule, settings = operation.gradient, Settings(operation, arguments)
    if not isinstance(rule, Adjoint):
        return bind(operation, arguments)
    function = jax.custom_vjp(lambda *given: bind(operation, settings.with_arrays(given)))

    def forward(*given: Any) -> Any:
        results = function(*given)
        return results, (given, results[1] if rule.choice else None)

    def backward(kept: Any, grads: Any) -> Any:
        own = settings.with_arrays(kept[0])
        (found,) = bind(rule.backward, rule.backward_arguments(own, grads[0], kept[1]))
        return tuple(found if name in rule.inputs else None for name in operation.arrays(own))

    function.defvjp(forward, backward)
    return list(function(*varying_alike(list(operation.arrays(arguments).values()))))


def _push_tangents(primals: Any, tangents: Any, *, settings: Settings) -> tuple[list[Any], list[Any]]:
    """JAX turns this around for reverse mode."""
    operation, rule, arguments = settings.operation, settings.operation.gradient, settings.with_arrays(primals)
    count = sum(parameter_of(name) in operation.differentiable for name in operation.arrays(arguments))
    moving = {number: each for number, each in enumerate(tangents[:count]) if type(each) is not ad.Zero}
    if moving and not isinstance(rule, Reordering):
        raise NotImplementedError(
            f"dpsort has no second derivatives of this kind, which {operation.name} was asked for"
        )
    if isinstance(rule, Reordering) and rule.indexed:
        *results, indices = bind(rule.indexed, with_jaxs_types(rule.indexed_arguments(arguments)))
        results += [_take(each, indices, arguments["axis"], primals[0].ndim) for each in primals[len(results) : count]]
    else:
        results = bind(operation, arguments)
        indices = results[-1]
    moved = [ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results]
    for number, tangent in moving.items():
        if tangent.dtype != jax.dtypes.float0 and tangent.size:
            taken = _take(tangent, indices, arguments["axis"], primals[0].ndim)
            moved[number] = taken if rule.indexed else jnp.where(indices < 0, 0, taken)  # type: ignore[union-attr]
    return results, moved


def _take(array: Any, indices: Any, axis: int | None, ndim: int) -> Any:
    """The array's axes past the keys' `ndim` go with each item."""
    places, tail = jnp.maximum(indices, 0), array.shape[ndim:]
    if axis is None or ndim <= 1:
        array, places, axis = array.reshape(math.prod(array.shape[:ndim]), *tail), places.reshape(-1), 0
    elif places.ndim < ndim:
        places = jnp.expand_dims(places, axis)
    taken = jnp.take_along_axis(array, places[(..., *[None] * len(tail))], axis % places.ndim, mode="promise_in_bounds")
    return taken.reshape((*indices.shape, *tail))
