import pytest

from dpsort.backends.discovery import survey_sycl


def jax_or_skip():
    """JAX, if dpsort can serve the arrays of its default backend."""
    jax = pytest.importorskip("jax")
    if jax.default_backend() == "cpu" and not survey_sycl().selectors:
        pytest.skip("needs sycl, or JAX with a GPU")
    return jax
