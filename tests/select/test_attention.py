"""decode_top_k and prefill_top_k."""

import runpy

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.attention import decode_top_k, prefill_top_k
from tests.select.checks import LONGEST_ROW, each_path, expected_indices, hints_for, index_order, small_tuning
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits, take
from tests.support.streams import capture

K = 200


def assert_selected(indices, logits, sorted, **bounds):
    wanted = expected_indices(logits, indices.shape[1], by_index=sorted is not True, **bounds).astype(np.int32)
    if sorted is False:
        is_whole_row = wanted[:, -1] < 0
        assert_same_bits(indices[is_whole_row], wanted[is_whole_row])
        indices = take(indices, index_order(indices))
    assert_same_bits(indices, wanted)


def decode_ends(seq_lens, next_n):
    return [int(length) - next_n + token + 1 for length in seq_lens for token in range(next_n)]


@each_path
@pytest.mark.parametrize("next_n", [1, 2, 3])
@pytest.mark.compiled_together
def test_decode(device, path, next_n):
    n = LONGEST_ROW[path]
    seq_lens = np.array([-(2**31), 0, 1, 2, K, K + 1, 513, n // 2, n, n + 1, 2**31 - 1], np.int32)
    logits = generate("nans_and_zeros", (len(seq_lens) * next_n, n), "float32")
    per_row, model = hints_for(logits, K, 0.9), np.empty((len(logits), K), np.int32)
    for sorted, previous in [(False, None), (False, per_row), (True, per_row[::next_n]), ("index", per_row[:, :7])]:
        options = {"next_n": next_n, "previous": previous, "sorted": sorted, "method": path}
        with small_tuning():
            (indices,) = call_guarded(device, decode_top_k, [logits, seq_lens, K], [model], **options)
        assert_selected(indices, logits, sorted, ends=decode_ends(seq_lens, next_n))


@each_path
@pytest.mark.parametrize("sorted", [False, True, "index"])
@pytest.mark.exhaustive_for("team")
def test_prefill(device, path, sorted):
    n = LONGEST_ROW[path]
    starts, ends = np.array(
        [(0, n), (1, n - 2), (-5, 300), (7, 7), (9, 3), (n - 5, n + 99), (n + 1, n + 9), (3, 3 + K)]
    ).T
    logits, model = generate("normal", (len(starts), n), "float32"), np.empty((len(starts), K), np.int32)
    with small_tuning():
        (indices,) = call_guarded(device, prefill_top_k, [logits, starts, ends, K], [model], sorted=sorted, method=path)
    assert_selected(indices, logits, sorted, starts=starts, ends=ends)


@pytest.mark.parametrize("columns", [0, 30])
@pytest.mark.parametrize("sorted", [False, True])
def test_k_past_the_columns(place, columns, sorted):
    logits, seq_lens = generate("normal", (2, columns), "float32"), np.array([99, 4])
    indices = decode_top_k(place.put(logits), place.put(seq_lens), 2048, sorted=sorted)
    assert_selected(place.get(indices), logits, sorted, ends=seq_lens)


@pytest.mark.parametrize("path", ["gvr", "team", "split_gvr"])
def test_previous_may_overlap_out(place, path):
    logits, seq_lens = generate("normal", (6, 9001), "float32"), np.array([9001, 5000, 7000])
    for rows_of_previous in (slice(0, 6), slice(1, 4)):
        out = place.put(hints_for(logits, K, 0.5))
        with small_tuning():
            arguments = place.put(logits), place.put(seq_lens), K
            decode_top_k(*arguments, next_n=2, previous=out[rows_of_previous], out=out, method=path)
        assert_selected(place.get(out), logits, False, ends=decode_ends(seq_lens, 2))


@pytest.mark.only("cupy", "torch")
@pytest.mark.parametrize("sorted", [False, True])
@pytest.mark.parametrize("path", ["auto", "radix", "split_gvr"])
def test_graph_replays_on_new_logits_lengths_and_hints(place, path, sorted):
    logits, seq_lens = place.put(np.zeros((4, 50_000), np.float32)), place.put(np.zeros(4, np.int32))
    previous = place.put(np.zeros((4, 2048), np.int32))
    options = {"previous": previous, "sorted": sorted, "method": path}
    dpsort.warmup(decode_top_k, logits, seq_lens, 2048, **options)
    result, replay = capture(place, lambda: decode_top_k(logits, seq_lens, 2048, **options))
    for step, name in enumerate(["normal", "all_equal", "sorted", "normal"]):
        scores, lengths = generate(name, (4, 50_000), "float32", step), np.roll([50_000, 100, 5000, 30_001], step)
        logits[...], seq_lens[...] = place.put(scores), place.put(lengths.astype(np.int32))
        replay()
        assert_selected(place.get(result), scores, sorted, ends=lengths)
        previous[...] = result


def test_bad_arguments():
    logits, three = np.zeros((6, 9), np.float32), np.zeros(3, np.int32)
    for call, message in [
        (lambda: decode_top_k(logits[0], three, 2), r"logits has shape \(9,\); it must be \[rows, columns\]"),
        (lambda: decode_top_k(logits, three, 2), r"seq_lens has shape \(3,\); it must have shape \(6,\)"),
        (lambda: decode_top_k(logits, three, 2, next_n=4), "multiple of next_n, 4"),
        (lambda: decode_top_k(logits, three, 2, next_n=0), "next_n must be from 1"),
        (lambda: decode_top_k(logits, three, -1, next_n=2), "k must be at least 0"),
        (lambda: decode_top_k(logits, three, 2, next_n=2, previous=three), r"\(6, any\) or \(3, any\)"),
        (lambda: prefill_top_k(logits, three, three, 2), r"starts has shape \(3,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_the_decode_loop_example(capsys):
    runpy.run_path("docs/examples/decode_loop.py", run_name="__main__")
    assert capsys.readouterr().out.count("exact: True") == 8
