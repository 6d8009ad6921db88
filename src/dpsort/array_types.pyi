"""The types that the stubs give to arrays and numbers."""

from typing import Any, Protocol

import numpy as np

class AnyArray(Protocol):
    """An array of dpnp, CuPy, PyTorch, JAX or NumPy."""

    @property
    def ndim(self) -> int: ...
    @property
    def shape(self) -> Any: ...

Integer = int | np.integer[Any]
Real = float | np.floating[Any] | np.integer[Any]
Flag = bool | np.bool_
