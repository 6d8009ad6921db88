"""Sorting what programs sort: the keys of workloads.py, against CUB and PyTorch."""

import functools
from collections.abc import Iterator
from functools import partial
from typing import Any

import dpsort
from benchmarks.comparisons import beside_cub, beside_torch
from benchmarks.inputs import rotated
from benchmarks.peers import cub
from benchmarks.report import Case, Row
from benchmarks.timing import cuda_time, rotation_count
from benchmarks.workloads import FURTHER, HELD_OUT, KEYS_ALONE, SUITE, WITH_INDICES, Workload


def cuda_cases() -> Iterator[Case]:
    has_cub = cub.is_available("cub_sort")
    for group, workloads, lengths in (
        ("suite", SUITE, "lengths"),
        ("other lengths", SUITE, "other_lengths"),
        ("further", FURTHER, "lengths"),
        ("held out", HELD_OUT, "lengths"),
    ):
        for name, workload in workloads.items():
            key_bits = 8 * workload.keys(1000).itemsize
            for length in getattr(workload, lengths):
                work = f"{length:,} {name}"
                if has_cub:
                    sets = (f"pairs, {group}", *_sets_by_size(key_bits, length))
                    yield Case(f"pairs, {group}: {work}", partial(pairs, workload, length), mean_of=sets)
                yield Case(f"indices, {group}: {work}", partial(indices, workload, length), mean_of="indices")
    for name, workload in KEYS_ALONE.items() if has_cub else ():
        yield Case(f"keys alone: {workload.lengths[0]:,} {name}", partial(keys_alone, workload))
    for name, workload in WITH_INDICES.items():
        yield Case(f"indices: {workload.lengths[0]:,} int64, {name}", partial(indices, workload, workload.lengths[0]))
    yield Case("rows: 2,048 x 8,000, half zeros", partial(rows_with_a_common_key, 0.5, 0.0))
    yield Case("rows: 2,048 x 8,000, 99% -inf", partial(rows_with_a_common_key, 0.99, -float("inf")))


def _sets_by_size(key_bits: int, length: int) -> list[str]:
    sets = [f"{key_bits}-bit pairs"]
    if key_bits == 32 and length >= 400_000:
        sets.append("32-bit pairs, 0.4M to 8M" if length <= 8_000_000 else "32-bit pairs, above 8M")
    return sets


@functools.lru_cache(maxsize=1)
def copies_of(workload: Workload, length: int) -> list[Any]:
    """Enough to pass the L2 together."""
    import cupy
    import torch

    torch.cuda.empty_cache()
    keys = torch.from_dlpack(workload.keys(length, xp=cupy))
    copies = [keys.clone() for _ in range(rotation_count(keys.nbytes))]
    cupy.get_default_memory_pool().free_all_blocks()
    return copies


def pairs(workload: Workload, length: int) -> Row:
    import torch

    values = torch.arange(length, dtype=torch.int32, device="cuda")
    return beside_cub([(keys, values.clone()) for keys in copies_of(workload, length)], workload.bits)


def keys_alone(workload: Workload) -> Row:
    return beside_cub([(keys,) for keys in copies_of(workload, workload.lengths[0])])


def indices(workload: Workload, length: int) -> Row:
    """`torch.sort` takes no range of bits, so neither side is told one. Nor does it take uint32."""
    import torch

    inputs = [keys.view(torch.int32) if keys.dtype == torch.uint32 else keys for keys in copies_of(workload, length)]
    return beside_torch(dpsort.sort_with_indices, inputs)


def rows_with_a_common_key(share: float, key: float) -> Row:
    import torch

    normal = rotated("normal", (2048, 8000), "float32")
    row = beside_torch(dpsort.sort_with_indices, [x.masked_fill(torch.rand_like(x) < share, key) for x in normal])
    return row._replace(peers={"normal rows": cuda_time([partial(dpsort.sort_with_indices, x) for x in normal])})
