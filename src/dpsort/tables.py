"""Searches, ranks and groups."""

from dpsort.frontends.counted import public_group_by
from dpsort.frontends.dispatch import public
from dpsort.ops import ranking, searching

__all__ = ["group_by", "isin", "rankdata", "searchsorted"]

searchsorted = public(searching.searchsorted, __name__)
isin = public(searching.isin, __name__)
rankdata = public(ranking.rankdata, __name__)
group_by = public_group_by(__name__)
