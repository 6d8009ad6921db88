"""Plans for NVIDIA GPUs, checked and compiled with no such device."""

import re

import pytest

import dpsort
from dpsort.backends.source import entries_of
from dpsort.dtypes import KEY_TYPES
from tests.support.nvrtc import assert_all_compile, resource_report
from tests.support.planning import H100, NVIDIA, RTX_4090, Shaped, plan_on

VALUE_TYPES = ("uint8", "uint16", "uint32", "uint64", "complex128")
SHAPES = [
    (1000,),
    (1 << 16,),
    (10**6 + 1,),
    (34 * 10**6,),
    (1 << 28,),
    (2**32 + 5,),
    (3000, 16_385),
    (3000, 32_769),
    (64, 131_072),
    (978, 17_153),
    (819, 20_481),
    (1638, 10_241),
    *((size << 20,) for size in (3, 5, 16, 64, 128, 1024, 2048)),
]


def size_of(dtype):
    return KEY_TYPES[dtype].size


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", ["uint8", "float16", "uint32", "float64"])
def test_scratch_stays_near_one_copy(shape, dtype):
    keys, index_size = Shaped(shape, dtype), 4 if shape[-1] <= 2**32 else 8
    count = shape[0] * (shape[1] if len(shape) > 1 else 1)
    for function, arguments, bytes_per_key in [
        (dpsort.sort, [keys], size_of(dtype)),
        (dpsort.sort_with_indices, [keys], size_of(dtype) + index_size),
        (dpsort.argsort, [keys], 2 * (size_of(dtype) + index_size)),
        *((dpsort.sort_by_key, [keys, Shaped(shape, each)], size_of(dtype) + size_of(each)) for each in VALUE_TYPES),
    ]:
        assert plan_on(H100, function, *arguments).scratch_bytes <= 1.1 * count * bytes_per_key + 2**20


@pytest.mark.parametrize("dtype", ["uint32", "float64"])
@pytest.mark.parametrize("count", [3, 2**10, 2**22])
def test_segments_add_only_a_copy_of_their_offsets(dtype, count):
    plan = plan_on(H100, dpsort.sort, Shaped((2**26,), dtype), segments=Shaped((count,), "int32"))
    assert plan.scratch_bytes <= 1.1 * 2**26 * size_of(dtype) + 2**20 + 4 * count


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float32", "int64", "float64"])
def test_up_to_two_million_keys_take_eight_launches_at_most(dtype):
    for length in [*(round(2 ** (step / 4)) for step in range(40, 84)), 1 << 21]:
        keys = Shaped((length,), dtype)
        calls = [(dpsort.sort,), (dpsort.sort_with_indices,), (dpsort.sort_by_key, Shaped((length,), "int32"))]
        for function, *values in calls:
            assert len(plan_on(H100, function, keys, *values).launches) <= 8, (function, length)


def test_an_argsort_of_any_length_up_to_a_billion_compiles_few_kernels():
    lengths = (round(2 ** (step / 8)) for step in range(30 * 8 + 1))
    assert len(entries_of(*(plan_on(H100, dpsort.argsort, Shaped((each,), "float32")) for each in lengths))) <= 24


@pytest.mark.parametrize(
    ("length", "dtype", "path"),
    [
        (400_000, "float32", "partition"),
        (2_000_000, "float32", "reduce_then_scan"),
        (12_000_000, "float32", "onesweep"),
        (30_000_000, "float32", "partition"),
        (30_000_000, "float16", "reduce_then_scan"),
        (2_000_000, "float64", "partition"),
    ],
)
def test_the_path_of_an_argsort(length, dtype, path):
    assert plan_on(H100, dpsort.argsort, Shaped((length,), dtype)).path == path


@pytest.mark.parametrize(("length", "tile_size"), [(45_000_000, 3456), (60_000_000, 4608)])
def test_small_buckets_get_the_tile_that_they_fill_best(length, tile_size):
    launches = plan_on(H100, dpsort.sort, Shaped((length,), "uint64")).launches
    threads, items = [each.kernel.parameters[-2:] for each in launches if each.kernel.name == "OnChipSort"][-1]
    assert threads * items == tile_size


@pytest.mark.exhaustive
@pytest.mark.parametrize(("facts", "architecture"), [(H100, 90), (RTX_4090, 80)], ids=["sm_90", "sm_80"])
def test_every_kernel_compiles_with_nvrtc(facts, architecture):
    def keys(dtype, *shape):
        return Shaped(shape or (1 << 20,), dtype)

    orders = ("bool", "int16", "float16", "uint32", "float32", "float64", "complex64")
    offsets = keys("int32", 1000)
    plans = [
        *(plan_on(facts, dpsort.sort, keys(dtype, length)) for dtype in orders for length in (50, 100)),
        *(plan_on(facts, dpsort.sort, keys(dtype), method="onesweep") for dtype in orders),
        *(plan_on(facts, dpsort.sort_by_key, keys("uint64"), keys(each), method="onesweep") for each in VALUE_TYPES),
        *(plan_on(facts, dpsort.sort_by_key, keys("uint8"), keys(each)) for each in VALUE_TYPES),
        plan_on(facts, dpsort.sort, keys("float32", 1 << 28), method="partition"),
        plan_on(facts, dpsort.argsort, keys("uint64"), segments=offsets, method="partition"),
        plan_on(facts, dpsort.sort, keys("int16"), method="counting"),
        plan_on(facts, dpsort.argsort, keys("uint8", 2**32 + 5)),
        plan_on(facts, dpsort.sort, keys("complex128", 13_000, 3), axis=0),
        plan_on(facts, dpsort.top_k, keys("complex128", 9), 3),
    ]
    assert_all_compile(entries_of(*plans), architecture)


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtypes", [["uint32"], ["uint32", "uint32"], ["float32", "uint32"], ["uint64"]], ids=str)
@pytest.mark.parametrize("method", ["onesweep", "reduce_then_scan"])
def test_the_main_sweeps_keep_their_keys_in_registers(dtypes, method):
    function = dpsort.sort if len(dtypes) == 1 else dpsort.sort_by_key
    sweep = entries_of(plan_on(H100, function, *(Shaped((1 << 28,), dtype) for dtype in dtypes), method=method))[-1]
    assert int(re.search(r"(\d+) bytes stack frame", resource_report(sweep, 90))[1]) == 0


def test_merging_is_refused_where_its_pieces_outgrow_local_memory():
    columns = Shaped((2299,), "float32"), Shaped((2299,), "complex128")
    with pytest.raises(ValueError, match="method 'merge' sorts narrower keys and values"):
        plan_on(NVIDIA[75], dpsort.sort_by_key, *columns, method="merge")
