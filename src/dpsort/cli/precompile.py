"""Fills the kernel cache ahead of time: for the devices here, or for a GPU that needn't be, as in an image's build."""

import itertools
import multiprocessing
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tqdm import tqdm

from dpsort.backends.absent import AbsentDevice
from dpsort.backends.cache import CacheFile, cache_folder, sparing_used_kernels, why_unwritable
from dpsort.backends.compiling import limits
from dpsort.backends.compiling.compiler import Compiler
from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.backends.cuda.cards import CARDS, OLDEST_ARCHITECTURE, Card, card_of
from dpsort.backends.discovery import device_for_host_arrays, survey_cuda, survey_sycl
from dpsort.backends.source import Entry, entries_of
from dpsort.backends.sycl.cards import CARDS as INTEL_CARDS
from dpsort.cli.everyday_calls import EverydayCalls, everyday_calls
from dpsort.cli.written_calls import read_call
from dpsort.engine.ranges import blueprints
from dpsort.plans.facts import DeviceFacts

GPU_NAMES = (*CARDS, *INTEL_CARDS)
_PLANNER_BYTES = 300 << 20


def precompile(gpu: str | None, calls: Sequence[str]) -> Iterator[str]:
    """Yields what it did for each device. A bad name or call raises before anything is compiled."""
    targets = dict([_target(gpu)]) if gpu else _devices_here()
    if reason := why_unwritable():
        raise ValueError(reason)
    kernels = {facts: _kernels_of(calls, facts) if calls else everyday_kernels(facts) for facts in targets}
    with sparing_used_kernels():
        for facts, compiler in targets.items():
            compile_kernels(compiler, kernels[facts])
            if not all(CacheFile(compiler.key(entry)).path.exists() for entry in kernels[facts]):
                raise ValueError(f"some kernels could not be kept in {cache_folder()}")
            yield f"{len(kernels[facts])} kernels for {facts.name} are in {cache_folder()}"


def everyday_kernels(facts: DeviceFacts) -> list[Entry]:
    """Planning them takes a core a minute, so processes share that too."""
    calls = everyday_calls()
    workers = min(len(limits.usable_cores(_PLANNER_BYTES)), limits.most_workers(), len(calls))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        planned = pool.map(partial(EverydayCalls.kernels, facts=facts), calls)
        shown = tqdm(planned, "dpsort: planning", len(calls), unit="call", leave=False, disable=None)
        return list(dict.fromkeys(itertools.chain.from_iterable(shown)))


def _kernels_of(calls: Sequence[str], facts: DeviceFacts) -> list[Entry]:
    device, plans = AbsentDevice(facts), []
    for text in calls:
        try:
            operation, args, kwargs = read_call(text, device)
            plans += [each.plan for each in blueprints(operation.caller, args, kwargs)]
        except (TypeError, ValueError) as error:
            raise ValueError(f"{text}: {error}") from None
    return entries_of(*plans)


def _devices_here() -> dict[DeviceFacts, Compiler]:
    """Devices that are alike count once."""
    devices = map(device_for_host_arrays, survey_cuda().selectors + survey_sycl().selectors)
    if found := {device.facts: device.compiler for device in devices}:
        return found
    raise ValueError(f"there is no device here, so name a GPU, such as H100. CUDA: {survey_cuda().reasons}")


def _target(gpu: str) -> tuple[DeviceFacts, Compiler]:
    if match := re.fullmatch(r"sm(\d+)(?::([1-9]\d*))?", _plain(gpu)):
        return _nvidia_target(card_of(int(match[1]), int(match[2]) if match[2] else None))
    name = next((each for each in GPU_NAMES if _plain(each) == _plain(gpu)), None)
    if name is None:
        others = "or an NVIDIA architecture such as sm_86, or sm_86:84 with its multiprocessors"
        raise ValueError(f"the GPU must be one of {', '.join(GPU_NAMES)}, {others}; got {gpu!r}")
    if name in CARDS:
        return _nvidia_target(CARDS[name])
    from dpsort.backends.sycl.compiler import Dpcpp

    queue = device_for_host_arrays("cpu").queue  # type: ignore[attr-defined]
    return INTEL_CARDS[name], Dpcpp(queue.sycl_device, for_cpu=False)


def _nvidia_target(card: Card) -> tuple[DeviceFacts, Compiler]:
    from dpsort.backends.cuda import compiler

    served = [each for each in compiler.architectures() if each >= OLDEST_ARCHITECTURE]
    if card.architecture not in served:
        listed = ", ".join(f"sm_{each}" for each in served)
        raise ValueError(f"with {compiler.compiler_version()}, dpsort serves {listed}; got sm_{card.architecture}")
    return card.facts, compiler.Nvrtc(card.architecture)


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()
