"""The named tuples that functions return."""

from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

if TYPE_CHECKING:  # Python 3.11 has no defaults. They let an annotation leave the array's type out.
    import typing_extensions

    ArrayT = typing_extensions.TypeVar("ArrayT", default=Any)
    ValuesT = typing_extensions.TypeVar("ValuesT", default=Any)
else:
    ArrayT, ValuesT = TypeVar("ArrayT"), TypeVar("ValuesT")


class ValuesAndIndices(NamedTuple, Generic[ArrayT]):
    values: ArrayT
    indices: ArrayT


class KeysAndValues(NamedTuple, Generic[ArrayT, ValuesT]):
    keys: ArrayT
    values: ValuesT


class WeightsAndIndices(NamedTuple, Generic[ArrayT]):
    weights: ArrayT
    indices: ArrayT


class ProbsAndMask(NamedTuple, Generic[ArrayT]):
    probs: ArrayT
    mask: ArrayT


class ScoresAndMask(NamedTuple, Generic[ArrayT]):
    scores: ArrayT
    mask: ArrayT


class ExpertGroups(NamedTuple, Generic[ArrayT]):
    order: ArrayT
    offsets: ArrayT
    block_experts: ArrayT
