"""A pytest plugin that runs dpnp's tests under `patch`, and counts the calls that reach dpsort's kernels."""

import dpsort

calls = []


def _top_k(x, k, /, *, axis=None, mode="largest"):
    return dpsort.top_k(x, k, axis=axis, mode=mode, nan="largest")


def pytest_configure():
    import dpnp

    from dpsort.arrays.usm import LIBRARY

    dpsort.patch(dpnp)
    dpnp.tensor.top_k = _top_k  # `patch` leaves it alone.
    run = LIBRARY.run
    LIBRARY.run = lambda *given: calls.append(run(*given))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"calls that reached dpsort: {len(calls)}")
