"""CUB, built with nvcc from the nvidia-cuda-cccl wheel's headers if it is installed, else from the toolkit's."""

import ctypes
import functools
import importlib.metadata
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dpsort.backends.cache import cached


def is_available(name: str) -> bool:
    """The toolkit's own CUB may be too old to have a top-k."""
    return shutil.which("nvcc") is not None and (name != "cub_top_k" or bool(_wheel_headers()[0]))


@functools.cache
def library(name: str, architecture: int, *definitions: str) -> ctypes.CDLL:
    source = Path(__file__).with_name(f"{name}.cu")
    includes, version = _wheel_headers()
    flags = ["-O3", "-std=c++17", f"-arch=sm_{architecture}", "-shared", "-Xcompiler=-fPIC", *definitions]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.so"

        def build() -> bytes:
            subprocess.run(["nvcc", *flags, *includes, source, "-o", path], check=True)
            return path.read_bytes()

        path.write_bytes(cached((source.read_text(), *flags, version), build, name))
        return ctypes.CDLL(str(path))


def forms_of(dtype: Any) -> list[str]:
    """The C++ type of such keys, and for 32- and 64-bit integers that of the other sign, which CUB tunes apart."""
    name = str(dtype).removeprefix("torch.")
    if name.startswith("float"):
        return ["float" if name == "float32" else "double"]
    other = name.removeprefix("u") if name.startswith("u") else f"u{name}"
    return [f"{each}_t" for each in ((name, other) if dtype.itemsize >= 4 else (name,))]


def sorts(key_type: str, arrays: list[list[Any]], bits: int | None) -> list[Callable[[], None]]:
    """A call for each list of keys, perhaps 32-bit values, and their results. They share one scratch."""
    definitions = (f"-DSORTED_KEY={key_type}", *["-DSORTED_VALUE=uint32_t"] * (len(arrays[0]) > 2))
    counts = (len(arrays[0][0]), bits or 8 * arrays[0][0].itemsize)
    first = bind("cub_sort", "sort", arrays[0], *counts, definitions=definitions)
    return [functools.partial(first.func, first.args[0], tensors) for tensors in arrays]


def bind(
    name: str, function: str, tensors: list[Any], *counts: int, definitions: tuple[str, ...] = ()
) -> functools.partial[None]:
    """A call of `function` on PyTorch's current stream, with its scratch allocated ahead."""
    import torch

    entry = getattr(_for_this_gpu(name, *definitions), function)
    size = ctypes.c_size_t()

    def call(scratch: Any, tensors: list[Any]) -> None:
        pointers = [ctypes.c_void_p(each if each is None else each.data_ptr()) for each in (scratch, *tensors)]
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        if status := entry(pointers[0], ctypes.byref(size), *pointers[1:], *counts, stream):
            raise RuntimeError(f"CUB's {function} failed with CUDA error {status}")

    call(None, tensors)
    return functools.partial(call, torch.empty(size.value, dtype=torch.uint8, device="cuda"), tensors)


def label() -> str:
    version = _for_this_gpu("cub_sort", "-DSORTED_KEY=uint32_t").cub_version()
    return f"CUB {version // 100_000}.{version // 100 % 1000}"


def _for_this_gpu(name: str, *definitions: str) -> ctypes.CDLL:
    import torch

    major, minor = torch.cuda.get_device_capability()
    return library(name, 10 * major + minor, *definitions)


def _wheel_headers() -> tuple[list[str], str]:
    try:
        wheel = importlib.metadata.distribution("nvidia-cuda-cccl")
    except importlib.metadata.PackageNotFoundError:
        return [], "toolkit"
    header = next(file for file in wheel.files or () if file.match("cub/cub.cuh"))
    return [f"-I{Path(header.locate()).parents[1]}"], wheel.version
