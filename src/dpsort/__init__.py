"""Exact sorting and selection on GPUs, for dpnp, CuPy, PyTorch, JAX and NumPy arrays."""

from dpsort import attention, distributed, moe, sampling
from dpsort.arrays.spec import ArraySpec
from dpsort.backends.sycl.cpu_driver import prepare_cpu_driver as _prepare_cpu_driver
from dpsort.frontends.late_import import import_after as _import_after
from dpsort.introspection import explain, warmup
from dpsort.lexical_sorting import lexsort
from dpsort.patching import patch
from dpsort.plans.plan import Plan
from dpsort.results import KeysAndValues, ValuesAndIndices
from dpsort.selection import kth_value, top_k
from dpsort.sorting import argsort, sort, sort_by_key, sort_with_indices
from dpsort.statistics import argpartition, median, partition, quantile, unique

__version__ = "0.1.0"
__all__ = [
    "ArraySpec",
    "KeysAndValues",
    "Plan",
    "ValuesAndIndices",
    "argpartition",
    "argsort",
    "attention",
    "distributed",
    "explain",
    "kth_value",
    "lexsort",
    "median",
    "moe",
    "partition",
    "patch",
    "quantile",
    "sampling",
    "sort",
    "sort_by_key",
    "sort_with_indices",
    "top_k",
    "unique",
    "warmup",
]

_prepare_cpu_driver()
_import_after("torch", "dpsort.frontends.torch")  # A saved program may name its operators before any call does.
