"""Ranges and NumPy's arrays in place of lists, the limits on those, and subclasses of ndarray."""

import numpy as np
import pytest

import dpsort
from dpsort import ArraySpec
from dpsort.engine.definition import MOST_LISTED
from tests.statistics.checks import stable_partition
from tests.support.planning import H100
from tests.support.recording_gpu import RecordingGpu
from tests.support.reference import assert_same_bits

X = np.random.default_rng(0).permutation(66).astype(np.float32).reshape(2, 3, 11)
INTEGERS = {"range": range(0, 3, 2), "array": np.array([0, 2]), "bytes": np.array([2, 0], np.uint8)}


@pytest.mark.parametrize("form", INTEGERS)
def test_kth_and_axis(place, form):
    x = place.put(X)
    assert_same_bits(place.get(dpsort.argpartition(x, INTEGERS[form])), stable_partition(X, [0, 2]))
    assert_same_bits(place.get(dpsort.median(x, axis=INTEGERS[form])), np.median(X, axis=(0, 2)))


@pytest.mark.parametrize(
    ("q", "meant"),
    [
        (range(2), [0, 1]),
        (np.array([0, 1]), [0, 1]),
        (np.array([0.1, 0.7]), [0.1, 0.7]),
        (np.array(0.7), 0.7),
        (np.array([0.1, 0.7, 0.9], np.float32), [0.1, 0.7, 0.9]),
        (list(np.array([0.1, 0.7, 0.9], np.float16)), [0.1, 0.7, 0.9]),
        (np.float32(0.7), 0.7),
    ],
    ids=repr,
)
def test_q(place, q, meant):
    found = dpsort.quantile(place.put(X), q, axis=2, interpolation="lower")
    assert_same_bits(place.get(found), np.quantile(X, meant, axis=2, method="lower"))


def test_an_array_that_has_changed_is_read_again(device):
    x, kth = device.put(X), np.array([1, 2])
    for place in (2, 2, 2, 7):
        kth[1] = place
        assert_same_bits(device.get(dpsort.argpartition(x, kth)), stable_partition(X, kth))


def test_other_options_as_arrays():
    keys = ArraySpec((2, 99), "int32", H100)
    for function, name, value in [
        (dpsort.sort, "axis", 0),
        (dpsort.sort, "bits", [3, 9]),
        (dpsort.top_k, "k", 5),
        (dpsort.lexsort, "descending", [True, False]),
    ]:
        found, expected = (dpsort.explain(function, keys, **{name: each}) for each in (np.array(value), value))
        assert found == expected


def test_to_warmup_such_a_range_is_a_list_too():
    by_range, by_list = RecordingGpu(H100), RecordingGpu(H100)
    for gpu, form in ((by_range, range), (by_list, lambda *bounds: list(range(*bounds)))):
        dpsort.warmup(dpsort.partition, ArraySpec((range(50, 60),), "float32", gpu), form(1, 4))
        dpsort.warmup(dpsort.quantile, ArraySpec((9, 9), "float32", gpu), form(2), axis=form(2))
    assert by_range.compiled == by_list.compiled != []


@pytest.mark.usefixtures("device")
def test_under_jit():
    jax = pytest.importorskip("jax")
    x, tenths = jax.numpy.arange(11.0), np.array([0.1, 0.7, 0.9], np.float32)
    lower = jax.jit(lambda x, q: dpsort.quantile(x, q, axis=range(1), interpolation="lower"))
    assert (lower(x, 0.7).tolist(), lower(x, tenths).tolist()) == (7, [1, 7, 9])
    assert jax.jit(lambda x: dpsort.quantile(x, tenths, axis=np.array([0])))(x).tolist() == [1, 7, 9]
    assert jax.vmap(lambda item: dpsort.median(item, axis=0))(x).tolist() == x.tolist()


@pytest.mark.usefixtures("device")
def test_when_pytorch_records_or_compiles():
    torch = pytest.importorskip("torch")
    x = torch.arange(11.0, requires_grad=True)
    assert dpsort.quantile(x, np.array([0.1, 0.7], np.float32), axis=np.array([0])).tolist() == [1, 7]
    compiled = torch.compile(lambda x: dpsort.quantile(x, range(2), axis=range(1)), backend="eager", fullgraph=True)
    assert compiled(x).tolist() == [0, 10]


@pytest.mark.parametrize("many", [range(10**6), range(10**30), np.zeros(10**6, int), [0] * (MOST_LISTED + 1)], ids=type)
def test_too_long_a_sequence_is_refused_before_planning(many):
    x = ArraySpec((10**7,), "float32", H100)
    with pytest.raises(ValueError, match=r"kth has too many numbers: a sequence may hold up to 131072$"):
        dpsort.explain(dpsort.partition, x, many)
    with pytest.raises(ValueError, match="up to 131072; pass more as an array"):
        dpsort.explain(dpsort.quantile, x, many)


def test_many_places_from_both_ends(device):
    x = np.random.default_rng(0).permutation(9000).astype(np.float32)
    kth = [*range(-9000, 0, 7), *range(0, 9000, 5)]
    assert_same_bits(device.get(dpsort.argpartition(device.put(x), kth)), stable_partition(x, kth))


def test_lexsort_of_too_many_keys_is_refused_before_planning():
    with pytest.raises(ValueError, match=r"shape \(1000000, 3\); .* up to 4096 .* pass its transpose"):
        dpsort.explain(dpsort.lexsort, ArraySpec((10**6, 3), "float32", H100))
    with pytest.raises(ValueError, match="keys holds 4097 arrays; up to 4096"):
        dpsort.explain(dpsort.lexsort, [ArraySpec((3,), "float32", H100)] * 4097)


@pytest.mark.parametrize("hook", ["__array_function__", "__array_ufunc__", "sort", "argpartition"])
def test_a_subclass_that_changes_numpys_functions_is_refused(hook):
    """astropy's Masked and Quantity define the first two."""
    x = np.array([4.0, 900, 6, 800, 700])
    masked = x.view(type("Masked", (np.ndarray,), {hook: lambda *_: NotImplemented}))
    for name, call in {
        "x": lambda: dpsort.median(masked),
        "q": lambda: dpsort.quantile(x, masked),
        "values": lambda: dpsort.sort_by_key(x, masked),
        "out": lambda: dpsort.sort(x, out=masked),
    }.items():
        with pytest.raises(TypeError, match=f"{name} must be .*Masked, which changes what NumPy's functions do"):
            call()
    with pytest.raises(TypeError, match="kth must be an integer"):
        dpsort.explain(dpsort.partition, ArraySpec((9,), "float32", H100), np.ma.array([1, 2], mask=[0, 1]))


@pytest.mark.usefixtures("device")
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_harmless_subclasses_are_taken(tmp_path):
    mapped = np.memmap(tmp_path / "keys", np.float32, "w+", shape=(1, 3))
    mapped[:] = 3, 1, 2
    for x in (mapped, mapped.view(np.recarray), np.matrix(mapped)):
        assert dpsort.sort(x).tolist() == [[1, 2, 3]]
