"""Quantiles, partitions and distinct keys."""

import functools
from typing import Any

from dpsort import arrays
from dpsort.frontends.dispatch import public
from dpsort.ops import partitioning, quantiles
from dpsort.ops import unique as _unique_operation

quantile = public(quantiles.quantile, __name__)
quantile_backward = public(quantiles.quantile_backward, __name__)
median = public(quantiles.median, __name__)
partition = public(partitioning.partition, __name__)
argpartition = public(partitioning.argpartition, __name__)

_padded_unique = public(_unique_operation.unique, __name__)
_counted_unique = public(_unique_operation.unique, __name__, reads_count=True)


@functools.wraps(_padded_unique)
def unique(x: Any, /, **options: Any) -> Any:
    if options.get("size") is not None:
        return _padded_unique(x, **options)
    if options.get("out") is not None:
        raise ValueError("out needs size, since the number of distinct keys isn't known ahead")
    *results, total = _counted_unique(x, **options)
    try:
        count = int(total)
    except TypeError as error:
        raise TypeError("unique needs size while it is traced, since its results' shape depends on the keys") from error
    library: Any = arrays.library_of(results[0])
    inverse = 1 + bool(options.get("return_index")) if options.get("return_inverse") else None
    found = [each if place == inverse else library.first_items(each, count) for place, each in enumerate(results)]
    return tuple(found) if len(found) > 1 else found[0]
