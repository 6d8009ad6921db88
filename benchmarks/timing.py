"""Clocks. All times are medians, in microseconds."""

import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

ROTATION_BYTES = 200 << 20
_MAX_ROTATION = 256
_MIN_CALLS_PER_GRAPH = 20
_GRAPH_BELOW_MICROSECONDS = 300
_HOPELESS_RATIO = 2
_BURST_MICROSECONDS = 3000
_TIMED_ONCE_MICROSECONDS = 30_000

Run = Callable[[], object]


def rotation_count(input_bytes: int) -> int:
    """How many inputs it takes to pass the L2. Tiny inputs would take too many, and so stay in it."""
    return max(1, min(_MAX_ROTATION, -(-ROTATION_BYTES // input_bytes)))


def cuda_time(runs: Sequence[Run], *, repeats: int = 7, allow_graph: bool = True, cold: bool = False) -> float:
    """Device time of one of `runs`, the same call on different inputs, on PyTorch's current stream.

    Short calls are replayed from a graph, so that the host's cost stays out. With `cold`, the L2 is flushed before
    each replay, for inputs that are too small to pass it.
    """
    import torch

    runs[0]()
    if allow_graph and _event_time(runs[0], 3) < _GRAPH_BELOW_MICROSECONDS:
        calls = list(runs) * -(-_MIN_CALLS_PER_GRAPH // len(runs))
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            graph.capture_begin()
            _run_all(calls)
            graph.capture_end()
        graph.replay()
        return (_cold_event_time if cold else _event_time)(graph.replay, repeats) / len(calls)
    return _event_time(functools.partial(_run_all, runs), repeats) / len(runs)


def cold_time(call: Callable[[Any], object], inputs: Sequence[Any], *, allow_graph: bool = True) -> float:
    """Of a function of one array, for suites with hundreds of cases."""
    return cuda_time([functools.partial(call, x) for x in inputs], repeats=3, allow_graph=allow_graph, cold=True)


def contenders(forms: Mapping[str, Callable[[Any], object]], inputs: Sequence[Any]) -> dict[str, float]:
    """The times of the forms that may be the fastest, fastest first. One call rules out the rest, which may be slow."""

    def one_call(form: Callable[[Any], object]) -> float:
        form(inputs[0])
        return _event_time(functools.partial(form, inputs[0]), 1)

    rough = {name: one_call(form) for name, form in forms.items()}
    limit = _HOPELESS_RATIO * min(rough.values()) + _GRAPH_BELOW_MICROSECONDS
    times = {name: cold_time(form, inputs) for name, form in forms.items() if rough[name] < limit}
    return dict(sorted(times.items(), key=lambda each: each[1]))


def busy_time(run: Run, *left_out: str) -> float:
    """How long the GPU works during one call, by PyTorch's profiler, but for events whose names have those words."""
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        run()
        torch.cuda.synchronize()
    on_gpu = (each for each in profile.events() if each.device_type.name == "CUDA")
    spans = [each.time_range for each in on_gpu if not any(word in each.name for word in left_out)]
    busy = reached = 0.0
    for start, end in sorted((each.start, each.end) for each in spans):  # A dependent launch overlaps the one before.
        busy, reached = busy + max(end - max(start, reached), 0), max(reached, end)
    return busy


def host_cost(run: Run, calls: int = 100) -> float:
    """The host's time for one CUDA call, in bursts too short to fill the launch queue."""
    import torch

    def burst() -> float:
        torch.cuda.synchronize()
        return wall_time(functools.partial(_run_all, [run] * calls), repeats=1, warm=False) / calls

    return statistics.median(burst() for _ in range(15))


def back_to_back(*contenders: Sequence[Run], last_within: Callable[[], Any] = nullcontext) -> list[float]:
    """Each one's wall time for a CUDA call in a burst, as a program makes them: the slower of host and device sets it.

    A contender is the same call on different inputs. They take turns, so that a change in the host's speed hits all.
    The last takes its turns in the context that `last_within` makes.
    """
    import torch

    def burst(runs: Sequence[Run]) -> float:
        torch.cuda.synchronize()
        run_and_wait = functools.partial(_run_all, [*runs, torch.cuda.synchronize])
        return wall_time(run_and_wait, repeats=1, warm=False) / len(runs)

    def timed(runs: Sequence[Run]) -> Iterator[float]:
        runs[0]()
        once = burst(runs[:1])
        if once >= _TIMED_ONCE_MICROSECONDS:
            yield from itertools.repeat(once)
        calls = list(itertools.islice(itertools.cycle(runs), math.ceil(_BURST_MICROSECONDS / once)))
        while True:
            runs[0]()
            yield burst(calls)

    *others, last = map(timed, contenders)
    rounds = []
    for _ in range(9):
        times = [next(each) for each in others]
        with last_within():
            rounds.append([*times, next(last)])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def wall_time(run: Run, *, repeats: int = 5, warm: bool = True) -> float:
    """For calls that wait for their result."""
    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        run()
        times.append(1e6 * (time.perf_counter() - start))
    return statistics.median(times[warm:])


@functools.cache
def copy_rate() -> float:
    """Bytes read plus bytes written per microsecond, by a large device-to-device copy."""
    import torch

    source = torch.randint(0, 255, (1 << 30,), dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return 2 * source.numel() / cuda_time([lambda: target.copy_(source)], allow_graph=False)


def _run_all(runs: Sequence[Run]) -> None:
    for run in runs:
        run()


def _cold_event_time(run: Run, repeats: int) -> float:
    """The flush also keeps the GPU busy while the host queues `run`."""
    import torch

    other_data = torch.zeros(ROTATION_BYTES // 4, dtype=torch.float32, device="cuda")

    def once() -> float:
        other_data.sum()
        return _event_time(run, 1)

    return statistics.median(once() for _ in range(repeats))


def _event_time(run: Run, repeats: int) -> float:
    import torch

    events: list[Any] = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    events[0].record()
    for event in events[1:]:
        run()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(1e3 * start.elapsed_time(end) for start, end in itertools.pairwise(events))
