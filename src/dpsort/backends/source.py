"""Assembles one kernel's translation unit from the headers under sycl/."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dpsort.plans.plan import Kernel, Plan
from dpsort.plans.structs import ASSERTIONS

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
        return f"dpsort_{self.kernel.name}"


def entries_of(*plans: Plan) -> list[Entry]:
    """The distinct kernels that the plans launch."""
    return list(dict.fromkeys(Entry(launch.kernel, launch.fields) for plan in plans for launch in plan.launches))


def translation_unit(entry: Entry, entry_point: str, replaced_headers: Mapping[str, Path]) -> str:
    """The kernel's headers, inlined, then `entry_point`, which can use `Words`, `Kernel` and `unpack`."""
    kernel = entry.kernel
    included: set[str] = set()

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

    # Zeros are left to `p{}`, since a compiler can't tell that a pointer made from one is null.
    words = [(field, f"given.words[{index}]") for index, field in enumerate(entry.fields)]
    words += [(field, f"{word}ull") for field, word in kernel.constants if word]
    assignments = "\n".join(
        f"  {'assign_float' if field in kernel.float_fields else 'assign'}(p.{field}, {word});" for field, word in words
    )
    headers = "\n".join(map(inline, ("core/arguments.hpp", *kernel.headers)))
    stated = (condition for header in ASSERTIONS if header in included for condition in ASSERTIONS[header])
    assertions = "".join(f'static_assert({condition}, "see plans/structs.py");\n' for condition in stated)
    return f"""{headers}
#line 1 "entry"
using namespace dpsort;
using Kernel = {kernel.type_name};
using Words = ArgumentWords<{len(entry.fields)}>;
static_assert(sizeof(Kernel::Local) <= {max(kernel.local_bytes, 1)}, "the plan gives too little local memory");
{assertions}
DPSORT_INLINE Kernel::Params unpack(const Words& given) {{
  Kernel::Params p{{}};
{assignments}
  return p;
}}
{entry_point}
"""


@functools.cache
def _read(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()
