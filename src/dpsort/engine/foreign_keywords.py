"""Says how dpsort spells an option that a call names as NumPy, PyTorch or JAX would."""

from collections.abc import Collection

_ADVICE = {
    "dim": ("axis", "use axis"),
    "keepdim": ("keepdims", "use keepdims"),
    "largest": ("mode", 'use mode="largest" or mode="smallest"'),
    "kind": ("stable", "the sort is stable unless stable=False, and method names an algorithm"),
    "method": ("interpolation", "use interpolation"),
    "right": ("side", 'use side="right"'),
    "nan_policy": ("nan", "use nan"),
}
"""By the foreign keyword: the parameter that takes its place, and what to say."""


def refuse_foreign_keywords(function: str, accepted: Collection[str], given: Collection[str]) -> None:
    for name in given:
        if name not in accepted and name in _ADVICE and _ADVICE[name][0] in accepted:
            raise TypeError(f"{function}() got an unexpected keyword argument '{name}'; {_ADVICE[name][1]}")
