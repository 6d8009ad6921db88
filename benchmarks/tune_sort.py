"""Sweeps the sort's tunings on one device, and prints its row for src/dpsort/plans/tuning/sort.py."""

import argparse
import importlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

import dpsort
from benchmarks.distributions import generate
from benchmarks.timing import cuda_time, wall_time
from dpsort.backends.discovery import device_for_host_arrays, survey_cuda
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.sort import esimd
from dpsort.plans.tuning import esimd as esimd_tuning
from dpsort.plans.tuning import forced, row_for
from dpsort.plans.tuning.sort import TABLE, SortTuning, TileShape

# What is sorted for each entry of `sweep_tiles`.
COLUMNS = {
    4: ("uint32",),
    8: ("uint32", "uint32"),
    12: ("uint64", "uint32"),
    16: ("uint64", "uint64"),
    24: ("uint64", "complex128"),
}
_LEAST_GAIN = 1.02  # Anything less may be noise, and the row at hand stays.


class Trial:
    """One input on the device, sorted under any tuning."""

    def __init__(self, facts: DeviceFacts, dtypes: Sequence[str], length: int) -> None:
        self.name = " + ".join(dtypes)
        self._is_cuda = facts.backend == "cuda"
        host = [
            generate("uniform", length * np.dtype(dtype).itemsize, "uint8", seed).view(dtype)
            for seed, dtype in enumerate(dtypes)
        ]
        order = np.argsort(host[0], stable=True)
        self._expected = [column[order].tobytes() for column in host]
        self._inputs = [self._upload(column) for column in host]

    def time(self, tuning: object, method: str = "onesweep") -> float:
        """Microseconds, after a check of the result."""
        outputs = tuple(column.copy() for column in self._inputs)
        function, out = (dpsort.sort, outputs[0]) if len(outputs) == 1 else (dpsort.sort_by_key, outputs)
        run = partial(function, *self._inputs, out=out, method=method)
        with forced(tuning):
            run()
            if [self._download(column).tobytes() for column in outputs] != self._expected:
                raise SystemExit(f"wrong result for {self.name} under {tuning}; please report this")
            if self._is_cuda:
                return cuda_time([run], allow_graph=False)
            return wall_time(lambda: (run(), outputs[0].sycl_queue.wait()))

    def _upload(self, column: np.ndarray) -> Any:
        return importlib.import_module("cupy" if self._is_cuda else "dpnp").asarray(column)

    def _download(self, column: Any) -> np.ndarray:
        return column.get() if self._is_cuda else column.asnumpy()


def fastest(title: str, candidates: Iterable[Any], time: Callable[[Any], float]) -> Any:
    """The first candidate is the one at hand."""
    print(title)
    best, best_time = None, math.inf
    for candidate in dict.fromkeys(candidates):
        best = candidate if best is None else best
        try:
            microseconds = time(candidate)
        except (ValueError, RuntimeError) as error:
            print(f"  {candidate}: not run ({str(error).splitlines()[0]})", flush=True)
            continue
        print(f"  {candidate}: {microseconds:,.0f} us", flush=True)
        if microseconds * _LEAST_GAIN < best_time:
            best, best_time = candidate, microseconds
    return best


def nearby_shapes(shape: TileShape, quick: bool) -> Iterator[TileShape]:
    yield shape
    if shape.threads == 1:
        yield from (shape._replace(items=int(shape.items * factor)) for factor in (0.5, 2, 0.25, 4)[: 4 - 3 * quick])
    elif quick:
        yield shape._replace(items=max(shape.items * 3 // 4, 1))
    else:
        for threads, factor in itertools.product((256, 512, 1024), (0.5, 0.75, 1, 1.25)):
            resident = max(shape.resident_groups * shape.threads // threads, 1) if shape.resident_groups > 1 else 1
            yield TileShape(threads, max(int(shape.items * factor), 1), resident)


def with_entry(row: Any, table: str, size: int, value: Any) -> Any:
    return replace(row, **{table: {**getattr(row, table), size: value}})


def tune_table(row: Any, table: str, trials: dict[int, Trial], nearby: Callable[[Any], Iterable], method: str) -> Any:
    for size, trial in trials.items():
        entries = getattr(row, table)
        if usable := [each for each in entries if each >= size]:
            variant = partial(with_entry, row, table, size)
            timed = partial(lambda trial, variant, value: trial.time(variant(value), method), trial, variant)
            row = variant(fastest(f"{table}[{size}], {trial.name}", nearby(entries[min(usable)]), timed))
    return row


def tune_settings(row: SortTuning, facts: DeviceFacts, trial: Trial, quick: bool) -> SortTuning:
    choices: dict[str, Sequence[Any]] = {"persistent": (False, True)}
    if not quick:
        choices["histogram_groups_per_unit"] = (1, 2, 4, 8)
    if not quick and facts.family != "cpu":
        choices |= {
            "histogram_threads": (256, 512, 1024),
            "histogram_bytes": (8 << 10, 16 << 10, 32 << 10, 64 << 10, 128 << 10),
            "lookback_window": (1, 2, 4, 8),
            "atomic_ranking": (False, True),
        }
    for name, values in choices.items():
        timed = partial(lambda row, name, value: trial.time(replace(row, **{name: value})), row, name)
        row = replace(row, **{name: fastest(f"{name}, {trial.name}", (getattr(row, name), *values), timed)})
    return row


def spelled(family: str, row: Any) -> str:
    lines = (f"    {field.name}={_in_order(getattr(row, field.name))!r}," for field in fields(row))
    return "\n".join([f'"{family}": {type(row).__name__}(', *lines, "),"])


def _in_order(value: Any) -> Any:
    return dict(sorted(value.items())) if isinstance(value, dict) else value


def device_at_hand(backend: str | None) -> DeviceFacts:
    if (backend or ("cuda" if survey_cuda().selectors else "sycl")) == "cuda":
        return device_for_host_arrays("cuda").facts
    import dpctl

    return device_for_host_arrays(dpctl.select_default_device().filter_string).facts


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tune_sort", description=__doc__)
    parser.add_argument("--backend", choices=("cuda", "sycl"), help="cuda by default, where there is such a GPU")
    parser.add_argument("--power", type=int, choices=range(10, 30), metavar="10..29", default=24, help="2^power keys")
    parser.add_argument("--quick", action="store_true", help="32-bit keys alone, and few candidates")
    options = parser.parse_args(arguments)

    facts = device_at_hand(options.backend)
    sizes = [4] if options.quick else list(COLUMNS)
    # Without fp64, dpnp has no 16-byte type.
    if facts.backend == "sycl" and not options.quick and not _has_fp64():
        sizes.remove(24)
    trials = {size: Trial(facts, COLUMNS[size], 1 << options.power) for size in sizes}

    own = row_for(TABLE, facts)
    row = tune_settings(own, facts, trials[4], options.quick)
    row = tune_table(row, "sweep_tiles", trials, partial(nearby_shapes, quick=options.quick), "onesweep")
    rows = [row]
    if facts.architecture in esimd.ARCHITECTURES:
        rows.append(tune_table(row_for(esimd_tuning.TABLE, facts), "sweep_items", trials, fewer_items, "esimd"))
    print(f"\n# Measured on {facts.name} with 2^{options.power} keys, by dpsort {dpsort.__version__}.")
    print(*(spelled(facts.family, each) for each in rows), sep="\n")


def fewer_items(items: int) -> Iterable[int]:
    return range(items, max(items // 2 - 1, 0), -32)


def _has_fp64() -> bool:
    import dpctl

    return bool(dpctl.select_default_device().has_aspect_fp64)


if __name__ == "__main__":
    main()
