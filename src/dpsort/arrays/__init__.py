"""Finds the adapter for an array. No array library is imported until one of its arrays comes."""

import functools
import importlib
import sys
from collections.abc import Sequence
from typing import Any

from dpsort.arrays.library import Library
from dpsort.prepared import slot_name

_ACCEPTED = "a dpnp.ndarray, a dpnp.tensor.usm_ndarray, a CuPy or JAX array, a PyTorch tensor or a numpy.ndarray"

# (module, class, adapter module). The first match wins.
_ARRAY_CLASSES = (
    ("numpy.ma", "MaskedArray", None),
    ("numpy", "ndarray", "numpy"),
    ("torch", "Tensor", "torch"),
    ("cupy", "ndarray", "cupy"),
    ("jax", "Array", "jax"),
    ("jax.core", "Tracer", "jax"),
    ("dpnp", "ndarray", "usm"),
    ("dpnp.tensor", "usm_ndarray", "usm"),
)


def library_of(array: Any, name: str) -> Library:
    library = _library_of_class(type(array))  # type: ignore[arg-type]
    if library is None:
        raise TypeError(f"{name} must be {_ACCEPTED}, got {type(array).__module__}.{type(array).__qualname__}")
    return library


def check_library(array: Any, expected: Library, input_names: Sequence[str], slot: int) -> None:
    if _library_of_class(type(array)) is not expected:  # type: ignore[arg-type]
        name = slot_name(slot, input_names)
        found = library_of(array, name)
        raise TypeError(f"{name} is a {found.name} array; it must be a {expected.name} array, as {input_names[0]} is")


@functools.cache
def _library_of_class(array_class: type) -> Library | None:
    for module, class_name, adapter in _ARRAY_CLASSES:
        if issubclass(array_class, getattr(sys.modules.get(module), class_name, ())):
            return importlib.import_module(f"{__name__}.{adapter}").LIBRARY if adapter else None
    return None
