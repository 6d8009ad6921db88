"""The named tuples that functions return."""

from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

if TYPE_CHECKING:  # Python 3.11 has no defaults. They let an annotation leave the array's type out.
    import typing_extensions

    ArrayT = typing_extensions.TypeVar("ArrayT", default=Any)
    ValuesT = typing_extensions.TypeVar("ValuesT", default=Any)
else:
    ArrayT, ValuesT = TypeVar("ArrayT"), TypeVar("ValuesT")


class ValuesAndIndices(NamedTuple, Generic[ArrayT]):
    """Keys, and where each was in its row."""

    values: ArrayT
    indices: ArrayT


class KeysAndValues(NamedTuple, Generic[ArrayT, ValuesT]):
    """Sorted keys, and the values that moved with them."""

    keys: ArrayT
    values: ValuesT


class WeightsAndIndices(NamedTuple, Generic[ArrayT]):
    """For each token, its experts' weights and their numbers."""

    weights: ArrayT
    indices: ArrayT


class ProbsAndMask(NamedTuple, Generic[ArrayT]):
    """For each token and expert, its weight and whether it was chosen."""

    probs: ArrayT
    mask: ArrayT


class ScoresAndMask(NamedTuple, Generic[ArrayT]):
    """For each token and expert, the score that the auxiliary loss takes and whether it was chosen."""

    scores: ArrayT
    mask: ArrayT


class ExpertGroups(NamedTuple, Generic[ArrayT]):
    """The tokens' choices in order of expert, where each expert's start, and the expert of each block."""

    order: ArrayT
    offsets: ArrayT
    block_experts: ArrayT
