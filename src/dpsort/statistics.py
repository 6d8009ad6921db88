"""Quantiles, partitions and distinct keys."""

from dpsort.frontends.counted import public_unique as _public_unique
from dpsort.frontends.dispatch import public as _public
from dpsort.ops import partitioning as _partitioning
from dpsort.ops import quantiles as _quantiles

__all__ = ["argpartition", "median", "partition", "quantile", "quantile_backward", "unique"]

quantile = _public(_quantiles.quantile, __name__)
quantile_backward = _public(_quantiles.quantile_backward, __name__)
median = _public(_quantiles.median, __name__)
partition = _public(_partitioning.partition, __name__)
argpartition = _public(_partitioning.argpartition, __name__)
unique = _public_unique(__name__)
