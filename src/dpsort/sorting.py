"""The sort functions."""

from dpsort.frontends.dispatch import public
from dpsort.ops import lexical_sorting
from dpsort.ops import sorting as _operations

__all__ = ["argsort", "lexsort", "sort", "sort_by_key", "sort_with_indices"]

sort = public(_operations.sort, __name__)
argsort = public(_operations.argsort, __name__)
sort_with_indices = public(_operations.sort_with_indices, __name__)
sort_by_key = public(_operations.sort_by_key, __name__)
lexsort = public(lexical_sorting.lexsort, __name__)
