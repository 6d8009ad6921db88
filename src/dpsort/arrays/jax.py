"""JAX arrays. XLA owns their memory and orders their work, so every call goes to the front end."""

from collections.abc import Sequence
from typing import Any

import jax

from dpsort import dtypes
from dpsort.arrays.library import Layout
from dpsort.arrays.spec import SpecLibrary
from dpsort.backends.device import Device
from dpsort.backends.discovery import device_for_host_arrays, survey_sycl
from dpsort.plans.layout import dense_strides


class JaxLibrary(SpecLibrary):
    name = "JAX"
    frontend = "jax"

    def inspect(self, array: Any) -> tuple[int, Layout]:
        """For `explain` and `warmup`. A kernel gets each array C-contiguous."""
        dtype = dtypes.describe(array.dtype)
        place = jax.local_devices()[0] if isinstance(array, jax.core.Tracer) else array.addressable_shards[0].device
        return self.address_of(array), ((place, dtype, 0, False), array.shape, dense_strides(array.shape, dtype))

    def device(self, place: Any) -> Device:
        if "cuda" in place.client.platform_version:
            return device_for_host_arrays(f"cuda:{place.local_hardware_id}")
        if place.platform != "cpu":
            raise TypeError(f"JAX arrays on an NVIDIA GPU or the CPU are accepted, got one on {place}")
        if not any(":cpu:" in selector for selector in survey_sycl().selectors):
            raise TypeError(
                f"JAX arrays on the CPU need the SYCL CPU device ({survey_sycl().reasons or 'it was not found'}); "
                "numpy.asarray of one is accepted without it"
            )
        return device_for_host_arrays("cpu")

    def defers(self, differentiable: Sequence[Any]) -> bool:
        return True


LIBRARY = JaxLibrary()
