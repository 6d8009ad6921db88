"""Finds the adapter for an array. No array library is imported until one of its arrays comes."""

import functools
import importlib
import sys
from typing import Any, NoReturn

import numpy as np

from dpsort.arrays.library import Library

_ACCEPTED = "a dpnp.ndarray, a dpnp.tensor.usm_ndarray, a CuPy or JAX array, a PyTorch tensor or a numpy.ndarray"

# (module, class, adapter module). The first match wins.
_ARRAY_CLASSES = (
    ("numpy", "ndarray", "numpy"),
    ("torch", "Tensor", "torch"),
    ("cupy", "ndarray", "cupy"),
    ("jax", "Array", "jax"),
    ("jax.core", "Tracer", "jax"),
    ("dpnp", "ndarray", "usm"),
    ("dpnp.tensor", "usm_ndarray", "usm"),
    ("dpsort.arrays.spec", "ArraySpec", "spec"),
)
# Through these a subclass changes what NumPy's functions do, as one with a mask or with units does.
_NUMPYS_HOOKS = ("__array_function__", "__array_ufunc__", "sort", "argsort", "partition", "argpartition")


def refuse(array: Any, name: str, expected: tuple[Library, str] | None = None) -> NoReturn:
    """`expected` is the first input's library and name."""
    found = library_of(array)
    if found is None or expected is None:
        got = f"{type(array).__module__}.{type(array).__qualname__}"
        if isinstance(array, np.ndarray):
            got += ", which changes what NumPy's functions do; numpy.asarray of it drops any mask or unit"
        raise TypeError(f"{name} must be {_ACCEPTED}, got {got}")
    raise TypeError(f"{name} is a {found.name} array; it must be a {expected[0].name} array, as {expected[1]} is")


def library_of(array: Any) -> Library | None:
    return _library_of_class(type(array))  # type: ignore[arg-type]


@functools.cache
def _library_of_class(array_class: type) -> Library | None:
    if issubclass(array_class, np.ndarray) and any(
        getattr(array_class, hook) is not getattr(np.ndarray, hook) for hook in _NUMPYS_HOOKS
    ):
        return None
    for module, class_name, adapter in _ARRAY_CLASSES:
        if issubclass(array_class, getattr(sys.modules.get(module), class_name, ())):
            return importlib.import_module(f"{__name__}.{adapter}").LIBRARY  # type: ignore[no-any-return]
    return None
