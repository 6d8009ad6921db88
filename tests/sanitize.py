"""Runs each sort and selection kernel once on small inputs, for compute-sanitizer to watch."""

from dataclasses import replace

import numpy as np

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.tuning import forced
from tests.select.checks import LONGEST_ROW, check_kth_value, check_top_k, hints_for, small_tuning
from tests.sort.checks import METHODS, SMALL_GPU, check_sort, check_sort_by_key, check_sort_with_indices
from tests.support.places import CupyPlace


def sort_everything(place):
    for method, length in zip(METHODS, (40_001, 3001), strict=True):
        check_sort(place, generate("uniform", length, "uint32"), method=method)
        check_sort_with_indices(place, generate("nans_and_zeros", (length, 2), "float32"), axis=0, method=method)
        check_sort_by_key(
            place, generate("zipf", length, "uint64"), generate("normal", length, "float16"), method=method
        )
    x = place.put(generate("uniform", 3001, "uint8"))
    dpsort.sort_by_key(x, (x, x), method="onesweep")
    with forced(replace(SMALL_GPU, tile_order="reverse", patience=0, narrow_count_limit=0)):
        check_sort_with_indices(place, generate("uniform", 2000, "uint16"), method="onesweep")


def select_everything(place):
    names = ("normal", "all_equal", "nans_and_zeros")
    for path, length in LONGEST_ROW.items():
        x = np.stack([generate(name, length, "float32") for name in names])
        with small_tuning():
            check_top_k(place, x, 200, hint=hints_for(x, 1, 1).repeat(200, axis=1), method=path)
            check_top_k(place, x, 250, lengths=np.array([length, 100, 400]), sorted=True, method=path)
            check_kth_value(place, x, 200, method=path)
            if path != "subgroup":
                check_top_k(place, x, 3000, method=path)
    check_top_k(place, generate("normal", (2, 30_001), "float32"), 2048, sorted=True)


if __name__ == "__main__":
    import cupy

    cupy.cuda.set_allocator(None)  # A pool's slack would hide stray accesses.
    sort_everything(CupyPlace())
    select_everything(CupyPlace())
    print("all results are exact")
