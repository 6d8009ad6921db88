"""The debug build, whose kernels count events and check assertions: see sycl/debug/log.hpp."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Launch
from dpsort.plans.tuning import forced_rows


@dataclass(frozen=True, eq=False)
class DebugBuild:
    """`with forced(DebugBuild(...))` turns it on. ESIMD kernels have no debug build."""

    logs: Mapping[str, int]
    """The address of each device's log, by the device's name. Plans for other devices stay as they are."""


def in_forced_build(launches: list[Launch], facts: DeviceFacts) -> tuple[Launch, ...]:
    build = next((row for row in forced_rows.get() if isinstance(row, DebugBuild)), None)
    if build is None or facts.name not in build.logs:
        return tuple(launches)
    return tuple(each if each.kernel.explicit_simd else _with_log(each, build.logs[facts.name]) for each in launches)


def _with_log(launch: Launch, address: int) -> Launch:
    kernel = replace(launch.kernel, debug=True)
    return launch._replace(kernel=kernel, fields=(*launch.fields, "debug_log"), words=(*launch.words, address))
