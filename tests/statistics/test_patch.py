"""`patch`: what it changes, and that results and errors stay the library's. dpnp's own suites run under it too."""

import inspect
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort import arrays
from dpsort.arrays.numpy import LIBRARY as NUMPY

pytestmark = pytest.mark.xdist_group("statistics")


@pytest.fixture
def launches(monkeypatch):
    def watch(array):
        library, calls = arrays.library_of(array), []
        run = library.run
        monkeypatch.setattr(library, "run", lambda *given: calls.append(run(*given)))
        return calls

    return watch


@pytest.mark.only("dpnp")
def test_it_changes_only_what_it_names_until_the_last_undo(place):
    import dpnp

    def contents():
        return {(each, name): value for each in (dpnp, dpnp.tensor, dpnp.ndarray) for name, value in vars(each).items()}

    before, signature = contents(), inspect.signature(dpnp.unique)
    first = dpsort.patch(dpnp)
    with dpsort.patch(dpnp):
        patched = contents()
    changed = {name for (owner, name), value in patched.items() if value is not before.get((owner, name))}
    assert changed == {"sort", "argsort", "top_k", "partition", "searchsorted", "isin", "median", "nanmedian"} | {
        f"unique{each}" for each in ("", "_values", "_counts", "_inverse", "_all")
    }
    assert inspect.signature(dpnp.unique) == signature
    assert all(value is patched[key] for key, value in contents().items())
    first.undo(), first.undo()
    assert all(value is before[key] for key, value in contents().items())


@pytest.mark.only("dpnp")
def test_threads_apply_and_undo_it(place):
    import dpnp

    original = dpnp.median

    def work(_):
        with dpsort.patch(dpnp):
            return dpnp.median.__wrapped__ is original

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(2000)))
    assert dpnp.median is original


@pytest.mark.only("dpnp")
def test_methods_reach_dpsort_and_the_rest_is_traced(place, launches, monkeypatch, capsys):
    import dpnp

    x = place.put(np.array([[3, 1, 2], [3, 1, 2]], np.float32))
    calls = launches(x)
    monkeypatch.setenv("DPSORT_TRACE", "1")
    with dpsort.patch(dpnp):
        assert (x.argsort().tolist(), x.partition(1), x.sort(), len(calls)) == ([[1, 2, 0]] * 2, None, None, 3)
        assert (dpnp.unique(x, axis=0).tolist(), x[0].searchsorted(2).tolist(), len(calls)) == ([[1, 2, 3]], 1, 5)
        assert dpnp.median(x, overwrite_input=True) == 2
    assert "dpnp.median takes this call itself: dpsort stands in only for calls without out" in capsys.readouterr().err


@pytest.mark.only("dpnp")
def test_dpnps_searches_keep_their_promotion_memory_and_layout(place, launches):
    import dpnp

    a, v = (
        dpnp.asarray([3, 1, 2], dtype="int32", usm_type="shared"),
        dpnp.asarray([[0.5, 2], [3, 9]], usm_type="host").T,
    )
    sorter = dpnp.asarray([1, -1, 0])

    def outcomes():
        found = (dpnp.searchsorted(a, v, "right", sorter), dpnp.isin(v, a), *dpnp.tensor.unique_all(v.get_array()))
        return [(dpnp.asnumpy(each).tolist(), each.dtype, each.usm_type, each.flags.c_contiguous) for each in found]

    expected, calls = outcomes(), launches(a)
    with dpsort.patch(dpnp):
        assert (outcomes(), len(calls)) == (expected, 3)


def test_other_modules_are_refused():
    with pytest.raises(TypeError, match="library must be the module dpnp, cupy or torch"):
        dpsort.patch(np)


def _in_place(method, x, *arguments, **options):
    assert getattr(x, method)(*arguments, **options) is None
    return x


