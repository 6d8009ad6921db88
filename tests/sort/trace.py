"""What a partition sort did on the device, read from the lists that it leaves in its workspace."""

import numpy as np

import dpsort
from tests.support.reference import assert_same_bits, stable_argsort

# Mirrors Bucket of sycl/sort/columns.hpp.
BUCKET = np.dtype(
    {
        "names": ["length", "end_bin", "is_piece"],
        "formats": ["u4", "u2", "?"],
        "offsets": [4, 22, 25],
        "itemsize": 32,
    }
)
# Mirrors Segment of sycl/sort/segments.hpp.
SEGMENT = np.dtype({"names": ["length"], "formats": ["u8"], "offsets": [48], "itemsize": 80})


def steps_of(launch):
    """Each kernel's name and fields. A launch may have an epilogue."""
    fields, kernel = dict(zip(launch.fields, launch.words, strict=True)), launch.kernel
    halves = {"first.": kernel, "last.": kernel.epilogue} if kernel.epilogue else {"": kernel}
    return [
        (each.name, {name.removeprefix(half): word for name, word in fields.items() if name.startswith(half)})
        for half, each in halves.items()
    ]


class Trace:
    """Of an argsort, whose result it checks."""

    def __init__(self, device, x):
        on_device = device.put(x)
        self.plan = dpsort.explain(dpsort.argsort, on_device, method="partition")
        workspace = device.junk(self.plan.scratch_bytes, np.uint8)
        indices = dpsort.argsort(on_device, method="partition", workspace=workspace.array)
        assert_same_bits(device.get(indices), stable_argsort(x))
        self._scratch = workspace.read()[-device.address(workspace.array) % 256 :]
        steps = [step for launch in self.plan.launches for step in steps_of(launch)]
        self.kernels = [name for name, _ in steps]
        self._passes = [fields for name, fields in steps if name == "ListBuckets" and not fields["only_reserves"]]
        self.reserves_room = any(fields.get("only_reserves") for _, fields in steps)

    @property
    def segments(self):
        """How many each pass after the first took, and then how many were left to the fallback."""
        lists = [each["partition.tables.in_use"] for each in self._passes[1:]]
        return [self._count(each) for each in (*lists, self._passes[0]["partition.fallback.in_use"])]

    @property
    def fallback_keys(self):
        segments = self._read(self._passes[0]["partition.fallback.segments"], SEGMENT, self.segments[-1])
        return segments["length"].sum()

    @property
    def buckets(self):
        """Those that the bucket sort took. A fallback that has work writes over them."""
        fields = self._passes[0]
        lists = [name.removesuffix("entries") for name, word in fields.items() if name.endswith(".entries") and word]
        return np.concatenate(
            [self._read(fields[f"{each}entries"], BUCKET, self._count(fields[f"{each}count"])) for each in lists]
        )

    def _count(self, address):
        return int(self._read(address, np.uint32, 1)[0])

    def _read(self, address, dtype, count):
        return np.frombuffer(self._scratch, dtype, count, address.offset)
