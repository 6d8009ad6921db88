"""The sort functions."""

from dpsort.frontends.dispatch import public
from dpsort.ops import sorting as _operations

sort = public(_operations.sort, __name__)
argsort = public(_operations.argsort, __name__)
sort_with_indices = public(_operations.sort_with_indices, __name__)
sort_by_key = public(_operations.sort_by_key, __name__)
