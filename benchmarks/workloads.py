"""Keys as programs sort them, each made from a description of the real thing. `xp` is NumPy, or CuPy on the GPU."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class _Draws:
    def __init__(self, size: int, seed: int, xp: Any) -> None:
        self.size, self.xp, self._random = size, xp, xp.random.default_rng(seed)

    def uniform(self, size: int | None = None) -> Any:
        return self._random.random(size or self.size)

    def normal(self, size: int | None = None) -> Any:
        return self._random.standard_normal(size or self.size)

    def below(self, end: int, size: int | None = None) -> Any:
        return (self.uniform(size) * end).astype(np.int64)

    def by_weight(self, weights: Any, size: int | None = None) -> Any:
        ends = self.xp.cumsum(weights)
        return self.xp.minimum(self.xp.searchsorted(ends, self.uniform(size) * ends[-1]), len(weights) - 1)

    def power_law(self, count: int, exponent: float, size: int | None = None) -> Any:
        """Numbers under `count`, of which the i-th has a weight of i to the power of minus `exponent`."""
        return self.by_weight(self.xp.arange(1.0, count + 1) ** -exponent, size)


def _scattered(numbers: Any, bits: int) -> Any:
    """Distinct numbers under 2^bits stay distinct."""
    return (numbers + 1) * 0x2545_F491_4F6C_DD1D & (1 << bits) - 1


def _expert_ids(draws: _Draws) -> Any:
    return draws.by_weight(draws.xp.exp(0.5 * draws.normal(256))).astype(np.int32)


def _embedding_ids(draws: _Draws) -> Any:
    return _scattered(draws.power_law(10**7, 1.05), 31).astype(np.int32)


def _grid_cells(draws: _Draws) -> Any:
    """128 cells a side. The particles were in the order of their cells, and have since moved a fifth of one."""
    cells, keys = draws.xp.sort(draws.below(128**3)), 0
    for shift in (14, 7, 0):
        moved = (cells >> shift & 127) + draws.uniform() + 0.2 * draws.normal()
        keys = keys << 7 | draws.xp.floor(moved).astype(np.int64) % 128
    return keys.astype(np.int32)


def _splats(draws: _Draws) -> Any:
    """A 1080p image has 120 x 68 tiles. Each Gaussian lists the square of them that it covers, with its one depth."""
    xp, count = draws.xp, draws.size
    sides = xp.minimum(1 + xp.exp(0.8 * draws.normal() - 0.3).astype(np.int64), 12)
    ends = xp.cumsum(sides * sides)
    owner = xp.searchsorted(ends, xp.arange(count), side="right")
    within, side = ends[owner] - 1 - xp.arange(count), sides[owner]
    x = ((60 + 30 * draws.normal()).astype(np.int64)[owner] + within % side) % 120
    y = ((38 + 15 * draws.normal()).astype(np.int64)[owner] + within // side) % 68
    depths = xp.exp(1.5 + 0.7 * draws.normal()).astype(np.float32).view(np.int32)
    return (y * 120 + x) << 32 | depths[owner]


def _morton_codes(draws: _Draws) -> Any:
    """Plummer spheres with power-law masses hold four fifths of the particles. 21 bits an axis."""
    xp, halo = draws.xp, draws.power_law(2000, 0.9)
    radius = 0.004 * (1.0 + halo) ** -0.3 / xp.sqrt(xp.maximum(draws.uniform(), 1e-9) ** (-2 / 3) - 1 + 1e-6)
    is_free, keys = draws.uniform() < 0.2, xp.zeros(draws.size, np.int64)
    for axis in range(3):
        position = xp.where(is_free, draws.uniform(), draws.uniform(2000)[halo] + 0.58 * radius * draws.normal())
        whole = xp.floor(position * 2**21).astype(np.int64)
        for bit in range(21):
            keys |= (whole >> bit & 1) << 3 * bit + axis
    return keys


def _rmat_edges(draws: _Draws) -> Any:
    """Graph500's quadrants, for 2^24 vertices."""
    keys = draws.xp.zeros(draws.size, np.int64)
    for bit in range(24):
        draw = draws.uniform()
        is_lower, is_right = draw >= 0.76, ((draw >= 0.57) & (draw < 0.76)) | (draw >= 0.95)
        keys |= is_lower.astype(np.int64) << 24 + bit | is_right.astype(np.int64) << bit
    return keys


