"""CUB, built with nvcc from the headers in a wheel if it is installed, else from the toolkit's."""

import ctypes
import functools
import importlib.metadata
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.cached import cached

_HEADERS = {
    "cub_top_k": ("nvidia-cuda-cccl", "device_topk.cuh"),
    "cub_batched_top_k": ("flashinfer-python", "device_batched_topk.cuh"),  # CUB 3.6 has no wheel of its own.
}
"""For what the toolkit's own CUB may be too old to have: the wheel that has it, and a header that shows so."""
_ROW_BOUNDS = (8192, 1 << 21)


def is_available(name: str) -> bool:
    return shutil.which("nvcc") is not None and (name not in _HEADERS or bool(_wheel_headers(name)[0]))


@functools.cache
def library(name: str, architecture: int, *definitions: str) -> ctypes.CDLL:
    source = Path(__file__).with_name(f"{name}.cu")
    includes, version = _wheel_headers(name)
    flags = ["-O3", "-std=c++17", f"-arch=sm_{architecture}", "-shared", "-Xcompiler=-fPIC", *definitions]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.so"

        def build() -> bytes:
            subprocess.run(["nvcc", *flags, *includes, source, "-o", path], check=True)
            return path.read_bytes()

        path.write_bytes(cached((source.read_text(), *flags, version), build))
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


def batched_top_k_forms(inputs: Sequence[Any], k: int) -> dict[str, list[Callable[[], Any]]]:
    """By name, a call for each input, which returns indices. A bound on the length chooses CUB's kernel."""
    import torch

    (rows, n), key_type = inputs[0].shape, "float" if inputs[0].itemsize == 4 else "__nv_bfloat16"
    results = [inputs[0].new_empty(rows, k), inputs[0].new_empty(rows, k, dtype=torch.int32)]

    def indices_from(bound: functools.partial[None], x: Any) -> Any:
        bound.func(bound.args[0], [x, *results])
        return results[1]

    def runs(longest: int) -> list[Callable[[], Any]]:
        definitions = (f"-DSELECTED_KEY={key_type}", f"-DLONGEST_ROW={longest}")
        bound = bind("cub_batched_top_k", "top_k", [inputs[0], *results], rows, n, k, definitions=definitions)
        return [functools.partial(indices_from, bound, x) for x in inputs]

    return {f"CUB batched, to {longest:,}": runs(longest) for longest in _ROW_BOUNDS if n <= longest}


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


def _wheel_headers(name: str) -> tuple[list[str], str]:
    package, needed = _HEADERS.get(name, ("nvidia-cuda-cccl", "cub.cuh"))
    try:
        wheel = importlib.metadata.distribution(package)
    except importlib.metadata.PackageNotFoundError:
        return [], "toolkit"
    files = wheel.files or ()
    if not any(file.name == needed for file in files):
        return [], "toolkit"
    roots = (
        next(file for file in files if file.match(each)) for each in ("cub/cub.cuh", "cuda/version", "thrust/copy.h")
    )
    return list(dict.fromkeys(f"-I{Path(each.locate()).parents[1]}" for each in roots)), wheel.version
