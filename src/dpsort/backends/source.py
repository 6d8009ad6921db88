"""Assembles kernels' translation units from the headers under sycl/."""

import functools
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dpsort.backends.declarations import kernel_declarations, struct_assertions
from dpsort.plans.plan import Kernel, Plan

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the headers inside the package, a checkout at its top level.
DEVICE_CODE = _PACKAGE / "device_code" if (_PACKAGE / "device_code").is_dir() else _PACKAGE.parents[1] / "sycl"

_PROJECT_INCLUDE = re.compile(r'#include "(.+)"')


class Entry(NamedTuple):
    """A kernel with the fields that its launches set: the unit of compilation."""

    kernel: Kernel
    fields: tuple[str, ...]

    @property
    def symbol(self) -> str:
        """Instances of one template differ in it, so that they can share a translation unit."""
        digest = hashlib.sha256(kernel_declarations(*self).encode()).hexdigest()
        return f"dpsort_{self.kernel.name}_{digest[:8]}"


def entries_of(*plans: Plan) -> list[Entry]:
    """The distinct kernels that the plans launch."""
    return list(dict.fromkeys(Entry(launch.kernel, launch.fields) for plan in plans for launch in plan.launches))


def translation_unit(
    entries: Sequence[Entry], entry_point: Callable[[Entry], str], replaced_headers: Mapping[str, Path]
) -> str:
    """The kernels' headers, inlined, then each one's entry point, which can use `Words`, `Kernel` and `unpack`."""
    included: set[str] = set()
    if any(entry.kernel.debug for entry in entries):
        replaced_headers = {**replaced_headers, "core/debug.hpp": DEVICE_CODE / "debug/log.hpp"}

    def inline(header: str) -> str:
        if header in included:
            return ""
        included.add(header)
        lines = [f'#line 1 "{header}"']
        for number, line in enumerate(_read(replaced_headers.get(header, DEVICE_CODE / header)), 1):
            if match := _PROJECT_INCLUDE.match(line):
                lines.append(f'{inline(match[1])}\n#line {number + 1} "{header}"')
            else:
                lines.append("" if line == "#pragma once" else line)
        return "\n".join(lines)

    headers = ("core/arguments.hpp", *(header for entry in entries for header in entry.kernel.headers))
    parts = [*map(inline, headers), '#line 1 "entry"', "using namespace dpsort;", struct_assertions(included)]
    for entry in entries:
        parts += [f"namespace of_{entry.symbol} {{", kernel_declarations(*entry), entry_point(entry), "}"]
    return "\n".join(parts)


@functools.cache
def _read(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()
