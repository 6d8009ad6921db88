"""Sorts and selections across GPUs and machines, on mpi4py or `torch.distributed`.

Every rank calls with its own part. The whole is the parts joined in rank order along the last axis, and results have
the bits of the single-device call on the whole. If a call fails on one rank, it raises on all.
"""

from dpsort.distributed.quantiles import quantile
from dpsort.distributed.selection import kth_value, top_k
from dpsort.distributed.sorting import argsort, sort, sort_by_key

__all__ = ["argsort", "kth_value", "quantile", "sort", "sort_by_key", "top_k"]
