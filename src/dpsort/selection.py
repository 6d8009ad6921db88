"""Top-k and k-th value."""

from dpsort.frontends.dispatch import public
from dpsort.ops import selection as _operations

__all__ = ["kth_value", "top_k"]

top_k = public(_operations.top_k, __name__)
kth_value = public(_operations.kth_value, __name__)
