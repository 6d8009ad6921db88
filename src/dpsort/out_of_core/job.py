"""What the parts of one call share: the device's stream, a budget of its memory, and the report of progress."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from dpsort.arrays.numpy import described
from dpsort.arrays.spec import ArraySpec
from dpsort.backends.device import Device
from dpsort.backends.link import Stream, device_bytes
from dpsort.backends.progress import HOST_ARRAYS, Progress
from dpsort.backends.staging import run_staged
from dpsort.engine import calls as engine
from dpsort.out_of_core.calls import Call
from dpsort.out_of_core.temporaries import Temporaries
from dpsort.plans.plan import divide_up


class PartTooLargeError(Exception):
    """Even the smallest part that a call can be cut into doesn't fit."""

    def __init__(self, needed: int, budget: int) -> None:
        super().__init__(f"even in parts it needs {needed} at a time, and can have {budget}")


class Parts:
    """Even slices of `range(total)`. It is no list, since a hopeless call may have billions."""

    def __init__(self, total: int, count: int) -> None:
        self._total, self._count = total, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> slice:
        return slice(self._total * number // self._count, self._total * (number + 1) // self._count)

    def __iter__(self) -> Iterator[slice]:
        return map(self.__getitem__, range(self._count))


class Job:
    """`cut` serves a call that doesn't fit, by smaller ones."""

    def __init__(
        self, device: Device, stream: Stream, budget: int, temporaries: Temporaries, cut: Callable[["Job", Call], None]
    ) -> None:
        self.budget, self.temporaries = budget, temporaries
        self._device, self._stream, self._cut = device, stream, cut
        self._progress, self._shown = Progress(100, HOST_ARRAYS), 0.0
        self._start, self._end = 0.0, 1.0  # The fractions of all work between which the present work lies.

    def close(self) -> None:
        self._progress.close()

    def serve(self, call: Call) -> None:
        if any(each.nbytes for each in call.outputs) and not self.run_if_it_fits(call):
            self._cut(self, call)

    def run(self, call: Call) -> None:
        """One that can't be cut."""
        if not self.run_if_it_fits(call):
            raise PartTooLargeError(self.needs(call), self.budget)

    def run_if_it_fits(self, call: Call) -> bool:
        planned, inputs = self._planned(call), list(call.arrays.values())
        fits = device_bytes(planned.scratch_bytes, inputs + call.outputs) <= self.budget
        if fits:
            run_staged(self._device.link, self._stream, planned.load(), inputs, call.outputs, self._report)
        return fits

    def needs(self, call: Call) -> int:
        """Bytes of device memory."""
        return device_bytes(self._planned(call).scratch_bytes, [*call.arrays.values(), *call.outputs])

    def parts(self, total: int, calls_of: Callable[[slice], Sequence[Call]]) -> Parts:
        """Few and even slices of `range(total)` whose calls fit, or else its single items."""
        count = 1
        while count < total:
            sizes = {total // count, divide_up(total, count)}  # Scratch doesn't always grow with the size.
            needed = max(self.needs(call) for size in sizes for call in calls_of(slice(0, size)))
            if needed <= self.budget:
                break
            count = min(divide_up(count * needed, self.budget or 1), total)
        return Parts(total, count)

    def flat_columns(self, call: Call) -> list[np.ndarray]:
        """Of a call with one row, as 1-D arrays. Values keep their further axes."""
        return [self.temporaries.flat(each, call.keys.ndim) for each in call.columns.values()]

    @contextmanager
    def portion(self, fraction: float) -> Iterator[None]:
        """For progress: the work inside is that fraction of what remains of the present work."""
        outer_end, self._end = self._end, self._start + fraction * (self._end - self._start)
        yield
        self._report(1)
        self._start, self._end = self._end, outer_end

    def steps(self, count: int) -> Iterator[int]:
        """As `range`, for equal portions of the present work."""
        for number in range(count):
            with self.portion(1 / (count - number)):
                yield number

    def _planned(self, call: Call) -> engine.Call:
        operation, device = call.operation, self._device
        specs = operation.map_arrays(call.arguments, lambda _, x: ArraySpec(x.shape, described(x.dtype), device))
        planned = operation.caller.resolve(*operation.unbind(specs))
        planned.bind()
        return planned

    def _report(self, fraction: float) -> None:
        self._shown = max(self._shown, self._start + fraction * (self._end - self._start))
        self._progress.update_fraction(self._shown)
