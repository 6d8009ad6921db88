"""Times dpsort beside the peers present, and writes a table, JSON and a plot for each suite."""

import argparse
import importlib
import importlib.metadata
import os
import re
import sys
import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tqdm import tqdm

import dpsort
from benchmarks import report
from dpsort.backends.device import Device
from dpsort.backends.discovery import device_for_host_arrays, survey_cuda
from dpsort.backends.source import entries_of

SUITES = (
    "real_keys",
    "sort",
    "sort_patterns",
    "top_k",
    "decode",
    "dispatcher",
    "router",
    "sampling",
    "order_statistics",
    "tables",
    "patterns",
    "cliffs",
    "random_calls",
    "patched",
    "training",
    "host_arrays",
    "distributed",
    "calling",
    "first_calls",
)
"""Modules with `cuda_cases()`, `sycl_cases()` or both, which yield `report.Case`."""

_PEER_PACKAGES = re.compile(r"torch|jax|cupy.*|flashinfer.python|sglang|nvidia.cuda.cccl|dpnp|numpy")


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX would take most of the GPU.
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="suite", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--backend", choices=("cuda", "sycl"), help="cuda by default, where there is such a GPU")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the cases whose names match")
    parser.add_argument("--seed", type=int, default=0, help="draws the calls of random_calls and patched")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")

    backend = options.backend or ("cuda" if survey_cuda().selectors else "sycl")
    device, failed = device_for_host_arrays("cuda" if backend == "cuda" else _default_sycl()), []
    for suite in options.suites or SUITES:
        setting = [device.facts.name, *_versions()]
        cases = getattr(importlib.import_module(f"benchmarks.{suite}"), f"{backend}_cases", None)
        if cases and suite in ("random_calls", "patched"):
            cases = partial(cases, options.seed)
            setting.append(f"seed {options.seed}")
        if cases and (chosen := [case for case in cases() if re.search(options.only, case.name)]):
            _compile_ahead(device, chosen)
            failed += _run(chosen, setting, options.out / f"{suite}-{backend}")
    if failed:
        sys.exit("\n".join(["These cases failed:", *failed]))


def _compile_ahead(device: Device, cases: Sequence[report.Case]) -> None:
    """On all cores, where the cases' first calls would each wait for a few kernels in turn."""
    plans = [dpsort.explain(call.func, *call.args, **call.keywords) for case in cases for call in case.calls]
    device.load_kernels(entries_of(*plans))


def _run(cases: Sequence[report.Case], setting: Sequence[str], stem: Path) -> list[str]:
    """Returns the names of the cases that failed."""
    print(f"\n{'; '.join(setting)}\n\n{report.HEADING}")
    results, failed = [], []
    try:
        for case in tqdm(cases, desc=stem.name, disable=None, leave=False):
            try:
                results.append((case, case.measure()))
            except Exception:
                tqdm.write(f"{case.name} failed:\n{traceback.format_exc()}", file=sys.stderr)
                failed.append(case.name)
            else:
                tqdm.write(report.table_line(case.name, results[-1][1]))
        for line in report.means(results):
            print(line)
    finally:  # An interrupted suite keeps what it has measured.
        report.write(stem, setting, results)
    return failed


def _default_sycl() -> str:
    import dpctl

    return str(dpctl.select_default_device().filter_string)


def _versions() -> list[str]:
    installed = {package.name: package.version for package in reversed(list(importlib.metadata.distributions()))}
    peers = sorted(f"{name} {version}" for name, version in installed.items() if _PEER_PACKAGES.fullmatch(name))
    return [f"dpsort {dpsort.__version__}", *peers]


if __name__ == "__main__":
    main()
