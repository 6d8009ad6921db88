"""Builds the Cython modules, and ships sycl/ inside the package. Kernels are compiled on first use, not here."""

import importlib.metadata
import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

BACKENDS = "src/dpsort/backends"


def extension(name: str, **options: list[str]) -> Extension:
    return Extension(
        f"dpsort.{name}",
        [f"src/dpsort/{name.replace('.', '/')}.pyx"],
        language="c++",
        include_dirs=[BACKENDS],
        depends=[str(path) for path in Path("src").rglob("*.hpp")],
        extra_compile_args=["-std=c++17", "-O2", "-g0", *options.pop("flags", [])],
        **options,
    )


def sycl_runtime() -> tuple[Path, Path] | None:
    """The SYCL headers' folder and the runtime library: DPSORT_SYCL_ROOT's, or else intel-sycl-rt's."""
    if root := os.environ.get("DPSORT_SYCL_ROOT"):
        headers, library = Path(root, "include"), Path(root, "lib/libsycl.so")
        if not (headers / "sycl/sycl.hpp").exists() or not library.exists():
            sys.exit(f"DPSORT_SYCL_ROOT={root} must hold include/sycl/sycl.hpp and lib/libsycl.so")
        return headers, library
    try:
        files = [Path(file.locate()).resolve() for file in importlib.metadata.files("intel-sycl-rt") or ()]
    except importlib.metadata.PackageNotFoundError:
        return None
    header = next(path for path in files if path.match("include/sycl/sycl.hpp"))
    library = next(path for path in files if path.match("lib/libsycl.so*") and not path.name.endswith(".py"))
    return header.parents[1], library


PORTABLE = (
    "engine.calls",
    "engine.size_classes",
    "backends.parallel",
    "backends.cuda._launcher",
    "backends.cuda._stream",
)
extensions = [extension(name) for name in PORTABLE]
if found := sycl_runtime():
    headers, library = found
    # No run path is needed: dpctl has loaded the same library by the time that this module is imported.
    flags = ["-isystem", str(headers), "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"]
    extensions.append(extension("backends.sycl._runtime", flags=flags, extra_objects=[str(library)]))
else:
    print("intel-sycl-rt is not installed: building the CUDA backend alone", file=sys.stderr)

device_code = {
    ".".join(["dpsort.device_code", *path.parts[1:]]): str(path) for path in Path("sycl").rglob("*") if path.is_dir()
}
setup(
    packages=[*find_packages("src"), *device_code],
    package_dir={"": "src", **device_code},
    package_data={"": ["*.hpp", "*.cuh", "*.json", "*.pyi", "py.typed"]},
    ext_modules=cythonize(extensions, build_dir="build", language_level=3),
)