def _activations(draws: _Draws) -> Any:
    return draws.xp.maximum(draws.normal(), 0).astype(np.float32)


def _prices(draws: _Draws) -> Any:
    return draws.xp.rint(100 * draws.xp.exp(3.5 + 1.2 * draws.normal())) / 100


def _kmers(draws: _Draws) -> Any:
    """31-mers of reads that cover a genome 30 times. A tenth lie in repeats, and a fifth have a misread base."""
    places = draws.xp.where(draws.uniform() < 0.1, draws.power_law(10**4, 0.8), draws.below(draws.size // 30 + 1))
    errors = (draws.uniform() < 0.2) * (1 + draws.below(3)) << 2 * draws.below(31)
    return _scattered(places, 62) ^ errors


def _event_times(draws: _Draws) -> Any:
    """Nanosecond times from microsecond clocks: 64 hosts' logs of a day, one after another, with shared bursts."""
    xp = draws.xp
    bursts = draws.uniform(500)[draws.power_law(500, 1.0)] * 86_400 - 2 * xp.log(1 - draws.uniform())
    microseconds = (1e6 * xp.where(draws.uniform() < 0.4, bursts, 86_400 * draws.uniform())).astype(np.int64)
    by_host = xp.sort(draws.below(64) << 40 | microseconds)
    return 1_750_000_000 * 10**9 + 1000 * (by_host & (1 << 40) - 1)


def _packet_sources(draws: _Draws) -> Any:
    """IPv4 addresses: a power law of networks, subnets and hosts, in trains of four packets."""
    count = draws.size // 4 + 1
    networks, subnets, hosts = (draws.power_law(*each, count) for each in ((20_000, 1.1), (256, 1.2), (256, 0.8)))
    addresses = _scattered(networks, 16) << 16 | subnets << 8 | hosts
    return draws.xp.repeat(addresses, 4)[: draws.size].astype(np.uint32)


def _temperatures(draws: _Draws) -> Any:
    """A climate grid in kelvin, stored in steps of 0.01, of which 30% is land and holds a fill value."""
    xp, way = draws.xp, draws.xp.arange(draws.size) / draws.size
    kelvin = 271.35 + xp.maximum(30 * xp.sin(np.pi * way) ** 2 - 2 + 1.5 * draws.normal(), 0)
    is_land = (draws.uniform(draws.size // 50 + 1) < 0.3)[xp.arange(draws.size) // 50]
    return xp.where(is_land, 9.96921e36, xp.rint(100 * kelvin) / 100).astype(np.float32)


def _p_values(draws: _Draws) -> Any:
    """Of many tests: even where nothing is going on, and over 300 orders of magnitude for one in ten."""
    return draws.uniform() ** draws.xp.where(draws.uniform() < 0.1, 40 * draws.uniform(), 1)


def _ship_dates(draws: _Draws) -> Any:
    """Days since 1970, over seven years of a growing business that is quiet at weekends."""
    days = draws.xp.arange(2557)
    return (17_532 + draws.by_weight(1.0005**days * draws.xp.where(days % 7 < 5, 1, 0.3))).astype(np.int32)


def _lidar_ranges(draws: _Draws) -> Any:
    """Metres, in steps of 2 mm, from 64 beams that meet the ground or a wall. A tenth have no echo, and hold 0."""
    xp, shot = draws.xp, draws.xp.arange(draws.size)
    ground = 1.8 / xp.sin(0.01 + 0.0068 * (shot % 64))
    walls = xp.exp(3 + 0.7 * draws.normal(draws.size // 2560 + 1))[shot // 2560]
    metres = xp.rint(500 * (xp.minimum(ground, walls) + 0.02 * draws.normal())) / 500
    return xp.where(draws.uniform() < 0.1, 0, metres).astype(np.float32)


def _detection_scores(draws: _Draws) -> Any:
    """The sigmoids of a detector's half-precision logits, nearly all for the background."""
    logits = (1.5 * draws.normal() - 7 + 8 * (draws.uniform() < 0.01)).astype(np.float16).astype(np.float32)
    return 1 / (1 + draws.xp.exp(-logits))


def _star_ids(draws: _Draws) -> Any:
    """As in a sky survey: a pixel's number above a running one. Most stars lie near the galaxy's plane."""
    xp = draws.xp
    row = xp.clip(8192 + 700 * draws.normal() * xp.exp(0.7 * draws.normal()), 0, 16_383).astype(np.int64)
    column = (8192 + 4000 * draws.normal()).astype(np.int64) % 16_384
    pixel = sum((row >> bit & 1) << 2 * bit + 1 | (column >> bit & 1) << 2 * bit for bit in range(14))
    return pixel << 35 | draws.below(1 << 20) << 7


def _trigrams(draws: _Draws) -> Any:
    """Each three tokens in a row of a text, 17 bits each. Token numbers go by frequency, which is Zipf's."""
    tokens = draws.power_law(100_000, 1.0, draws.size + 2).astype(np.int64)
    return tokens[:-2] << 34 | tokens[1:-1] << 17 | tokens[2:]


def _mesh_vertices(draws: _Draws) -> Any:
    """The corners of a terrain's triangles, so each vertex comes six times. Patches of 32 x 32 cells are shuffled."""
    xp, corner = draws.xp, draws.xp.arange(draws.size)
    cell, patches = corner // 6, draws.size // (6 * 32 * 32) + 1
    across, patch = int(patches**0.5) + 1, xp.argsort(draws.uniform(patches))[cell >> 10]
    x = patch % across * 32 + (cell & 31) + xp.asarray([0, 1, 0, 1, 1, 0])[corner % 6]
    y = patch // across * 32 + (cell >> 5 & 31) + xp.asarray([0, 0, 1, 0, 1, 1])[corner % 6]
    return (y * (32 * across + 1) + x).astype(np.int32)


def _voxel_hashes(draws: _Draws) -> Any:
    """The spatial hashes of the 2 cm voxels that a scanner's points fall in. It draws straight lines of 500 points."""
    xp, point = draws.xp, draws.xp.arange(draws.size)
    line, lines, keys = point // 500, draws.size // 500 + 1, 0
    spacing = 0.003 * xp.exp(draws.normal(lines))  # Points lie closer on nearer surfaces.
    for prime, extent in ((73_856_093, 200), (19_349_663, 200), (83_492_791, 10)):
        start, step = extent * draws.uniform(lines), spacing * draws.normal(lines)
        metres = start[line] + point % 500 * step[line] + 0.002 * draws.normal()
        keys = keys ^ xp.floor(50 * metres).astype(np.int64) * prime
    return (keys & (1 << 32) - 1).astype(np.uint32)


def _gradient_sizes(draws: _Draws) -> Any:
    """The magnitudes of a network's gradient. Each of 60 layers has a scale, as has each row. 3% of rows are dead."""
    xp, weight = draws.xp, draws.xp.arange(draws.size)
    rows = draws.size // 1024 + 1
    by_layer, by_row = xp.exp(1.5 * draws.normal(60) - 9), xp.exp(0.6 * draws.normal(rows))
    scales = by_layer[weight * 60 // draws.size] * (by_row * (draws.uniform(rows) > 0.03))[weight // 1024]
    return xp.abs(scales * draws.normal()).astype(np.float32)


def _stock_returns(draws: _Draws) -> Any:
    """Each minute's relative change, in days of 390 for one stock. Prices move by whole cents, and often not at all."""
    xp, day, days = draws.xp, draws.xp.arange(draws.size) // 390, draws.size // 390 + 1
    cents = xp.rint(xp.exp(8.2 + draws.normal(days))[day] * (1 + 0.004 * draws.normal())) + 1
    volatility = xp.exp(0.5 * draws.normal(days) - 7.2)[day] * xp.exp(0.5 * draws.normal())
    return (xp.rint(cents * volatility * draws.normal()).astype(np.int64) / cents).astype(np.float32)


def _file_sizes(draws: _Draws) -> Any:
    """Bytes, log-normal about a typical size for each folder of 40. Some files are empty, or fill whole pages."""
    xp, kind = draws.xp, draws.uniform()
    typical = 8.5 + 2 * draws.normal(draws.size // 40 + 1)[xp.arange(draws.size) // 40]
    sizes = xp.minimum(xp.exp(typical + 1.5 * draws.normal()), 2.0**31).astype(np.int64)
    return xp.where(kind < 0.02, 0, xp.where(kind < 0.1, (sizes // 4096 + 1) * 4096, sizes)).astype(np.uint32)


def _power_law_edges(draws: _Draws) -> Any:
    return _scattered(draws.power_law(10**7, 0.9), 24) << 32 | draws.below(1 << 24)


def _clusters(draws: _Draws) -> Any:
    return _scattered(draws.below(1000), 62) + draws.below(100_000)


class Workload(NamedTuple):
    make: Callable[[_Draws], Any]
    lengths: tuple[int, ...]
    bits: int | None = None
    """How many low bits the program knows its keys to have."""
    other_lengths: tuple[int, ...] = ()

    def keys(self, length: int, seed: int = 0, xp: Any = np) -> Any:
        return self.make(_Draws(length, seed, xp))


SUITE = {
    "expert ids": Workload(_expert_ids, (131_000, 2_100_000), 8, (520_000,)),
    "embedding ids": Workload(_embedding_ids, (426_000, 13_600_000), None, (3_400_000,)),
    "grid cells": Workload(_grid_cells, (8_000_000,), 21, (900_000, 27_000_000)),
    "splats": Workload(_splats, (3_000_000, 20_000_000), 45, (700_000,)),
    "Morton codes": Workload(_morton_codes, (1_000_000, 50_000_000), 63, (7_000_000,)),
    "R-MAT edges": Workload(_rmat_edges, (67_000_000,), 48, (250_000, 5_000_000)),
    "activations": Workload(_activations, (39_000_000,), None, (600_000, 4_800_000)),
    "prices": Workload(_prices, (60_000_000,), None, (180_000, 4_000_000)),
}

_DECADES = (110_000, 1_300_000, 11_000_000, 100_000_000)
FURTHER = {
    "k-mers": Workload(_kmers, _DECADES, 62),
    "event times": Workload(_event_times, _DECADES),
    "packet sources": Workload(_packet_sources, _DECADES),
    "temperatures": Workload(_temperatures, _DECADES),
    "p-values": Workload(_p_values, _DECADES),
    "ship dates": Workload(_ship_dates, _DECADES),
    "LiDAR ranges": Workload(_lidar_ranges, _DECADES),
    "detection scores": Workload(_detection_scores, _DECADES),
    "star ids": Workload(_star_ids, _DECADES, 63),
    "trigrams": Workload(_trigrams, _DECADES, 51),
}

_HELD_OUT_LENGTHS = (450_000, 1_700_000, 6_000_000, 17_000_000, 70_000_000)
HELD_OUT = {  # Never tune on these.
    "mesh vertices": Workload(_mesh_vertices, _HELD_OUT_LENGTHS),
    "voxel hashes": Workload(_voxel_hashes, _HELD_OUT_LENGTHS),
    "gradient sizes": Workload(_gradient_sizes, _HELD_OUT_LENGTHS),
    "stock returns": Workload(_stock_returns, _HELD_OUT_LENGTHS),
    "file sizes": Workload(_file_sizes, _HELD_OUT_LENGTHS),
}

KEYS_ALONE = {
    "prices": Workload(_prices, (50_000_000,)),
    "power-law edges": Workload(_power_law_edges, (90_000_000,)),
    "Cauchy": Workload(lambda draws: (draws.normal() / draws.normal()).astype(np.float32), (177_000_000,)),
}
WITH_INDICES = {
    "3,000 distinct values": Workload(lambda draws: _scattered(draws.below(3000), 63), (1 << 25,)),
    "1,000 tight clusters": Workload(_clusters, (1 << 25,)),
}
