"""Registers the routes with PyTorch's dispatcher, so that they also serve methods, C++ callers and compiled code."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import torch

from dpsort.arrays import torch_internals
from dpsort.patching.routes import note_handed_back, require
from dpsort.patching.torch_routes import COMPOSITE_ROUTES, ROUTES

_LEAST_HOST_ITEMS = 1 << 18
_SHORTEST_HOST_SORT = 256
_SHORTEST_HOST_SEARCH = 1 << 14
_PROCESS = os.getpid()
_registered: list[Any] = []
"""PyTorch frees a kernel that is unregistered even while another thread is in it, unless a handle to it remains."""


def dispatch_keys(*, cpu: bool) -> list[str]:
    """It asks how PyTorch was built, which starts no GPU."""
    if not hasattr(torch.library, "get_kernel"):
        raise RuntimeError(f"patch needs PyTorch 2.9 or later, got {torch.__version__}")
    served = {"CUDA": torch.version.cuda, "XPU": torch.version.xpu, "CPU": cpu}
    return [key for key in served if served[key]]


def install(key: str) -> Callable[[], None]:
    """Returns what undoes it."""
    places = [(name, key, route) for name, route in (ROUTES | COMPOSITE_ROUTES).items()]
    places += [(name, f"Autograd{key}", route) for name, route in COMPOSITE_ROUTES.items()]
    # All originals are taken first, since a kernel for a device changes what its autograd key resolves to.
    kernels = [
        (name, at, _kernel(name, route, torch.library.get_kernel(f"aten::{name}", at))) for name, at, route in places
    ]
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, at, kernel in reversed(kernels):  # Autograd's first, or another thread's call would find none.
            library.impl(name, kernel, at, with_keyset=True, allow_override=True)
            _registered.append(torch.library.get_kernel(f"aten::{name}", at))
    return lambda: torch_internals.unregister(library)


def _kernel(name: str, route: Callable[..., Any], original: Any) -> Callable[..., Any]:
    @torch_internals.never_compiled(nor_its_calls=True)
    def kernel(keyset: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        with torch_internals.without_torch_function():
            try:
                if self.is_cpu:
                    require(os.getpid() == _PROCESS, "the process that was patched, since no driver survives a fork")
                    _require_gain_on_host(name, self, args, kwargs)
                return route(self, *args, **kwargs)
            except (TypeError, ValueError) as objection:
                note_handed_back(f"aten::{name}", objection)
            return original.call_boxed(keyset, self, *args, **kwargs)

    return kernel


def _require_gain_on_host(name: str, tensor: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Measured against the SYCL CPU device. PyTorch's partial sort skips most keys, and so wins at top-k."""
    for each in (tensor, args[0]) if name.startswith(("searchsorted", "bucketize", "isin")) else (tensor,):
        is_long = isinstance(size := each.numel(), int) and size >= _LEAST_HOST_ITEMS
        require(is_long, f"CPU tensors of {_LEAST_HOST_ITEMS} items or more")
    require(not name.startswith("topk"), "top-k on a GPU")
    if name.startswith("sort"):
        dim, shortest = kwargs.get("dim", -1), _SHORTEST_HOST_SORT
    elif "median.dim" in name:
        dim, shortest = args[0], _SHORTEST_HOST_SEARCH
    elif name.startswith("quantile") and len(args) > 1 and args[1] is not None:
        dim, shortest = args[1], _SHORTEST_HOST_SEARCH
    else:
        return
    if -tensor.ndim <= dim < tensor.ndim:
        require(tensor.shape[dim] >= shortest, f"CPU rows of {shortest} or more")
