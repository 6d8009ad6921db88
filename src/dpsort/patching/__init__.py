"""`patch` puts dpsort behind an array library's own functions."""

import functools
import threading
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

from dpsort.ops.arguments import flag
from dpsort.patching import attributes


class _Installed(NamedTuple):
    undo: Callable[[], None]
    patches: set["Patch"]


_lock = threading.Lock()
_installed: dict[object, _Installed] = {}
"""By library, or for PyTorch by dispatch key."""


class Patch:
    """A library stays patched until all of its patches are undone."""

    def undo(self) -> None:
        with _lock:
            for target, installed in list(_installed.items()):
                installed.patches.discard(self)
                if not installed.patches:
                    _installed.pop(target).undo()

    def __enter__(self) -> "Patch":
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def patch(library: ModuleType, *, cpu: bool = False) -> Patch:
    """Makes dpnp's, CuPy's or PyTorch's sorts, selections, searches and statistics run on dpsort, in all threads.

    Signatures, results and errors stay the library's: a call that dpsort doesn't serve goes to the original, and
    `DPSORT_TRACE=1` says so. The result is a context manager, and has `undo()`. PyTorch's tensors are served on a GPU,
    and with `cpu` its large ones on the host too.
    """
    if not isinstance(library, ModuleType) or library.__name__ not in ("dpnp", "cupy", "torch"):
        raise TypeError(f"library must be the module dpnp, cupy or torch, got {library!r}")
    installers: dict[object, Callable[[], Callable[[], None]]]
    if library.__name__ == "torch":
        from dpsort.patching import torch_kernels

        keys = torch_kernels.dispatch_keys(cpu=flag("cpu", cpu))
        installers = {key: functools.partial(torch_kernels.install, key) for key in keys}
    elif flag("cpu", cpu):
        raise ValueError(f"cpu is for torch alone; all of {library.__name__}'s arrays are served")
    else:
        installers = {library: functools.partial(attributes.install, library)}
    made = Patch()
    with _lock:
        for target, install in installers.items():
            if target not in _installed:
                _installed[target] = _Installed(install(), set())
            _installed[target].patches.add(made)
    return made
