"""After `warmup` of a range, no size in it compiles."""

import numpy as np
import pytest

import dpsort
from dpsort import ArraySpec, moe
from dpsort.engine.family import Family
from tests.support.planning import H100
from tests.support.recording_gpu import RecordingGpu

CALLS = {
    "argsort": lambda n, on: (dpsort.argsort, ArraySpec((n,), "float32", on)),
    "sort_by_key": lambda n, on: (dpsort.sort_by_key, ArraySpec((n,), "int64", on), ArraySpec((n,), np.int32, on)),
    "rows": lambda n, on: (dpsort.top_k, ArraySpec((n, 70_688), "bfloat16", on), 2048),
    "k": lambda n, on: (dpsort.top_k, ArraySpec((3, 2**30), "float32", on), n),
    "route": lambda n, on: (moe.route, ArraySpec((n, 256), "float32", on), 8),
}


def assert_nothing_compiles(name, whole, sizes):
    gpu = RecordingGpu(H100)
    dpsort.warmup(*CALLS[name](whole, gpu))
    compiled = list(gpu.compiled)
    for size in sizes:
        dpsort.warmup(*CALLS[name](size, gpu))
    assert gpu.compiled == compiled != []


@pytest.mark.parametrize("name", CALLS)
def test_no_size_in_a_range_compiles(name):
    sizes = np.exp2(np.random.default_rng(0).uniform(0, 30, 10_000)).astype(int).tolist()
    assert_nothing_compiles(name, range(1, 2**30 + 1), [*range(1, 2000), *sizes, 2**30])


@pytest.mark.exhaustive
def test_nor_does_any_single_length_of_a_shorter_range():
    assert_nothing_compiles("argsort", range(1, 1_200_000), range(1, 1_200_000))


def test_a_description_prepares_for_real_arrays(place, monkeypatch, caplog):
    selector = "cuda" if place.backend == "cuda" else "cpu"
    dpsort.warmup(dpsort.top_k, ArraySpec((range(1, 40), 999), "float32", selector), 7)
    arrays = [place.put(np.zeros((rows, 999), np.float32)) for rows in (2, 17, 39)]
    monkeypatch.setattr("dpsort.backends.device.Device._compile_all", lambda *_: pytest.fail("compiled"))
    if place.name != "numpy":  # Host arrays are planned for as dense copies.
        monkeypatch.setattr(Family, "prepare", lambda *_: pytest.fail("planned"))
    for x in arrays:
        assert place.get(dpsort.top_k(x, 7).indices)[-1].tolist() == list(range(7))


def test_a_description_given_as_out_too_is_sorted_in_place():
    gpu = RecordingGpu(H100)
    keys, other = (ArraySpec((1 << 25,), "uint8", gpu) for _ in range(2))
    passes = [len(dpsort.explain(dpsort.sort, keys, out=out, method="onesweep").launches) for out in (other, keys)]
    assert passes[1] == passes[0] + 1


def test_bad_descriptions():
    spec = ArraySpec((range(1, 9),), "float32", H100)
    for action, error, message in [
        (lambda: ArraySpec(9, "float32"), TypeError, "shape must be a tuple of integers and ranges"),
        (lambda: ArraySpec((range(-1, 9),), "float32"), ValueError, "no negative size"),
        (lambda: ArraySpec((9,), "floaty"), TypeError, "dtype must name a type"),
        (lambda: ArraySpec((9,), "float32", 0), TypeError, "device must be a string"),
        (lambda: dpsort.explain(dpsort.sort, spec), TypeError, "only warmup takes a range"),
        (lambda: dpsort.sort(ArraySpec((9,), "float32", H100)), TypeError, "an ArraySpec has no contents"),
        (lambda: dpsort.sort(same := ArraySpec((9,), "float32", H100), out=same), TypeError, "has no contents"),
        (lambda: dpsort.warmup(dpsort.top_k, spec, range(2)), ValueError, "one range of sizes"),
        (lambda: dpsort.warmup(dpsort.top_k, spec, 2), ValueError, "k must be from 0 to 1"),
        (lambda: dpsort.warmup(dpsort.sort, ArraySpec((9,), "float32", "abacus")), ValueError, "names no device"),
    ]:
        with pytest.raises(error, match=message):
            action()
