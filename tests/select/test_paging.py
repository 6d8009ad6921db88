"""Page tables, offsets, compression and per-row lengths in the attention functions."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.attention import decode_top_k, prefill_top_k
from tests.select.checks import LONGEST_ROW, expected_indices, small_tuning
from tests.support.calling import call_guarded
from tests.support.planning import H100, Shaped, plan_on
from tests.support.reference import assert_same_bits

K, PAGE = 200, 48
# One for each kernel that writes winners. `on_chip` and `radix` share that of `gvr`, and `split_radix` `split_gvr`'s.
each_path = pytest.mark.parametrize(
    "path",
    [
        "serial",
        *(pytest.param(each, marks=pytest.mark.exhaustive) for each in ("subgroup", "team", "gvr", "split_gvr")),
    ],
)
each_order = pytest.mark.parametrize("sorted", [False, True, "index"])


def assert_mapped(found, positions, mapping, sorted):
    wanted = np.array([[mapping(r, i) if i >= 0 else -1 for i in row] for r, row in enumerate(positions)], np.int32)
    assert_same_bits(found < 0 if sorted is False else found, wanted < 0 if sorted is False else wanted)
    assert_same_bits(np.sort(found), np.sort(wanted))


def check_paged_prefill(place, path, sorted):
    n = LONGEST_ROW[path]
    table = np.random.default_rng(0).permutation(3 * (n // PAGE)).astype(np.uint16).reshape(3, -1)
    starts, ends, requests = np.array([(0, n, 2), (5, n, 0), (9, 50, 1), (0, n, 3), (0, n, -1), (7, n // 2, 2)]).T
    logits, model = generate("nans_and_zeros", (6, n), "float32"), np.empty((6, K), np.int32)
    options = {"page_table": table, "page_size": PAGE, "requests": requests, "sorted": sorted, "method": path}
    with small_tuning():
        (found,) = call_guarded(place, prefill_top_k, [logits, starts, ends, K], [model], **options)
    ends = np.where((requests < 0) | (requests > 2), 0, np.minimum(ends, starts + table.shape[1] * PAGE))
    positions = expected_indices(logits, K, starts=starts, ends=ends, by_index=sorted is not True)
    assert_mapped(found, positions, lambda r, i: int(table[requests[r], i // PAGE]) * PAGE + i % PAGE, sorted)


@each_path
@each_order
@pytest.mark.compiled_together
def test_prefill_through_a_table(device, path, sorted):
    check_paged_prefill(device, path, sorted)


@each_order
@pytest.mark.compiled_together
def test_prefill_with_offsets(device, sorted):
    starts, ends, offsets = np.array([(0, 9001, 10**9), (5, 100, 0), (4000, 9000, 3)]).T
    logits, model = generate("normal", (3, 9001), "float32"), np.empty((3, K), np.int32)
    options = {"offsets": offsets, "sorted": sorted}
    with small_tuning():
        (found,) = call_guarded(device, prefill_top_k, [logits, starts, ends, K], [model], **options)
    positions = expected_indices(logits, K, starts=starts, ends=ends, by_index=sorted is not True)
    assert_mapped(found, positions, lambda r, i: i + offsets[r], sorted)


@each_order
@pytest.mark.parametrize("has_own_lengths", [False, True])
@pytest.mark.compiled_together
def test_decode_compressed_through_a_strided_table(place, sorted, has_own_lengths):
    seq_lens = np.array([-7, 2, 402, 9000, 2**31 - 1, 500], np.int32)
    lengths = seq_lens[:, None] - np.array([1, 0], np.int32)
    logits, model = generate("normal", (12, 3000), "float32"), np.empty((12, K), np.int32)
    table = np.random.default_rng(1).permutation(600).astype(np.int32).reshape(5, 120)[:, ::2]  # None for the last.
    options = {"next_n": 2, "compress_ratio": 4, "page_table": table, "page_size": PAGE, "sorted": sorted}
    given = lengths[:, ::-1] if has_own_lengths else seq_lens
    (found,) = call_guarded(place, decode_top_k, [logits, given.copy(), K], [model], **options)
    ends = np.minimum((given if has_own_lengths else lengths).ravel() // 4, 60 * PAGE) * (np.arange(12) < 10)
    assert ends[4:6].tolist() == [100, 100]
    positions = expected_indices(logits, K, ends=ends, by_index=sorted is not True)
    assert_mapped(found, positions, lambda r, i: table[r // 2, i // PAGE] * PAGE + i % PAGE, sorted)


def check_table_in_a_cluster(place):
    """The rows end before, at and past the end of the copy."""
    lengths = np.array([1000, 64 * PAGE, 64 * PAGE + 1, 4000, 8000], np.int32)
    logits, model = generate("normal", (len(lengths), 8000), "float32"), np.empty((len(lengths), K), np.int32)
    logits[np.arange(len(lengths)), lengths - 1] = 9
    table = np.random.default_rng(0).permutation(len(lengths) * 170).astype(np.int32).reshape(len(lengths), -1) - 5
    options = {"page_table": table, "page_size": PAGE, "method": "team"}
    with small_tuning(near_pages=64):
        (found,) = call_guarded(place, decode_top_k, [logits, lengths, K], [model], **options)
    positions = expected_indices(logits, K, ends=lengths)
    wanted = np.take_along_axis(table, positions // PAGE, 1) * PAGE + positions % PAGE
    assert_same_bits(np.sort(found), np.sort(wanted).astype(np.int32))


@pytest.mark.exhaustive
def test_a_cluster_reads_the_start_of_a_table_from_its_copy(device):
    check_table_in_a_cluster(device)


@pytest.mark.compiled_together
def test_padding_is_not_looked_up(place):
    logits, length, table = map(place.put, (np.array([[1, 3, 2]], np.float32), np.array([3]), np.array([[70, 50, 60]])))
    assert place.get(decode_top_k(logits, length, 4, page_table=table)).tolist() == [[70, 50, 60, -1]]
    assert place.get(decode_top_k(logits, length, 4, page_table=table[:, :0])).tolist() == [[-1] * 4]


@each_order
def test_a_table_costs_no_launch(sorted):
    arguments = decode_top_k, Shaped((64, 70_688), "float32"), Shaped((64,), "int32"), 2048
    paging = {"page_table": Shaped((64, 1105), "int32"), "page_size": 64, "compress_ratio": 4}
    assert len(plan_on(H100, *arguments, sorted=sorted, **paging).launches) == 1


def test_bad_arguments():
    logits, two, table = np.zeros((2, 9), np.float32), np.zeros(2, np.int32), np.zeros((2, 3), np.int32)
    for function, options, error, message in [
        (decode_top_k, {"compress_ratio": 0}, ValueError, "compress_ratio must be from 1"),
        (decode_top_k, {"page_table": two}, ValueError, r"page_table has shape \(2,\); .* \(any, any\)"),
        (decode_top_k, {"page_table": logits}, TypeError, "page_table has dtype float32"),
        (decode_top_k, {"page_table": table, "page_size": 0}, ValueError, "page_size must be from 1"),
        (decode_top_k, {"page_size": 64}, ValueError, "page_size is 64, but page_table is None"),
        (prefill_top_k, {"page_table": table, "offsets": two}, ValueError, "offsets and page_table are both given"),
        (prefill_top_k, {"requests": two}, ValueError, "requests is given, but page_table is None"),
        (prefill_top_k, {"offsets": two[:1]}, ValueError, r"offsets has shape \(1,\)"),
    ]:
        with pytest.raises(error, match=message):
            dpsort.explain(function, logits, *[two] * (1 + (function is prefill_top_k)), 2, **options)
