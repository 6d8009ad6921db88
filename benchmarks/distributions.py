"""The named key distributions, which tests and benchmarks share. `xp` is NumPy, or CuPy to make them on the GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np


class _Source:
    def __init__(self, size: int, dtype: np.dtype, seed: Any, xp: Any) -> None:
        self.size, self.dtype, self.xp = size, dtype, xp
        self.is_float = dtype.kind not in "biu"
        self.random = xp.random.default_rng(seed)

    def words(self) -> Any:
        """Uniform unsigned words of the keys' width."""
        halves = self.random.integers(0, 2**32, -(-self.size * self.dtype.itemsize // 4), dtype=np.uint32)
        return halves.view(np.uint8)[: self.size * self.dtype.itemsize].view(f"u{self.dtype.itemsize}")

    def float_bits(self, values: Any) -> Any:
        """Floats as keys; integer keys get the bits of the float of their width."""
        if self.is_float:
            return values.astype(self.dtype)
        if self.dtype.itemsize == 1:
            return (values.astype(np.float16).view(np.uint16) >> 8).astype(np.uint8).view(self.dtype)
        return values.astype(f"f{self.dtype.itemsize}").view(self.dtype)

    def numbers(self, values: Any) -> Any:
        if self.is_float and self.dtype.itemsize == 2:
            values = values % 60_000
        return values.astype(self.dtype)

    def ramp(self) -> Any:
        top = 1e4 if self.is_float else 2.0 ** (8 * self.dtype.itemsize - 1) * 0.999
        return (self.xp.arange(self.size) * (top / max(self.size, 1))).astype(self.dtype)


def _special_floats(source: _Source) -> Any:
    values, pick = source.random.standard_normal(source.size), source.random.random(source.size)
    values[pick < 0.2] = 0.0
    values[pick < 0.1] = np.nan
    return source.float_bits(source.xp.copysign(values, source.random.standard_normal(source.size)))


def _few_values(source: _Source, count: int) -> Any:
    values = _Source(count, source.dtype, 1, source.xp)
    table = values.float_bits(values.random.standard_normal(count)) if source.is_float else values.words()
    return table.view(source.dtype)[source.random.integers(0, count, source.size)]


DISTRIBUTIONS: dict[str, Callable[[_Source], Any]] = {
    "uniform": lambda s: s.words().view(s.dtype),
    "normal": lambda s: s.float_bits(s.random.standard_normal(s.size)),
    "unit_interval": lambda s: s.float_bits(s.random.random(s.size)),
    "zipf": lambda s: s.numbers(s.xp.minimum((1 - s.random.random(s.size)) ** -5, 2**31 - 1).astype(np.int64)),
    "sixteen_values": lambda s: _few_values(s, 16),
    "all_equal": lambda s: _few_values(s, 1),
    "sorted": lambda s: s.ramp(),
    "reversed": lambda s: s.ramp()[::-1].copy(),
    "timestamps": lambda s: s.numbers(10**9 + 3 * s.xp.arange(s.size) + s.random.integers(0, 1000, s.size)),
    "small_values": lambda s: s.numbers(s.random.integers(0, 1000, s.size)),
    "and_of_three": lambda s: (s.words() & s.words() & s.words()).view(s.dtype),
    "nans_and_zeros": _special_floats,
}


def _one_outlier(source: _Source) -> Any:
    words = source.words() >> 12
    words[source.size // 2] = np.iinfo(words.dtype).max // 4
    return words.view(source.dtype)


def _half_equal(source: _Source) -> Any:
    words = source.words()
    return source.xp.where(words & 1, words[0], words >> 1).view(source.dtype)


def _periodic(source: _Source, period: int) -> Any:
    """Large keys at every `period`th place, where an even sample would see nothing else."""
    words = source.words() >> 2
    return source.xp.where(source.xp.arange(source.size) % period, words >> 12, words).view(source.dtype)


def _clustered(source: _Source) -> Any:
    """Clusters that each overfill a bucket, far apart, so that they show only once earlier rounds have run."""
    centres = _Source(max(source.size // 30_000, 2), source.dtype, 1, source.xp).words() >> 2
    return (centres[source.random.integers(0, len(centres), source.size)] ^ source.words() % 4096).view(source.dtype)


# Built against the partition sort, for 32- and 64-bit keys.
ADVERSARIES: dict[str, Callable[[_Source], Any]] = {
    "one_outlier": _one_outlier,
    "half_equal": _half_equal,
    "lowest_bit": lambda s: (s.words() & 1 | 0x1234_5678).view(s.dtype),
    "highest_bit": lambda s: (s.words() << 8 * s.dtype.itemsize - 1 | 0x1234_5678).view(s.dtype),
    "periodic": lambda s: _periodic(s, 128),
    "clustered": _clustered,
}


def natural_dtype(name: str, bits: int) -> str:
    return f"{'float' if name in ('normal', 'unit_interval', 'nans_and_zeros') else 'uint'}{bits}"


def generate(name: str, shape: int | tuple[int, ...], dtype: Any, seed: Any = 0, xp: Any = np) -> Any:
    if np.dtype(dtype).kind == "c":
        parts = generate(name, (2, int(np.prod(shape))), f"f{np.dtype(dtype).itemsize // 2}", seed, xp)
        return parts.T.copy().view(dtype).reshape(shape)
    return (DISTRIBUTIONS | ADVERSARIES)[name](_Source(int(np.prod(shape)), np.dtype(dtype), seed, xp)).reshape(shape)
