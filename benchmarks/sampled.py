"""Where a selection or a sort samples a row when its samples aren't salted, for inputs that are built to mislead it.

Each function mirrors a kernel's. A test of events fails if they part, since such an input then misleads nothing.
"""

from typing import Any

import numpy as np

from dpsort.plans.plan import Plan

_WORD = 2**32
_MOST_STRATUM_BITS = 8
_LOADS = 4


def places_of_strata(length: int, bits: int) -> Any:
    """Sampler of sycl/core/sample.hpp."""
    strata = np.arange(1 << bits, dtype=np.uint64)
    return ((strata * length >> bits) + (_jitter(strata) * (length >> bits) >> 32)).astype(np.int64)


def places_for_sets(length: int, k: int, threads: int, sets: int) -> Any:
    """Threshold of sycl/select/threshold.hpp."""
    set_size = min(max(min(length // (2 * k), length // sets), 1), _LOADS * threads // sets)
    bits = (sets * set_size).bit_length() - 1
    run_bits = max(bits - _MOST_STRATUM_BITS, 0)
    runs = places_of_strata(length >> run_bits, bits - run_bits)
    return ((runs[:, None] << run_bits) + np.arange(1 << run_bits)).ravel()


def places_for(plan: Plan, length: int, k: int) -> Any:
    """For a plan that looks for item number k, from 1, of rows of that length."""
    for launch in plan.launches:
        if launch.kernel.name == "GridGuess":
            return places_of_strata(length, int(launch.words[launch.fields.index("sample_bits")]))  # type: ignore[arg-type]
        if launch.kernel.name in ("RowSelect", "RowStatistics", "Sample"):
            policy = launch.kernel.parameters[1]
            return places_for_sets(length, k, policy.threads, policy.sets)
    raise ValueError(f"the path {plan.path} takes no sample")


def places_for_splitters(plan: Plan, length: int) -> Any:
    """SegmentSample of sycl/sort/partition/splitter_rules.hpp, in a GPU's first partition pass over one row."""
    launch = plan.launches[0]
    if launch.kernel.name != "SelectSplitters":
        raise ValueError(f"the path {plan.path} takes no sample")
    _, bits, threads, items = launch.kernel.parameters
    keys_per_sample = int(launch.words[launch.fields.index("keys_per_sample")])  # type: ignore[arg-type]
    size = min(max(length // keys_per_sample >> bits, 2), threads * items >> bits) << bits
    strata, stratum = np.arange(size, dtype=np.uint64), (_WORD - 1) // size
    return ((strata * stratum + (_jitter(strata) * stratum >> 32)) * length >> 32).astype(np.int64)


def _jitter(strata: Any) -> Any:
    return (strata**2 + 1) * 0x9E3779B1 % _WORD