SERVED = {
    "sort": lambda xp, x: xp.sort(x, axis=0),
    "sort in place": lambda xp, x: _in_place("sort", x),
    "argsort": lambda xp, x: x.argsort(axis=None),
    "partition": lambda xp, x: _in_place("partition", x, 4)[:, 4],
    "argpartition": lambda xp, x: x.argpartition([2, -1], axis=0)[2],
    "lexsort": lambda xp, x: xp.lexsort(x),
    "unique": lambda xp, x: xp.unique(x[0].round(), return_counts=True)[1],
    "unique rows": lambda xp, x: xp.unique((x[:, :2] > 0).astype("int32"), axis=0),
    "searchsorted": lambda xp, x: xp.searchsorted(xp.asarray(np.linspace(-2, 2, 9)), x, "right"),
    "a sorter": lambda xp, x: xp.searchsorted(xp.asarray(np.float32([1, 0])), x, sorter=xp.asarray(np.array([1, 0]))),
    "isin": lambda xp, x: xp.isin(x, x[::2, :9], invert=True),
    "median": lambda xp, x: xp.median(x, axis=1, keepdims=True),
    "nanmedian": lambda xp, x: xp.nanmedian(x),
    "quantile": lambda xp, x: xp.quantile(x, [0.1, 0.5], axis=0),
    "a lower quantile": lambda xp, x: xp.quantile(x, 0.3, method="lower"),
    "tenths in float32": lambda xp, x: xp.quantile(x[0, :11], np.float32([0.1, 0.7, 0.9]), method="lower"),
    "percentile": lambda xp, x: xp.percentile(x, 30),
    "a stable argsort": lambda xp, x: xp.argsort(x, kind="stable"),
}
REFUSED = {
    "axis": lambda xp, x: x.sort(axis=2),
    "no axis in place": lambda xp, x: x.sort(axis=None),
    "kth": lambda xp, x: x.argpartition(99),
    "q": lambda xp, x: xp.quantile(x, 2.0),
    "a 0-d median's axis": lambda xp, x: xp.median(x[0, 0, ...], axis=0),
    "a 0-d quantile's axis": lambda xp, x: xp.quantile(x[0, 0, ...], 0.5, axis=0),
    "keys with two axes": lambda xp, x: xp.searchsorted(x, x),
    "keyword": lambda xp, x: xp.median(x, dim=0),
}


@pytest.fixture(params=["cupy", "a stand-in"])
def cupy(request):
    """The stand-in is NumPy, whose functions end in its arrays' methods as CuPy's do."""
    if request.param == "cupy":
        return pytest.importorskip("cupy")
    module, ndarray = types.ModuleType("cupy"), type("ndarray", (np.ndarray,), {})
    vars(module).update({name: getattr(np, name) for name in np.__all__}, ndarray=ndarray)
    module.sort = lambda x, axis: _in_place("sort", x.copy(), axis, None)
    module.argsort = lambda x, kind: x.argsort(axis=-1, kind=kind)
    module.asarray = lambda host: host.copy().view(ndarray)
    assert arrays.library_of(module.asarray(np.ones(1))) is NUMPY
    return module


@pytest.mark.parametrize("name", SERVED)
def test_cupys_results(cupy, name, launches):
    host = generate("normal", (7, 30), "float32")
    calls, expected = launches(cupy.asarray(host)), SERVED[name](cupy, cupy.asarray(host))
    with dpsort.patch(cupy):
        found = SERVED[name](cupy, cupy.asarray(host))
    assert (len(calls), found.dtype, found.shape) == (1, expected.dtype, expected.shape)
    np.testing.assert_allclose(found.astype(float).tolist(), expected.astype(float).tolist(), rtol=1e-5)
    assert "sort" not in vars(cupy.ndarray)


@pytest.mark.parametrize("name", REFUSED)
def test_cupys_errors(cupy, name):
    x = cupy.asarray(np.ones((7, 30)))
    with pytest.raises((TypeError, ValueError, ZeroDivisionError)) as own:  # CuPy takes an axis modulo 0 dimensions.
        REFUSED[name](cupy, x)
    with dpsort.patch(cupy), pytest.raises(own.type) as patched:
        REFUSED[name](cupy, x)
    assert str(patched.value) == str(own.value)
