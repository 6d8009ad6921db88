"""`torch.func` inside `torch.compile`. Dynamo misjudges there what needs gradients, so it must not look inside.

Importing this loads Dynamo, so only code that Dynamo traces does.
"""

from typing import Any

import torch

from dpsort.frontends.torch.gradients import differentiate
from dpsort.frontends.torch.operators import OPERATORS


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def differentiate_unseen(name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    """Takes the operator's arguments."""
    operator = OPERATORS[name]
    return tuple(differentiate(operator.operation, operator.arguments(args, kwargs)))
