"""A pytest plugin that routes dpnp.tensor's sort, argsort and top_k to dpsort, translating arguments and no more."""

import collections

import dpsort

calls = collections.Counter()


def _sorting(function):
    def routed(x, /, axis=-1, descending=False, stable=True, kind=None):
        calls[function.__name__] += 1
        return function(x, axis=axis, descending=descending, stable=stable is not False, nan="largest")

    return routed


def _top_k(x, k, /, *, axis=None, mode="largest"):
    calls["top_k"] += 1
    return dpsort.top_k(x, k, axis=axis, mode=mode, nan="largest")


def pytest_configure():
    import dpnp.tensor

    dpnp.tensor.sort, dpnp.tensor.argsort, dpnp.tensor.top_k = _sorting(dpsort.sort), _sorting(dpsort.argsort), _top_k


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"calls routed to dpsort: {calls.total()}")
