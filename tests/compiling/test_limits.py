"""A container's limits, from copies of the files that Linux shows."""

import os

import pytest

from dpsort.backends.compiling import limits

GIB = 1 << 30
VERSION_1 = "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n1:name=systemd:/docker/1"


@pytest.mark.parametrize(
    ("membership", "files", "count"),
    [
        ("", {}, 8),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max", "memory.current": "5"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/job/step", {"job/cpu.max": "200000 100000", "job/step/cpu.max": "400000 100000"}, 2),
        ("0::/job", {"job/memory.max": 8 * GIB, "job/memory.current": 6 * GIB}, 2),
        ("0::/", {"memory.max": 8 * GIB, "memory.current": 8 * GIB, "memory.stat": f"a 1\ninactive_file {4 * GIB}"}, 4),
        ("0::/", {"memory.max": GIB, "memory.current": GIB}, 1),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 8),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": 500000, "cpu/cpu.cfs_period_us": 100000}, 5),
        (VERSION_1, {"memory/memory.limit_in_bytes": 7 * GIB, "memory/memory.usage_in_bytes": GIB}, 6),
        ("", {"meminfo": f"MemFree: 1 kB\nMemAvailable:   {7 << 20} kB"}, 7),
    ],
)
def test_the_workers_fit_the_cores_and_memory_allowed(membership, files, count, tmp_path, monkeypatch):
    for name, text in (files | {"self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n" if text != "" else "")
    monkeypatch.setattr(limits, "_PROC", tmp_path)
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8, 16)))
    assert limits.usable_cores(GIB) == list(range(8, 8 + count))


def test_this_machines_own_files_are_understood():
    assert set() < set(limits.usable_cores(1)) <= os.sched_getaffinity(0)
    assert len(limits.usable_cores(1 << 60)) == 1
