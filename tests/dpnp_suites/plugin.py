"""A pytest plugin that runs dpnp's tests under `patch`, and counts the calls that reach dpsort's kernels."""

import dpsort

calls = []


def pytest_configure():
    import dpnp

    from dpsort.arrays.usm import LIBRARY

    dpsort.patch(dpnp)
    run = LIBRARY.run
    LIBRARY.run = lambda *given: calls.append(run(*given))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"calls that reached dpsort: {len(calls)}")
