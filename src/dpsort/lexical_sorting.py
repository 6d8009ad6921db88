"""`lexsort`: an argsort by several keys."""

from dpsort.frontends.dispatch import public
from dpsort.ops import lexical_sorting as _operations

lexsort = public(_operations.lexsort, __name__)
