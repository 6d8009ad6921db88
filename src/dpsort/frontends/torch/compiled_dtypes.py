"""Parses a dtype out of Dynamo's sight. Importing this loads Dynamo, so only code that Dynamo traces does."""

from typing import Any

import torch

from dpsort import dtypes


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def type_name(spelling: object) -> Any:
    return dtypes.name_of(spelling)
