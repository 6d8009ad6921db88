"""Tokens grouped by the experts that they chose."""

from functools import partial
from typing import Any

from dpsort.dtypes import INT32
from dpsort.engine.definition import Array, Planner, Result
from dpsort.ops import arguments
from dpsort.ops.operation import operation
from dpsort.plans.layout import Operand
from dpsort.plans.router.grouping import plan_grouping
from dpsort.plans.router.task import MAX_EXPERTS
from dpsort.results import ExpertGroups

_MOST_SLOTS = 2**31 - 1


def _block_count(indices: Operand, experts: int, block: int) -> int:
    return (indices.size + (experts + 1) * (block - 1)) // max(block, 1)  # It may be unchecked.


def _groups(indices: Operand, experts: int, block: int, **_: Any) -> ExpertGroups:
    blocks = _block_count(indices, experts, block)
    return ExpertGroups(Result((blocks * block,), INT32), Result((experts + 1,), INT32), Result((blocks,), INT32))


@operation(_groups, batching=None)
def group_by_expert(
    indices: Array, experts: int, /, *, block: int = 1, out: tuple[Any, Any, Any] | None = None, workspace: Any = None
) -> Planner:
    """Returns `(order, offsets, block_experts)`, all int32, which lay the tokens out expert by expert.

    `order` lists the flat positions in `indices` of each expert's choices, ascending, so the tokens are `order // k`.
    With n for `indices.size`, each expert's part is padded with n to whole blocks, and so is the tail. The length is
    `n + experts * (block - 1)`, rounded up to whole blocks. `offsets` has the start of each part and then the padded
    total. `block_experts` names each block's expert, and holds -1 past the total.

    Up to 2,048 ids (1,024 on a CPU) take one launch and no scratch. More take the launches and the scratch of an
    `argsort` of 16-bit keys, three more launches, and 8 bytes for each id.

    Args:
        indices: Integer expert ids of any shape, as from `route`. Those outside `[0, experts)` are dropped.
        experts: Up to 16,384.
        block: The rows of the tile in which the experts' matrices are multiplied.
        out: Three arrays that take the results.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> [each.tolist() for each in dpsort.moe.group_by_expert(np.array([1, -1, 0, 1]), 2, block=2)]
    [[2, 4, 0, 3, 4, 4], [0, 2, 4], [0, 1, -1]]
    """
    arguments.integer_array(indices, indices.shape)
    experts, block = arguments.integer("experts", experts, 1, MAX_EXPERTS), arguments.integer("block", block, 1)
    if (slots := _block_count(indices, experts, block) * block) > _MOST_SLOTS:
        raise ValueError(f"indices and the padding for block={block} take {slots} slots; int32 counts {_MOST_SLOTS}")
    return partial(plan_grouping, indices, experts, block)
