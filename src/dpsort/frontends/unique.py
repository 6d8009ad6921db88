"""`unique` with no `size`: the one call that waits for the device, to cut its results to their length."""

import functools
from collections.abc import Callable
from typing import Any

from dpsort import arrays
from dpsort.frontends.dispatch import public
from dpsort.ops.unique import unique as operation


def public_unique(module: str) -> Callable[..., Any]:
    padded, counted = public(operation, module), public(operation, module, reads_count=True)

    @functools.wraps(padded)
    def unique(x: Any, /, **options: Any) -> Any:
        if options.get("size") is not None:
            return padded(x, **options)
        if options.get("out") is not None:
            raise ValueError("out needs size, since the number of distinct keys isn't known ahead")
        *results, total = counted(x, **options)
        try:
            count = int(total)
        except TypeError as error:
            message = "unique needs size while it is traced, since its results' shape depends on the keys"
            raise TypeError(message) from error
        library: Any = arrays.library_of(results[0])
        inverse = 1 + bool(options.get("return_index")) if options.get("return_inverse") else None
        found = [each if place == inverse else library.first_items(each, count) for place, each in enumerate(results)]
        return tuple(found) if len(found) > 1 else found[0]

    return unique
