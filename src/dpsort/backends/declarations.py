"""The C++ that ties a plan to a kernel's headers. Where the two disagree, it doesn't compile."""

from collections.abc import Collection, Sequence

from dpsort.plans.plan import Kernel
from dpsort.plans.structs import ASSERTED


def struct_assertions(headers: Collection[str]) -> str:
    structs = (each for header in ASSERTED if header in headers for each in ASSERTED[header].items())
    return "".join(f"static_assert(sizeof(SizesAgree<sizeof({name}), {each.size}>));\n" for name, each in structs)


def kernel_declarations(kernel: Kernel, fields: Sequence[str]) -> str:
    """Declares `Kernel`, the `Words` that a launch passes, and `unpack`, which makes its `Params` of them."""
    word_count, opening = len(fields), ""
    if kernel.debug:  # Its last word is no field of `Params`.
        fields, opening = fields[:-1], f"\n  debug::open_log(given.words[{word_count - 1}]);"
    typed = [
        *zip(fields, kernel.field_types, strict=True),
        *((each.field, each.type_name) for each in kernel.constants),
    ]
    type_checks = "\n".join(
        f'  static_assert(kIsStatedType<{name}, decltype(p.{field})>, "the plan passes {field} as {name}");'
        for field, name in typed
    )
    given = " + ".join([str(len(typed)), *(f"kScalarsIn<decltype(p.{field})>" for field in kernel.unused_fields)])
    # Zeros are left to `p{}`, since a compiler can't tell that a pointer made from one is null.
    words = [(field, f"given.words[{index}]") for index, field in enumerate(fields)]
    words += [(each.field, f"{each.word}ull") for each in kernel.constants if each.word]
    assignments = "\n".join(f"  assign(p.{field}, {word});" for field, word in words)
    return f"""using Kernel = {kernel.type_name};
using Words = ArgumentWords<{word_count}>;
static_assert(sizeof(SizesAgree<sizeof(Kernel::Local), {max(kernel.static_bytes, 1)}>));
DPSORT_INLINE Kernel::Params unpack(const Words& given) {{{opening}
  Kernel::Params p{{}};
  static_assert(sizeof(EveryFieldIsGiven<kScalarsIn<Kernel::Params>, {given}>));
{type_checks}
{assignments}
  return p;
}}"""
