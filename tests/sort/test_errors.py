"""Bad arguments raise before anything is launched."""

import numpy as np
import pytest

import dpsort
from tests.support.places import JUNK
from tests.support.planning import H100, Shaped, plan_on

X = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"axis": 2}, np.exceptions.AxisError, "axis 2"),
        ({"axis": -3}, np.exceptions.AxisError, "axis -3"),
        ({"axis": 1.0}, TypeError, "axis must be an integer, got 1.0"),
        ({"axis": True}, TypeError, "axis must be an integer"),
        ({"axis": [1]}, TypeError, r"axis must be an integer, got \[1\]"),
        ({"descending": "yes"}, TypeError, "descending must be True or False, got 'yes'"),
        ({"stable": 1}, TypeError, "stable must be True or False"),
        ({"nan": "first"}, ValueError, "nan must be one of 'last', 'largest', got 'first'"),
        ({"method": "quick"}, ValueError, "method must be one of 'auto', .* got 'quick'"),
        ({"bits": (0, 8)}, TypeError, "bits needs integer keys, but x has dtype float32"),
        ({"bits": 8}, TypeError, "bits must be a pair"),
        ({"index_dtype": "int16"}, TypeError, "index_dtype must be int32 or int64, got 'int16'"),
        ({"index_dtype": None}, TypeError, "index_dtype must be int32 or int64"),
    ],
)
def test_bad_options(device, options, error, message):
    x, out = device.put(X), device.junk(X.shape, np.int64)
    dpsort.explain(dpsort.argsort, x, axis=1, out=out.array)  # A cached good call must not let a bad one through.
    with pytest.raises(error, match=message):
        dpsort.argsort(x, out=out.array, **options)
    assert (out.read().view(np.uint8) == JUNK).all()


@pytest.mark.parametrize("bits", [(-1, 4), (5, 4), (0, 33)])
def test_bits_out_of_range(device, bits):
    with pytest.raises(ValueError, match="0 <= begin <= end <= 32"):
        dpsort.sort(device.put(X.astype(np.uint32)), bits=bits)


@pytest.mark.parametrize("x", [[2, 1], None, np.ma.masked_array([2, 1])], ids=type)
def test_things_that_are_no_accepted_array(x):
    with pytest.raises(TypeError, match=r"x must be a dpnp\.ndarray, .* got"):
        dpsort.sort(x)


@pytest.mark.parametrize("dtype", ["U2", "V8", "longdouble", object])
def test_types_that_are_no_keys(dtype):
    with pytest.raises(TypeError, match="x has dtype"):
        dpsort.sort(np.zeros(3, dtype))


def test_bad_values(place):
    keys = place.put(X)
    with pytest.raises(ValueError, match=r"values\[1\] has shape \(4, 3\); it must have the shape of keys, \(3, 4\)"):
        dpsort.sort_by_key(keys, (keys, place.put(X.T)))
    with pytest.raises(TypeError, match="values must be a dpnp"):
        dpsort.sort_by_key(keys, [keys])
    with pytest.raises(ValueError, match=r"out\[1\] must be a tuple of 2 arrays"):
        dpsort.sort_by_key(keys, (keys, keys), out=(keys, (keys,)))
    with pytest.raises(TypeError, match="items of 17 bytes"):
        dpsort.sort_by_key(X, np.zeros(X.shape, "V17"))


def test_bad_out(place):
    x, flat = place.put(X), place.put(np.zeros(20, np.float32))
    with pytest.raises(ValueError, match=r"out has shape \(20,\); the result has shape \(3, 4\)"):
        dpsort.sort(x, out=flat)
    with pytest.raises(TypeError, match="out has dtype float32; the result has dtype int64"):
        dpsort.argsort(x, out=x)
    with pytest.raises(TypeError, match="out must be a pair"):
        dpsort.sort_with_indices(x, out=x)
    with pytest.raises(ValueError, match="out overlaps x"):
        dpsort.sort(flat[:10], out=flat[5:15])
    with pytest.raises(ValueError, match=r"out\[1\] overlaps out\[0\]"):
        dpsort.sort_by_key(flat[:5], flat[5:10], out=(flat[10:15], flat[10:15]))
    with pytest.raises(ValueError, match="share memory"):
        dpsort.sort(x, out=place.put(np.broadcast_to(X[0], X.shape)))


@pytest.mark.only("numpy", "usm")
def test_read_only_out(place):
    out = place.put(X)
    out.flags["W"] = False
    with pytest.raises(ValueError, match="out is read-only"):
        dpsort.sort(place.put(X), out=out)


def test_bad_workspace(place):
    memory = place.put(np.zeros(200_000, np.uint8))
    x = memory[:100]
    needed = dpsort.explain(dpsort.argsort, x, method="onesweep").scratch_bytes
    for workspace, error, message in [
        (memory[100 : 99 + needed], ValueError, f"has {needed - 1} bytes; this call needs {needed}"),
        (memory[100::2], ValueError, "must be contiguous"),
        (memory[99:], ValueError, "x overlaps workspace"),
        (place.put(X), TypeError, "workspace has dtype float32"),
    ]:
        with pytest.raises(error, match=message):
            dpsort.argsort(x, workspace=workspace, method="onesweep")


def test_mixed_libraries(device):
    with pytest.raises(TypeError, match=r"values is a NumPy array; it must be a .* array, as keys is"):
        dpsort.sort_by_key(device.put(X), X)


@pytest.mark.only("dpnp")
def test_different_queues(place):
    import dpctl
    import dpnp

    x = place.put(X)
    with pytest.raises(ValueError, match=r"out is on .* but must be with x"):
        dpsort.sort(x, out=dpnp.empty_like(x, sycl_queue=dpctl.SyclQueue(x.sycl_device)))


def test_int32_indices_that_cannot_hold_the_length():
    assert plan_on(H100, dpsort.argsort, Shaped((2**31,), "uint8"), index_dtype="int32").launches
    with pytest.raises(ValueError, match="int32 can't index a length of 2147483649"):
        plan_on(H100, dpsort.argsort, Shaped((2**31 + 1,), "uint8"), index_dtype="int32")


def test_a_path_that_cannot_serve_the_call(device):
    with pytest.raises(ValueError, match="method 'on_chip' sorts rows of up to"):
        dpsort.sort(device.put(np.zeros(200_000, np.float32)), method="on_chip")


def test_explain_takes_only_our_functions():
    with pytest.raises(TypeError, match="function must be one of dpsort's"):
        dpsort.explain(np.sort, X)


def test_unknown_host_device(monkeypatch):
    monkeypatch.setenv("DPSORT_DEVICE", "abacus")
    with pytest.raises(ValueError, match="DPSORT_DEVICE='abacus' names no device"):
        dpsort.sort(X)
