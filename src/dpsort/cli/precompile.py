"""Fills the kernel cache for a GPU that needn't be there, as when a container is built."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tqdm import tqdm

from dpsort.backends.absent import AbsentDevice
from dpsort.backends.cache import cache_folder, why_unwritable
from dpsort.backends.cuda.cards import CARDS
from dpsort.backends.discovery import device_for_host_arrays
from dpsort.backends.source import Entry, entries_of
from dpsort.backends.sycl.cards import CARDS as INTEL_CARDS
from dpsort.cli.written_calls import read_call
from dpsort.engine.ranges import blueprints
from dpsort.plans.facts import DeviceFacts

GPU_NAMES = (*CARDS, *INTEL_CARDS)


def precompile(gpu: str, calls: Sequence[str]) -> str:
    """Returns what it did. A bad name or call raises before anything is compiled."""
    facts, compile_kernel = _target(gpu)
    device, plans = AbsentDevice(facts), []
    for text in calls:
        try:
            operation, args, kwargs = read_call(text, device)
            plans += [each.plan for each in blueprints(operation.caller, args, kwargs)]
        except (TypeError, ValueError) as error:
            raise ValueError(f"{text}: {error}") from None
    if reason := why_unwritable():
        raise ValueError(reason)
    entries = entries_of(*plans)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for _ in tqdm(pool.map(compile_kernel, entries), "compiling", len(entries), unit="kernel", mininterval=1):
            pass
    return f"{len(entries)} kernels for {facts.name} are in {cache_folder()}"


def _target(gpu: str) -> tuple[DeviceFacts, Callable[[Entry], bytes]]:
    name = next((each for each in GPU_NAMES if _plain(each) == _plain(gpu)), None)
    if name is None:
        raise ValueError(f"the GPU must be one of {', '.join(GPU_NAMES)}, got {gpu!r}")
    if name in CARDS:
        from dpsort.backends.cuda.compiler import compile_cubin

        return CARDS[name].facts, partial(compile_cubin, architecture=CARDS[name].architecture)
    from dpsort.backends.sycl.compiler import compile_spirv

    # DPC++ compiles through a queue, and gives the same SPIR-V whichever device that is on.
    queue = device_for_host_arrays("cpu").queue  # type: ignore[attr-defined]
    return INTEL_CARDS[name], partial(compile_spirv, queue=queue, for_cpu=False)


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()
