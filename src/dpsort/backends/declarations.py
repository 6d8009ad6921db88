"""The C++ that ties a plan to a kernel's headers. Where the two disagree, it doesn't compile."""

from collections.abc import Collection, Sequence

from dpsort.plans.plan import Kernel
from dpsort.plans.structs import ASSERTIONS


def struct_assertions(headers: Collection[str]) -> str:
    stated = (condition for header in ASSERTIONS if header in headers for condition in ASSERTIONS[header])
    return "".join(f'static_assert({condition}, "see plans/structs.py");\n' for condition in stated)


def kernel_declarations(kernel: Kernel, fields: Sequence[str]) -> str:
    """Declares `Kernel`, the `Words` that a launch passes, and `unpack`, which makes its `Params` of them."""
    # Zeros are left to `p{}`, since a compiler can't tell that a pointer made from one is null.
    words = [(field, f"given.words[{index}]") for index, field in enumerate(fields)]
    words += [(field, f"{word}ull") for field, word in kernel.constants if word]
    assignments = "\n".join(
        f"  {'assign_float' if field in kernel.float_fields else 'assign'}(p.{field}, {word});" for field, word in words
    )
    return f"""using Kernel = {kernel.type_name};
using Words = ArgumentWords<{len(fields)}>;
static_assert(sizeof(Kernel::Local) <= {max(kernel.local_bytes, 1)}, "the plan gives too little local memory");
DPSORT_INLINE Kernel::Params unpack(const Words& given) {{
  Kernel::Params p{{}};
{assignments}
  return p;
}}"""
