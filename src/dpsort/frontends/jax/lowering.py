"""The primitive as a call of backends/xla.hpp.

Plans are made, and kernels compiled, when XLA's program is: only then are the platform and the final shapes known.
"""

import functools
import hashlib
from typing import Any

import jax
from jax.interpreters import mlir

from dpsort.arrays.jax import LIBRARY
from dpsort.arrays.spec import ArraySpec
from dpsort.frontends.jax.primitive import PRIMITIVE, replicated
from dpsort.frontends.shapes import Settings

_TARGET = "dpsort"

_offered: set[tuple[Any, str]] = set()
_handled_platforms: set[str] = set()


def register() -> None:
    for platform in ("cpu", "cuda"):
        mlir.register_lowering(PRIMITIVE, functools.partial(_lower, platform), platform=platform)


def _lower(platform: str, context: Any, *operands: Any, settings: Settings) -> Any:
    name, scratch_bytes = _offer(platform, settings, context.avals_in)
    scratch = replicated(context.avals_out[0], (scratch_bytes,), "uint8")
    with_scratch = context.replace(avals_out=[*context.avals_out, scratch])
    return jax.ffi.ffi_lowering(_TARGET)(with_scratch, *operands, plan=name)[:-1]


def _offer(platform: str, settings: Settings, avals: Any) -> tuple[str, int]:
    """Hands the plan for each of the platform's devices to the handler. Returns their name and their scratch.

    JAX's disk cache knows a program by its text, so the name is a digest of all that the plans are.
    """
    operation, calls = settings.operation, []
    for device in dict.fromkeys(map(LIBRARY.device, jax.local_devices(backend=platform))):
        specs = [ArraySpec(tuple(each.shape), each.dtype, device) for each in avals]
        calls.append(operation.caller.resolve(*operation.unbind(settings.with_arrays(specs))))
    plans = dict.fromkeys(repr((each.plan.launches, each.plan.scratch_parts)) for each in calls)
    name = hashlib.sha256("".join(plans).encode()).hexdigest()
    for each in calls:
        if (each.device, name) not in _offered:
            handler = each.device.offer_to_xla(each.load(), name)
            if platform not in _handled_platforms:
                jax.ffi.register_ffi_target(_TARGET, handler, platform="CUDA" if platform == "cuda" else platform)
                _handled_platforms.add(platform)
            _offered.add((each.device, name))
    return name, max(each.plan.scratch_bytes for each in calls)
