"""Tokens grouped by the experts that they chose."""

from dpsort.frontends.dispatch import public
from dpsort.ops import grouping as _operations

group_by_expert = public(_operations.group_by_expert, __name__)
