"""What the distributed functions need of an array library: plain bytes, views of them, and the way to the host."""

import math
import sys
from typing import Any

import numpy as np

from dpsort import arrays
from dpsort.arrays.library import ArrayKind, Library
from dpsort.plans.layout import WIDEST_ACCESS
from dpsort.plans.plan import round_up


class Memory:
    """NumPy's. The others follow it where they can."""

    kind = "host"
    """Where a transport finds the bytes: "host", "cuda" or "xpu"."""
    ordinal: int | None = None
    """The GPU's number, as PyTorch counts them, if that is known."""

    def plain(self, array: Any) -> Any:
        """As the other methods take it."""
        return array

    def returned(self, array: Any) -> Any:
        return array

    def dtype(self, given: Any) -> Any:
        """The library's own, from a name or from an array's."""
        return np.dtype(given).newbyteorder("=")

    def empty(self, size: int) -> Any:
        return np.empty(size, np.uint8)

    def view(self, block: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
        """Of the block's first bytes."""
        native, flat = self.dtype(dtype), block.reshape(math.prod(block.shape)).view(self.dtype("uint8"))
        return flat[: math.prod(shape) * native.itemsize].view(native).reshape(shape)

    def bytes_of(self, array: Any) -> Any:
        """Of a contiguous array."""
        return self.view(array, "uint8", (math.prod(array.shape) * array.itemsize,))

    def download(self, array: Any) -> np.ndarray:
        return np.asarray(array)

    def copy_in(self, block: Any, host: np.ndarray) -> None:
        block[...] = host

    def upload(self, host: np.ndarray, dtype: Any, shape: tuple[int, ...]) -> Any:
        """The host's bytes, whatever their type there."""
        block = self.empty(host.nbytes)
        self.copy_in(block, np.ascontiguousarray(host).reshape(-1).view(np.uint8))
        return self.view(block, dtype, shape)

    def address(self, block: Any) -> int:
        return int(block.ctypes.data)

    def wait(self) -> None:
        """For the work that has been ordered so far."""


class TorchMemory(Memory):
    def __init__(self, model: Any) -> None:
        self._torch, self.device = sys.modules["torch"], model.device
        self.kind, self.ordinal = "host" if model.is_cpu else model.device.type, model.device.index

    def plain(self, array: Any) -> Any:
        return array.detach()

    def dtype(self, given: Any) -> Any:
        return getattr(self._torch, given) if isinstance(given, str) else given

    def empty(self, size: int) -> Any:
        return self._torch.empty(size, dtype=self._torch.uint8, device=self.device)

    def download(self, array: Any) -> Any:
        return array.cpu().numpy()

    def copy_in(self, block: Any, host: np.ndarray) -> None:
        if host.size:
            block.copy_(self._torch.from_numpy(host))

    def address(self, block: Any) -> int:
        return int(block.data_ptr())

    def wait(self) -> None:
        if self.kind != "host":
            getattr(self._torch, self.kind).current_stream(self.device).synchronize()


class CupyMemory(Memory):
    kind = "cuda"

    def __init__(self, model: Any) -> None:
        self._cupy, self._device = sys.modules["cupy"], model.device
        self.ordinal = model.device.id

    def empty(self, size: int) -> Any:
        with self._device:
            return self._cupy.empty(size, np.uint8)

    def download(self, array: Any) -> Any:
        return array.get()

    def copy_in(self, block: Any, host: np.ndarray) -> None:
        with self._device:
            block.set(host)

    def address(self, block: Any) -> int:
        return int(block.data.ptr)

    def wait(self) -> None:
        self._cupy.cuda.get_current_stream(self._device.id).synchronize()


class UsmMemory(Memory):
    def __init__(self, model: Any) -> None:
        self._dpnp, self._queue = sys.modules["dpnp"], model.sycl_queue
        library, kind = kind_of(self.plain(model))
        self._allocate = library.allocator(kind, np.dtype(np.uint8))
        self._is_dpnp = isinstance(model, self._dpnp.ndarray)
        self.kind = "host" if model.sycl_device.is_cpu else "xpu"
        if self._queue.backend.name == "cuda":
            from dpsort.backends.sycl.bindings import runtime

            self.kind, self.ordinal = "cuda", runtime.cuda_ordinal(self._queue)

    def plain(self, array: Any) -> Any:
        return self._dpnp.asarray(array)

    def returned(self, array: Any) -> Any:
        return array if self._is_dpnp else array.get_array()

    def empty(self, size: int) -> Any:
        """dpnp can copy an array to the host only if the whole allocation is a number of its items."""
        return self._allocate((round_up(size, WIDEST_ACCESS),), (1,))[:size]

    def view(self, block: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
        """dpnp's own `view` forgets the offset of a slice."""
        whole, native = block.get_array().usm_data, self.dtype(dtype)
        offset = (self.address(block) - whole._pointer) // native.itemsize if math.prod(shape) else 0
        return self._dpnp.asarray(self._dpnp.tensor.usm_ndarray(shape, native, buffer=whole, offset=offset))

    def download(self, array: Any) -> Any:
        """Of a contiguous array. dpnp's `asnumpy` would copy its whole allocation."""
        host = np.empty(array.shape, array.dtype)
        if host.size:
            self.wait()
            sys.modules["dpctl"].memory.as_usm_memory(array).copy_to_host(HOST.bytes_of(host))
        return host

    def address(self, block: Any) -> int:
        return int(block.get_array()._pointer)

    def wait(self) -> None:
        sys.modules["dpctl"].utils.SequentialOrderManager[self._queue].wait()


HOST = Memory()
_BY_LIBRARY = {"NumPy": lambda _: HOST, "PyTorch": TorchMemory, "CuPy": CupyMemory, "dpnp": UsmMemory}


def kind_of(array: Any) -> tuple[Library, ArrayKind]:
    library: Any = arrays.library_of(array)
    return library, library.describe(library.inspect(array)[1][0])


def memory_of(array: Any, name: str) -> Memory:
    library = arrays.library_of(array) or arrays.refuse(array, name)
    if library.name not in _BY_LIBRARY:
        raise TypeError(f"{name} is a {library.name} array; pass it through DLPack to CuPy, PyTorch or NumPy")
    return _BY_LIBRARY[library.name](array)
