"""Exact sorting and selection on GPUs, for dpnp, CuPy, PyTorch, JAX and NumPy arrays."""

from importlib import import_module as _import_module

from dpsort import attention, distributed, moe, sampling
from dpsort import out_of_core as _out_of_core
from dpsort import statistics as statistics
from dpsort.arrays.spec import ArraySpec
from dpsort.backends.sycl import cpu_driver as _cpu_driver
from dpsort.engine.calls import set_run_in_parts as _set_run_in_parts
from dpsort.frontends.late_import import when_imported as _when_imported
from dpsort.introspection import explain, warmup
from dpsort.patching import patch
from dpsort.plans.plan import Plan
from dpsort.results import KeysAndValues, ValuesAndIndices
from dpsort.selection import kth_value, top_k
from dpsort.sorting import argsort, lexsort, sort, sort_by_key, sort_with_indices
from dpsort.statistics import argpartition, median, partition, quantile, unique
from dpsort.tables import group_by, isin, rankdata, searchsorted

__version__ = "0.2.0"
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
    "group_by",
    "isin",
    "kth_value",
    "lexsort",
    "median",
    "moe",
    "partition",
    "patch",
    "quantile",
    "rankdata",
    "sampling",
    "searchsorted",
    "sort",
    "sort_by_key",
    "sort_with_indices",
    "top_k",
    "unique",
    "warmup",
]


def __dir__() -> list[str]:
    """`statistics` is not in `__all__`, where a star import would hide Python's module of that name."""
    return [*__all__, "statistics", "__version__"]


_set_run_in_parts(_out_of_core.run_in_parts)
# The driver's variables also reach other OpenCL libraries and child processes, so only a program with SYCL gets them.
_when_imported("dpctl", _cpu_driver.prepare)
_when_imported("torch", _cpu_driver.prepare_if_sycl_is_loaded)
# A saved program may name its operators before any call does.
_when_imported("torch", lambda: _import_module("dpsort.frontends.torch"))
