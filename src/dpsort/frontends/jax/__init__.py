"""Calls on JAX arrays. Eager or traced, each is one primitive, which XLA runs as a foreign function."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dpsort import arrays
from dpsort.arrays.jax import LIBRARY
from dpsort.engine.definition import Arguments, CountOrArray, NumberOrArray, NumbersOrArray, SeedOrArray, is_number
from dpsort.frontends.jax import gradients, lowering, sharding
from dpsort.frontends.jax.primitive import bind, with_jaxs_floats, with_jaxs_types
from dpsort.frontends.shapes import Settings, with_operands
from dpsort.ops.operation import Operation
from dpsort.ops.sampling import SMALLEST_SETTING
from dpsort.ops.searching import KeyOrArray


def call(operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    arguments = operation.bind(args, kwargs)
    for name in ("out", "workspace"):
        if arguments[name] is not None:
            raise ValueError(f"{name} is read-only, immutable as all of JAX's arrays are; leave it out")
    given = operation.arrays(arguments)
    for name, array in given.items():
        if arrays.library_of(array) is not LIBRARY:
            arrays.refuse(array, name, (LIBRARY, next(iter(given))))
    for name, value in arguments.items():
        if isinstance(value, jax.core.Tracer) and name not in given:
            raise TypeError(f"{name} is being traced by JAX; it must be static, as with jit's static_argnames")
    operation.check(with_operands(operation, arguments))
    if (narrowed := with_jaxs_floats(arguments)) is not arguments:  # float32 may be too narrow for the results.
        operation.check(with_operands(operation, arguments := narrowed))
    if _is_tracing(given.values()):
        return operation.pack(arguments, _traced(operation, with_jaxs_types(arguments)))
    with jax.enable_x64():  # Outside a trace, int64 indices stay so, whatever JAX's setting.
        return operation.pack(arguments, bind(operation, _with_settings_as_arrays(operation, arguments)))


def _traced(operation: Operation, arguments: Arguments) -> Any:
    given = operation.arrays(arguments).values()
    if not sharding.is_split(given):
        return gradients.differentiate(operation, arguments)
    return _jitted_over_rows(Settings(operation, arguments))(*given)


@functools.lru_cache(maxsize=1024)
def _jitted_over_rows(settings: Settings) -> Any:
    """Outside `jit`, `shard_map` would compile again on every call."""
    return jax.jit(functools.partial(sharding.over_rows, gradients.differentiate, settings))


def _with_settings_as_arrays(operation: Operation, arguments: Arguments) -> Arguments:
    """A number is a constant of XLA's program, so each new seed, step, q or key would compile and keep one."""
    changed = dict(arguments)
    for each in operation.parameters:
        if is_number(value := arguments[each.name]) and each.annotation is NumberOrArray:
            changed[each.name] = _as_float32(value)
        elif is_number(value) and each.annotation in (CountOrArray, SeedOrArray):
            changed[each.name] = jnp.asarray(value % 2**64, jnp.uint64)
        elif (is_number(value) or isinstance(value, list)) and each.annotation is NumbersOrArray:
            changed[each.name] = jnp.asarray(value, jnp.float64)
        elif is_number(value) and each.annotation is KeyOrArray:
            changed[each.name] = jnp.asarray(np.asarray(value).astype(arguments[operation.positional[0]].dtype))
    return changed


def _as_float32(setting: float) -> Any:
    """A positive one stays so, since 0 has a meaning of its own."""
    return jnp.asarray(setting and max(setting, SMALLEST_SETTING), jnp.float32)


def _is_tracing(given: Any) -> bool:
    """Inside `jit`, even a call on constants is traced."""
    with jax.transfer_guard("allow"):
        return any(isinstance(each, jax.core.Tracer) for each in given) or isinstance(jnp.zeros(1), jax.core.Tracer)


gradients.register()
lowering.register()
