"""Fills the kernel cache for a GPU that needn't be there, as when a container is built."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tqdm import tqdm

from dpsort.backends.absent import AbsentDevice
from dpsort.backends.cache import cache_folder, why_unwritable
from dpsort.backends.cuda.cards import CARDS, OLDEST_ARCHITECTURE, Card, card_of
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
    if match := re.fullmatch(r"sm(\d+)(?::([1-9]\d*))?", _plain(gpu)):
        return _nvidia_target(card_of(int(match[1]), int(match[2]) if match[2] else None))
    name = next((each for each in GPU_NAMES if _plain(each) == _plain(gpu)), None)
    if name is None:
        others = "or an NVIDIA architecture such as sm_86, or sm_86:84 with its multiprocessors"
        raise ValueError(f"the GPU must be one of {', '.join(GPU_NAMES)}, {others}; got {gpu!r}")
    if name in CARDS:
        return _nvidia_target(CARDS[name])
    from dpsort.backends.sycl.compiler import compile_spirv

    # DPC++ compiles through a queue, and gives the same SPIR-V whichever device that is on.
    queue = device_for_host_arrays("cpu").queue  # type: ignore[attr-defined]
    return INTEL_CARDS[name], partial(compile_spirv, queue=queue, for_cpu=False)


def _nvidia_target(card: Card) -> tuple[DeviceFacts, Callable[[Entry], bytes]]:
    from dpsort.backends.cuda import compiler

    served = [each for each in compiler.architectures() if each >= OLDEST_ARCHITECTURE]
    if card.architecture not in served:
        listed = ", ".join(f"sm_{each}" for each in served)
        raise ValueError(f"with {compiler.compiler_version()}, dpsort serves {listed}; got sm_{card.architecture}")
    return card.facts, partial(compiler.compile_cubin, architecture=card.architecture)


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()
