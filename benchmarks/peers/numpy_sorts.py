"""NumPy's sort in its better form. On some CPUs its AVX-512 code is several times slower than its AVX2 code.

NumPy chooses between them when it is imported, so each form is timed in a process of its own.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import wall_time

_AVX512_NAMES = ("AVX512", "X86_V4")


def sort_time(keys: np.ndarray) -> float:
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    avx512 = " ".join(name for name in found if name.startswith(_AVX512_NAMES))
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "keys.npy", keys)
        return min(_time_in_new_process(path, disabled) for disabled in {"", avx512})


def packed_words(keys: np.ndarray) -> np.ndarray:
    """Each uint32 key above its index. Sorting these is NumPy's quickest way to a stable `argsort`."""
    return keys.astype(np.uint64) << 32 | np.arange(len(keys), dtype=np.uint64)


def _time_in_new_process(path: Path, disabled_features: str) -> float:
    environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": disabled_features}
    command = [sys.executable, "-m", "benchmarks.peers.numpy_sorts", str(path)]
    return float(subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[2]))


if __name__ == "__main__":
    loaded = np.load(sys.argv[1])
    print(wall_time(lambda: np.sort(loaded)))
